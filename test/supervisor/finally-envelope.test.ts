import { expect, test } from 'vitest';
import { checkEnvelope, type Envelope, encodeEnvelope } from '../../events/envelope.js';
import { success } from './envelopes.js';

const bounds = { phases: 3, deadlineMs: 100, hasFinally: true };
const failed: Envelope = {
  ...success,
  status: 'failed',
  reason: 'exit-code',
  exitCode: 3,
  phase: 2,
  failedPhase: 0,
  totalMs: 100,
  phaseMs: [10, 0, 90],
};

test('an envelope names a failure before the finally phase, only for a task that has one', () => {
  expect(checkEnvelope(encodeEnvelope(failed), bounds)).toEqual({ envelope: failed });
  expect(checkEnvelope(encodeEnvelope(failed), { phases: 3, deadlineMs: 100 })).toHaveProperty('problem');
});

test('an envelope with no such failure has no key for it, as in the first release', () => {
  expect(encodeEnvelope({ ...failed, failedPhase: undefined })).not.toContain('failedPhase');
});

test.each<[RegExp, Partial<Envelope>]>([
  [/does not fit its status/, { status: 'ok', reason: 'none', exitCode: 0 }],
  [/does not fit its status/, { status: 'timeout', reason: 'deadline' }],
  [/does not fit its status/, { reason: 'stopped', exitCode: null, signal: 15 }],
  [/does not fit its status/, { status: 'integrity', reason: 'asset-changed', changedAssets: 1, exitCode: 0 }],
  [/no finally phase follows/, { failedPhase: 2 }],
  [/no finally phase follows/, { phase: 1, phaseMs: [10, 90, 0] }],
  [/never began/, { phaseMs: [10, 1, 89] }],
  [/not legal/, { failedPhase: -1 }],
])('an envelope is refused as %s with %j', (problem, fields) => {
  const checked = checkEnvelope(encodeEnvelope({ ...failed, ...fields }), bounds);
  expect(checked).toEqual({ problem: expect.stringMatching(problem) });
});
