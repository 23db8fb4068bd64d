import { describe, expect, test } from 'vitest';
import { localBackend } from '../../backends/local/index.js';
import { systemClock } from '../../controller/runtime/system-clock.js';
import type { FakeCommand } from '../../fake-backend/host.js';
import { fakeBackend } from '../../fake-backend/index.js';
import { simulate } from '../../verify/index.js';
import { interactiveSuite, killedAgentTest, scripts, secret } from './interactive-suite.js';

describe('on the fake host', () => {
  const command: FakeCommand = ({ argv: [, , script = ''] }, files) =>
    ({
      [scripts.tally]: { files: { tally: `${files.tally ?? ''}once\n` } },
      [scripts.fail]: { exitCode: 3, stderr: 'broken\n' },
      [scripts.hang]: { durationMs: 600_000 },
      [scripts.leak]: { stdout: `${secret} ${secret}\n` },
    })[script] ?? expect.unreachable(script);
  // The functions do real work, which a virtual clock would jump past.
  interactiveSuite(() => fakeBackend({ clock: systemClock, latenciesMs: [0], command }), 50);

  test('a task whose controller dies is unresolved, with its artifacts saved and its cleanup verified', async () => {
    const faults = [{ on: 'host.execute', fault: 'crash-after' } as const];
    expect(await simulate({ task: { commands: 3 }, faults })).toMatchObject({
      ok: true,
      record: { task: { outcome: 'unresolved' }, artifacts: { status: 'complete' }, cleanup: { status: 'verified' } },
      world: { executions: 1, alive: { key: 0, host: 0, runner: 0 } },
    });
  });
});

describe('on the local host', () => {
  interactiveSuite((root) => localBackend({ root }), 300);
  killedAgentTest((root) => localBackend({ root }));
});
