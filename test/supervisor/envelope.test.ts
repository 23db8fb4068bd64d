import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkEnvelope, type Envelope, encodeEnvelope } from '../../events/envelope.js';
import { success } from './envelopes.js';

const bounds = { phases: 2, deadlineMs: 100 };
const ok: Envelope = { ...success, phase: 1, phaseMs: [10, 20] };
const failures: Envelope[] = [
  { ...ok, status: 'failed', reason: 'exit-code', exitCode: 1 },
  { ...ok, status: 'failed', reason: 'signal', exitCode: null, signal: 35 },
  { ...ok, status: 'failed', reason: 'stopped', exitCode: null, signal: 15, phase: 0, phaseMs: [30, 0] },
  { ...ok, status: 'timeout', reason: 'deadline', totalMs: 100, phaseMs: [10, 90] },
  { ...ok, status: 'integrity', reason: 'asset-changed', changedAssets: 1 },
];
const canonical = encodeEnvelope(ok);
const changed = (fields: Partial<Envelope>) => encodeEnvelope({ ...ok, ...fields });

/** Success as a reader of the report would see it, whatever the status says. */
function isSuccess(text: string) {
  const checked = checkEnvelope(text, bounds);
  if ('problem' in checked) return false;
  const { exitCode, status, changedAssets } = checked.envelope;
  return exitCode === 0 && status !== 'timeout' && changedAssets === 0;
}

test('each honest envelope passes unchanged', () => {
  for (const envelope of [ok, ...failures])
    expect(checkEnvelope(encodeEnvelope(envelope), bounds)).toEqual({ envelope });
  expect(isSuccess(canonical)).toBe(true);
});

test.each([
  [/canonical/, canonical.trim()],
  [/canonical/, canonical.replace(':1,', ':1.0,')],
  [/canonical/, canonical.replace('{', '{"note":"hi",')],
  [/canonical/, canonical.replace('{', '{"exitCode":1,')],
  [/survivors is missing/, canonical.replace('"survivors":0,', '')],
  [/status is missing or not legal/, canonical.replace('"ok"', '"constructor"')],
  [/version/, 'null'],
  [/too large/, ' '.repeat(70_000)],
  [/not the task's/, changed({ phaseMs: [30], phase: 0 })],
  [/never began/, changed({ status: 'failed', reason: 'exit-code', exitCode: 1, phase: 0 })],
  [/do not sum/, changed({ totalMs: 31 })],
  [/past the deadline/, changed({ totalMs: 101, phaseMs: [100, 1] })],
  [/before the deadline/, changed({ status: 'timeout', reason: 'deadline' })],
  [/before the last phase/, changed({ phase: 0, phaseMs: [30, 0] })],
  [/exit code does not fit/, changed({ exitCode: 1 })],
  [/exit code does not fit/, changed({ exitCode: null })],
  [/exit code does not fit/, changed({ signal: 9 })],
  [/reason does not fit its status/, changed({ reason: 'deadline' })],
  [/reason does not fit its phase/, changed({ status: 'error', reason: 'setup-failed' })],
  [/could not vouch/, changed({ status: 'error', reason: 'bad-runner-report' })],
  [/changed assets/, changed({ changedAssets: 1 })],
  [/survived/, changed({ survivors: 1 })],
])('the check says %s (case %#)', (problem, text) => {
  expect(checkEnvelope(text, bounds)).toEqual({ problem: expect.stringMatching(problem) });
});

test('no text crashes the check or passes by chance', () => {
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.json(), fc.constant('['.repeat(30_000) + ']'.repeat(30_000)));
  fc.assert(
    fc.property(text, (input) => 'problem' in checkEnvelope(input, bounds)),
    { seed: 1, numRuns: 300 },
  );
});

test('no edit of a few bytes turns a failure into a success', () => {
  const insertion = fc.oneof(fc.string({ maxLength: 6 }), fc.constantFrom('0', 'null', 'ok', 'none', ',"exitCode":0'));
  const edit = fc.record({ at: fc.nat(canonical.length + 20), cut: fc.nat(10), insertion });
  const property = fc.property(fc.constantFrom(...failures), fc.array(edit, { maxLength: 3 }), (failure, edits) => {
    const altered = edits.reduce(
      (text, { at, cut, insertion }) => text.slice(0, at) + insertion + text.slice(at + cut),
      encodeEnvelope(failure),
    );
    return !isSuccess(altered);
  });
  fc.assert(property, { seed: 2, numRuns: 5000 });
});

test('no two changed fields turn a failure into a success', () => {
  const value = fc.oneof(
    fc.constantFrom<unknown>('ok', 'none', 'failed', 'exit-code', 0, 1, null, [10, 20], 30),
    fc.jsonValue(),
  );
  const change = fc.tuple(fc.constantFrom(...Object.keys(ok)), value);
  const property = fc.property(
    fc.constantFrom(...failures),
    change,
    change,
    (failure, first, second) => !isSuccess(encodeEnvelope({ ...failure, ...Object.fromEntries([first, second]) })),
  );
  fc.assert(property, { seed: 3, numRuns: 5000 });
});
