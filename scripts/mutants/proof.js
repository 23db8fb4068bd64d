// Runs inside a bundle, and prints whether the proof passes and, if not, what caught the mutant. It has the stages of
// `verify()`, with the chart's last, since that takes long and catches least.
import { Prover } from '../../verify/proof.js';

const prover = new Prover({});
const { exhaustive, counterexample } = await prover.system();
if (exhaustive) {
  const by = (await prover.charts()).find(({ holds }) => !holds)?.name;
  console.log(JSON.stringify(by ? { kind: 'invariant', by, search: 'chart' } : { kind: 'passed' }));
} else {
  const isTimed = prover.timedRuns > 0 && counterexample?.reproduces;
  const search = isTimed ? 'timed runs' : prover.searches.at(-1)?.name;
  // A proof that fails with nothing broken was cut short at its limit of states.
  console.log(JSON.stringify({ kind: counterexample ? 'invariant' : 'limit', by: counterexample?.invariant, search }));
}
