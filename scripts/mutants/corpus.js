// Runs inside a bundle of the unmutated source, and prints the scenarios that every mutant is played on.
import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { scenarioArbitrary } from '../../verify/testing/arbitraries.js';

const saved = ['test/scenarios', 'test/fixtures/counterexamples'].flatMap((folder) =>
  readdirSync(folder)
    .filter((name) => name.endsWith('.json'))
    .sort()
    .map((name) => ({ name: `${folder}/${name}`, scenario: JSON.parse(readFileSync(`${folder}/${name}`, 'utf8')) })),
);

/** A controller that dies at the same call for ever may never come to rest, and then there is nothing to compare. */
const withFewCrashes = ({ faults, ...scenario }) => ({
  ...scenario,
  faults: faults.map((one) => (one.fault.startsWith('crash-') && one.times === 'always' ? { ...one, times: 5 } : one)),
});

const alone = { key: null, runner: null };
const sets = [
  ['host alone', 70, { providers: alone, maxFaults: 4 }],
  ['key, host and runner', 25, {}],
  ['shared', 20, { providers: { ...alone, staging: { shared: true } } }],
  ['bound', 15, { providers: { key: null, host: { namesInstance: true }, runner: { namesInstance: true } } }],
  ['ordered', 15, { providers: { key: null, host: { deleteAfter: ['runner'] } } }],
  ['several runs', 5, { providers: alone, maxRuns: 3 }],
];
const generated = sets.flatMap(([set, numRuns, options], seed) =>
  fc
    .sample(scenarioArbitrary(options), { seed, numRuns })
    .map((scenario, index) => ({ name: `${set} ${index}`, scenario: withFewCrashes(scenario) })),
);

console.log(JSON.stringify([...saved, ...generated]));
