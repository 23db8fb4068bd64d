import { expect, test } from 'vitest';
import { simulate } from '../../verify/index.js';

const always = (on, fault, more) => ({ on, fault, times: 'always', ...more });
const host = (fields) => ({ cleanup: { resources: { host: fields } } });
const nothingLeft = { alive: { key: 0, host: 0, runner: 0 } };

test.each([
  {
    title: 'a stop that wins the claim ends a task that never started, without waiting out the deadline',
    faults: [{ on: 'host.execute', fault: 'late', ms: 60_000 }],
    afterwards: [{ do: 'wait', ms: 120_000 }],
    expect: {
      record: { task: { reason: 'sandbox-unavailable' }, artifacts: { items: [{ reason: 'not-run' }] } },
      world: { executions: 0 },
    },
  },
  {
    title: 'a stop that loses the claim leaves the task to finish',
    faults: [{ on: 'host.execute', fault: 'late', ms: 50 }],
    expect: { record: { phase: 'complete' }, world: { executions: 1, calls: { 'host.stop': 1 } } },
  },
  {
    title: 'a task that is still running when the wait ends is a timeout, and is stopped before its files are read',
    task: { durationMs: 600_000, overruns: true },
    expect: {
      record: { task: { reason: 'timeout', durationMs: 120_000 }, artifacts: { status: 'complete' } },
      world: { calls: { 'host.stop': 1 } },
    },
  },
  {
    title: 'a cancellation during a create starts nothing new, and removes what was in flight',
    faults: [{ on: 'host.create', fault: 'cancel' }],
    expect: {
      record: { task: { outcome: 'cancelled' }, ...host({ status: 'removed' }) },
      world: { ...nothingLeft, calls: { 'runner.create': 0 } },
    },
  },
  {
    title: 'a cancellation during teardown changes nothing',
    faults: [{ on: 'host.delete', fault: 'cancel' }],
    expect: { record: { phase: 'complete' }, world: nothingLeft },
  },
  {
    title: 'a one-time secret that is lost with its answer makes the sandbox unavailable',
    providers: { runner: { idempotentCreate: false, oneTimeSecret: true } },
    faults: [{ on: 'runner.create', fault: 'response-lost' }],
    expect: { record: { task: { reason: 'sandbox-unavailable' } }, world: { ...nothingLeft, executions: 0 } },
  },
  {
    title: 'so does one that is lost in a later crash',
    providers: { runner: { oneTimeSecret: true } },
    faults: [{ on: 'host.stage', fault: 'crash-after' }],
    expect: { record: { task: { reason: 'sandbox-unavailable' } }, world: { ...nothingLeft, executions: 0 } },
  },
  {
    title: 'a short create window is waited out, and then one more search settles it',
    providers: { host: { idempotentCreate: false, createWindowMs: 60_000, readLagMs: 10_000 } },
    faults: [{ on: 'host.create', fault: 'request-lost' }],
    expect: { record: { phase: 'failed', ...host({ status: 'absent-after-expiry' }) } },
  },
  {
    title: 'resolving never deletes what it finds',
    providers: { host: { idempotentCreate: false } },
    faults: [{ on: 'host.create', fault: 'late', ms: 600_000 }],
    afterwards: [{ do: 'wait', ms: 1_140_000 }, { do: 'resolve-attempt' }],
    expect: {
      record: { phase: 'needs-reconciliation', ...host({ id: 'host-1', status: 'present' }) },
      world: { calls: { 'host.delete': 0 } },
    },
  },
  {
    title: 'an incomplete listing proves nothing',
    faults: [{ on: 'host.create', fault: 'refused' }, always('host.list', 'incomplete')],
    expect: { record: { phase: 'needs-reconciliation', ...host({ status: 'unconfirmed', lastSeen: 'unknown' }) } },
  },
  {
    title: 'a corrupt transfer is made again',
    faults: [{ on: 'host.readFile', fault: 'corrupt', times: 2 }],
    expect: {
      record: { phase: 'complete', artifacts: { errors: [{ resolvedBy: { type: 'artifacts.completed' } }, {}] } },
    },
  },
  {
    title: 'a held host keeps what it depends on, and the rest is cleaned up',
    faults: [always('host.readFile', 'refused')],
    expect: {
      world: { alive: { key: 1, host: 1, runner: 0 } },
      record: { next: [{ do: 'cleanup' }, { do: 'abandon-artifacts' }] },
    },
  },
  {
    title: 'at the end of the lifetime there is one more try, and then the teardown',
    faults: [always('host.readFile', 'unavailable')],
    afterwards: [{ do: 'wait', ms: 1_020_000 }, { do: 'cleanup' }],
    expect: {
      record: { artifacts: { items: [{ reason: 'unreachable' }] } },
      world: { ...nothingLeft, calls: { 'host.readFile': 6 } },
    },
  },
  {
    title: 'abandoning the artifacts lets the host go',
    faults: [always('host.readFile', 'unavailable')],
    afterwards: [{ do: 'abandon-artifacts' }],
    expect: {
      record: { phase: 'failed', artifacts: { status: 'missing', abandoned: true }, cleanup: { status: 'verified' } },
      world: nothingLeft,
    },
  },
  {
    title: 'an optional file is not worth holding a host for',
    request: { artifacts: [{ path: 'report.json', required: false }] },
    faults: [always('host.readFile', 'unavailable')],
    expect: {
      record: { phase: 'complete', artifacts: { items: [{ status: 'missing', reason: 'unreachable' }] } },
      world: nothingLeft,
    },
  },
  {
    title: 'a file with the wrong hash is rejected, and its bytes are kept in quarantine',
    request: { artifacts: [{ path: 'report.json', sha256: 'a'.repeat(64) }] },
    expect: {
      record: { phase: 'failed', artifacts: { items: [{ reason: 'rejected', bytes: 2 }] } },
      world: nothingLeft,
    },
  },
  {
    title: 'the limits on bytes and on count each refuse a file',
    request: { artifacts: ['a', 'b', 'many/**'], maxArtifactTotalBytes: 15, maxArtifactFiles: 3 },
    task: { files: { a: { bytes: 10 }, b: { bytes: 10 }, 'many/1': '', 'many/2': '' } },
    expect: {
      record: {
        artifacts: {
          items: [{ status: 'collected' }, { reason: 'too-large' }, { path: 'many/**', reason: 'too-large' }],
        },
      },
    },
  },
  {
    title: 'an accepted delete is resent once a minute at most, for five minutes',
    faults: [always('host.delete', 'ignored')],
    expect: { record: { phase: 'needs-reconciliation' }, world: { calls: { 'host.delete': 5 } } },
  },
  {
    title: 'a refused delete rests at once',
    faults: [always('host.delete', 'refused')],
    expect: { record: host({ resting: true, lastSeen: 'present' }), world: { calls: { 'host.delete': 1 } } },
  },
  {
    title: 'a resource that someone else removed is absent, and not removed',
    faults: [{ on: 'host.delete', fault: 'vanished' }],
    expect: { record: host({ status: 'absent' }) },
  },
  {
    title: 'no call, not even a sweep, reaches a provider before its retry-after',
    faults: [{ on: 'runner.delete', fault: 'rate-limited', ms: 3_600_000 }],
    afterwards: [{ do: 'cleanup' }],
    expect: { world: { calls: { 'runner.inspect': 1, 'runner.list': 0 } } },
  },
  {
    title: 'something shared is captured, changed, restored and read back',
    providers: { staging: { shared: true } },
    faults: [{ on: 'staging.restore', fault: 'response-lost' }],
    expect: {
      record: {
        phase: 'complete',
        cleanup: { resources: { staging: { status: 'restored', baseline: { versions: [{ id: 'v1' }] } } } },
      },
      world: { alive: { staging: 0 } },
    },
  },
  {
    title: 'a split rollout is not changed',
    providers: { staging: { shared: true, splitRollout: true } },
    expect: {
      record: { task: { reason: 'sandbox-unavailable' } },
      world: { ...nothingLeft, calls: { 'staging.change': 0 } },
    },
  },
  {
    title: 'a restore that fails leaves a command for doing it by hand',
    providers: { staging: { shared: true } },
    faults: [always('staging.restore', 'unavailable')],
    expect: {
      record: {
        phase: 'needs-reconciliation',
        cleanup: { resources: { staging: { manualRestore: 'deploy staging v1' } } },
      },
    },
  },
  {
    title: 'a host that is seen under another owner gets no input and no task',
    faults: [
      { on: 'host.handshake', fault: 'unavailable' },
      { on: 'host.inspect', fault: 'relabelled' },
    ],
    expect: {
      record: { task: { reason: 'sandbox-unavailable' } },
      world: { executions: 0, calls: { 'host.stage': 0 } },
    },
  },
  {
    title: 'an artifact that matches nothing does not count against the limit on files',
    request: { artifacts: [{ path: 'none', required: false }, 'report.json'], maxArtifactFiles: 1 },
    expect: { record: { phase: 'complete' } },
  },
  {
    title: 'a bill cannot be reconciled while the run is open',
    faults: [always('host.delete', 'refused')],
    afterwards: [{ do: 'reconcile-usage', micros: 1 }],
    expect: { afterwards: [{ ok: false }], record: { usage: { missing: ['bill', 'host.lifetime'] } } },
  },
])('$title', async (scenario) => {
  const { mismatches, violations } = await simulate(scenario);
  expect({ mismatches, violations }).toEqual({ mismatches: [], violations: [] });
});

test('retries back off, and differently for each resource', async () => {
  const { record } = await simulate({
    faults: [always('host.delete', 'unavailable'), always('key.delete', 'unavailable')],
  });
  const gaps = (name) => {
    const times = record.cleanup.resources[name].errors.map(({ at }) => Date.parse(at));
    return times.slice(1).map((time, index) => time - times[index]);
  };
  expect(gaps('host').map((ms, index) => ms > 500 * 2 ** index && ms < 1100 * 2 ** index)).toEqual([
    true,
    true,
    true,
    true,
  ]);
  expect(gaps('key')).not.toEqual(gaps('host'));
});
