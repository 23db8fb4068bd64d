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

const alone = { key: null, runner: null };
const sets = [
  ['host alone', 120, { providers: alone, maxFaults: 4 }],
  ['key, host and runner', 60, {}],
  ['shared', 40, { providers: { ...alone, staging: { shared: true } } }],
  ['bound', 30, { providers: { key: null, host: { namesInstance: true }, runner: { namesInstance: true } } }],
  ['ordered', 35, { providers: { key: null, host: { deleteAfter: ['runner'] } } }],
  ['several runs', 15, { providers: alone, maxRuns: 3 }],
];
const generated = sets.flatMap(([set, numRuns, options], seed) =>
  fc
    .sample(scenarioArbitrary(options), { seed, numRuns })
    .map((scenario, index) => ({ name: `${set} ${index}`, scenario })),
);

console.log(JSON.stringify([...saved, ...generated]));
