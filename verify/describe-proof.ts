import { plain } from '../views/plain.js';
import type { Proof } from './proof.js';

const count = (value: number): string => value.toLocaleString('en-US');
const mark = (holds: boolean | null): string => (holds === null ? '?' : holds ? '✓' : '✗');

/** A proof as lines of text for a terminal. */
export function describeProof(proof: Proof): string[] {
  const { bounds, counterexample } = proof;
  const width = Math.max(...proof.searches.map(({ name }) => name.length));
  const verdict = proof.ok
    ? 'The proof holds'
    : counterexample || proof.exhaustive
      ? 'The proof FAILS'
      : 'The proof was CUT SHORT';
  return [
    `${''.padEnd(width)}  ${'states'.padStart(12)} ${'transitions'.padStart(12)}`,
    ...proof.searches.map(
      ({ name, states, transitions }) =>
        `${name.padEnd(width)}  ${count(states).padStart(12)} ${count(transitions).padStart(12)}`,
    ),
    '',
    'The chart',
    ...proof.chart.map(({ name, holds, detail }) => `  ${mark(holds)} ${name}${detail ? `: ${detail}` : ''}`),
    'The closed system',
    ...proof.invariants.map(({ name, holds }) => `  ${mark(holds)} ${name}`),
    '',
    `Bounds: ${bounds.tries} tries a step; any durations; any number of faults in each region in turn; any ${bounds.faultsTogether} with all together.`,
    `${count(proof.timedRuns)} timed runs of the real controller checked what depends on real times.`,
    ...(counterexample
      ? ['', `${counterexample.invariant}: ${counterexample.message}`, '', ...counterexample.timeline, '']
      : []),
    `${verdict}: ${count(proof.states)} states and ${count(proof.transitions)} transitions in ${proof.seconds} s.`,
  ].map(plain);
}
