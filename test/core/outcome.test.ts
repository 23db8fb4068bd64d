import { expect, test } from 'vitest';
import { ended, failed, given } from './given.js';

test.each([
  [{}, { outcome: 'success', reason: null, exitCode: 0 }],
  [{ durationMs: 60_000 }, { outcome: 'success' }],
  [{ durationMs: 60_001 }, { outcome: 'failure', reason: 'timeout', durationMs: 60_000, exitCode: null }],
  [{ timedOut: true }, { outcome: 'failure', reason: 'timeout', durationMs: 60_000 }],
  [{ exitCode: 124 }, { outcome: 'failure', reason: 'exit-code', exitCode: 124 }],
  [{ signal: 'SIG35' }, { outcome: 'failure', reason: 'killed', exitCode: null, signal: 'SIG35' }],
  [{ outOfMemory: true }, { outcome: 'failure', reason: 'killed', outOfMemory: true }],
  [{ integrityFailed: true }, { outcome: 'failure', reason: 'integrity' }],
  [{ exitCode: null }, { outcome: 'unresolved', reason: 'platform-loss', retryable: true, trusted: false }],
  [{ durationMs: Number.NaN }, { outcome: 'unresolved', reason: 'platform-loss' }],
])('a report of %j is %j', (result, task) => {
  const run = given();
  run.reply(run.execute(), ended(result));
  expect(run.record.task).toMatchObject(task);
});

test('a report that arrives after the timeout is kept, and does not make the task a success', () => {
  const run = given();
  const execute = run.execute();
  run.now += 90_000;
  run.reply(execute, failed('unknown'));
  run.answer('inspect', { kind: 'inspected', resource: run.ours() });
  run.answer('report', { kind: 'report', report: { state: 'running' } });
  run.reply(execute, ended({}));
  expect(run.record.task).toMatchObject({
    outcome: 'failure',
    reason: 'timeout',
    lateReport: { result: { exitCode: 0 } },
  });
});

test('a host that never answers is asked twice a minute, then with a fresh budget when the wait ends, and is then unresolved', () => {
  const run = given();
  run.reply(run.execute(), failed('unknown'));
  const asked = [];
  while (run.record.task.outcome === null) {
    const command = run.nextCall();
    if (command.call === 'report') asked.push(run.now >= Date.parse(run.record.task.startedAt) + 90_000);
    run.reply(command, failed('try-later'));
  }
  expect(asked).toEqual([...Array(5 + 2).fill(false), ...Array(5).fill(true)]);
  expect(run.record.task).toMatchObject({ outcome: 'unresolved', reason: 'no-report', retryable: false });
});

test('no create is sent once the deadline and 30 s no longer fit in the lifetime', () => {
  const run = given({ request: { lifetimeMs: 100_000 } });
  run.now += 10_001;
  expect(run.nextCall()).toBeUndefined();
  expect(run.record).toMatchObject({
    task: { reason: 'sandbox-unavailable' },
    cleanup: { status: 'verified', resources: { host: { status: 'not-attempted' } } },
  });
});

test('an event that the chart does not accept is refused', () => {
  const run = given();
  expect(run.take({ type: 'resource.seenAbsent', data: { name: 'host' } })).toBe(false);
  expect(run.take({ type: 'usage.released', data: {} })).toBe(false);
  expect(run.take({ type: 'task.executeSent', data: { call: 'execute' } })).toBe(false);
  expect(run.events).toHaveLength(1);
});

test('the verdict holds closed enums only', () => {
  const run = given();
  run.reply(run.execute(), ended({ exitCode: 1 }));
  expect(run.record.verdict).toEqual({ workload: 'other', evidence: 'unknown', recovery: 'unknown' });
});
