// Runs inside a bundle, and prints whether `verify` passes and, if not, what caught the mutant.
import { verify } from '../../verify/proof.js';

const { ok, counterexample, chart, searches } = await verify();
const properties = chart.filter(({ holds }) => !holds).map(({ name }) => name);
const by = counterexample?.invariant ?? properties[0];
const search = counterexample || !by ? searches.at(-1)?.name : 'chart';
// A proof that fails with nothing broken was cut short at its limit of states.
console.log(
  JSON.stringify(ok ? { kind: 'passed' } : { kind: by ? 'invariant' : 'limit', by, search, chart: properties }),
);
