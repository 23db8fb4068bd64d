import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PROGRAM } from '../../backends/kit/program.js';
import { envelopeOf } from '../../backends/protocol/envelope.js';
import { exitOfStatus, KILLED } from '../../backends/protocol/status.js';
import { checkEnvelope, encodeEnvelope } from '../../events/envelope.js';
import { folderWith } from '../local/sandbox.js';

const DEADLINE_MS = 100;
const tasks = fc.record({
  phases: fc.array(fc.record({ ms: fc.nat(45), status: fc.constantFrom(0, 0, 0, 3, 137, 255) }), {
    minLength: 1,
    maxLength: 4,
  }),
  hasFinally: fc.boolean(),
  stopAtMs: fc.nat(250),
  changedAssets: fc.constantFrom(0, 0, 0, 2),
});

/** Plays a task through the kit's own loop and envelope, on a clock that only the phases move. */
const scriptOf = ({ phases, hasFinally, stopAtMs, changedAssets }) => `
  co_phase_count=${phases.length} co_last_always=${hasFinally ? phases.length - 1 : -1} co_changed=${changedAssets}
  clock=0 stop=${stopAtMs} times='${phases.map(({ ms }) => ms).join(' ')}' statuses='${phases.map(({ status }) => status).join(' ')}'
  : >phases
  co_run_phases
  ending="$clock exited \${co_failure:-0}"
  [ $clock -lt $stop ] || ending="$stop stopped 0"
  co_envelope`;

const STAND_INS = `
  co_control=. co_start=0 co_deadline=${DEADLINE_MS} co_last_signal=9 co_tree=
  co_now() { co_ms=$clock; }
  co_is_ending() { [ $clock -ge $stop ]; }
  readlink() { echo "$ending"; }
  nth() { shift "$(($1 + 1))"; word=$1; }
  co_run_phase() { nth "$1" $times; clock=$((clock + word)); nth "$1" $statuses; return "$word"; }`;

/** The same task, as the local supervisor and a container's controller come to know it. */
function played({ phases, hasFinally, stopAtMs, changedAssets }) {
  const plan = { phases: phases.map(() => 'any'), deadlineMs: DEADLINE_MS, hasFinally };
  const cutAtMs = Math.min(stopAtMs, DEADLINE_MS);
  const journal = { begins: [], afterFailure: undefined };
  let [clock, failure] = [0, undefined];
  for (const [index, { ms, status }] of phases.entries()) {
    if (clock >= cutAtMs || (failure && !(hasFinally && index === phases.length - 1))) continue;
    if (failure) journal.afterFailure = { exit: failure, atMs: clock };
    else journal.begins.push(clock);
    clock += ms;
    if (status !== 0) failure ??= exitOfStatus(status);
  }
  const cause = clock < cutAtMs ? 'finished' : stopAtMs < DEADLINE_MS ? 'stopped' : 'deadline';
  const exit = cause === 'finished' ? (failure ?? exitOfStatus(0)) : KILLED;
  const totalMs = Math.min(clock, cutAtMs);
  const ending = { cause, exit, totalMs, changedAssets, survivors: 0, containment: 'best-effort' };
  return { plan, envelope: envelopeOf(plan, journal, ending) };
}

test("the kit's shell and envelopeOf give any task the same envelope, which passes the check", () => {
  const sample = fc.sample(tasks, { seed: 14, numRuns: 500 });
  const input = [`${PROGRAM}`.replace(/co_main "\$@"\n$/, ''), STAND_INS, ...sample.map(scriptOf)].join('\n');
  const printed = execFileSync('sh', ['-s', 'root', 'call'], { input, cwd: folderWith(), encoding: 'utf8' });
  const made = sample.map(played);
  expect(printed.split(/(?<=\n)/)).toEqual(made.map(({ envelope }) => encodeEnvelope(envelope)));
  for (const { plan, envelope } of made) {
    expect(checkEnvelope(encodeEnvelope(envelope), { ...plan, phases: plan.phases.length })).not.toHaveProperty(
      'problem',
    );
  }
  const kinds = made.map(({ envelope }) => (envelope.failedPhase === undefined ? envelope.reason : 'after a failure'));
  expect(new Set(kinds)).toEqual(
    new Set(['none', 'exit-code', 'signal', 'stopped', 'deadline', 'asset-changed', 'after a failure']),
  );
});
