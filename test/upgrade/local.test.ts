// In test/fixtures/format-1/hosts/, esbuild has bundled parts of commit a9c0420: supervisor.js is all of
// backends/supervisor/main.ts, and local.js has the four names imported below. Neither is ever edited or remade.
// `released` does the rest as that commit's backends/local/ did, in registry.ts, assignment.ts and launch.ts.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { realpathSync, symlinkSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { localHost } from '../../backends/local/index.js';
import type { TaskSpec } from '../../index.js';
import { fileFolder } from '../file-folder.js';
import { LAUNCHER, layoutOf, makeFolders, takeClaim } from '../fixtures/format-1/hosts/local.js';
import { contextOf, taskOf } from '../servers/podman/sandbox.js';
import { inherit, type Released, upgradeSuite } from './suite.js';

const SUPERVISOR = fileURLToPath(new URL('../fixtures/format-1/hosts/supervisor.js', import.meta.url));
const { PATH } = process.env;
const root = realpathSync(fileFolder());
const host = localHost({ root });

/** Starts the supervisor, sends it the task and these orders, and hangs up once it has answered them all. */
async function launch(id: string, task: TaskSpec, orders: readonly object[] = []): Promise<void> {
  const { workspace, home, tmp, control } = layoutOf(id);
  const assignment = {
    runId: task.runId,
    controlDir: control,
    phases: task.phases,
    deadlineMs: task.deadlineMs,
    env: { PATH, HOME: home, TMPDIR: tmp, ...task.env, CLOSEOUT_RUN_ID: task.runId },
    masked: [],
    secretFiles: [],
    assets: {},
    user: null,
    taskDir: id,
    runner: { wrapper: [], perl: 'perl', workspace, pipesDir: join(control, 'pipes') },
  };
  const child = spawn('perl', ['-e', LAUNCHER, process.execPath, SUPERVISOR], {
    cwd: '/',
    detached: true,
    env: { PATH },
    stdio: ['ignore', 'ignore', 'inherit', 'pipe'],
  });
  const socket = child.stdio[3] as Socket;
  const messages = [assignment, ...orders];
  for (const message of messages) socket.write(`${JSON.stringify(message)}\n`);
  let answers = 0;
  for await (const _ of createInterface(socket)) if (++answers === messages.length) break;
  socket.destroy();
  expect(answers).toBe(messages.length);
}

const released: Released = {
  async create({ name, labels }) {
    const id = join(root, name);
    symlinkSync(JSON.stringify({ ...labels, nonce: randomUUID() }), `${id}.labels`);
    makeFolders(id);
    return id;
  },
  start: launch,
  open: (id, task, argv) => launch(id, task, [{ type: 'exec', id: 0, command: { argv } }]),
};

const terminated = { exitCode: null, signal: 'SIGTERM' };
upgradeSuite(host, released, {
  usual: {
    signal: null,
    timedOut: false,
    integrityFailed: false,
    containment: process.platform === 'linux' ? 'complete' : 'best-effort',
  },
  timedOut: terminated,
  stopped: terminated,
  stoppedInteractive: terminated,
});

test.concurrent('a host that 0.1.0 shut out stays shut out', async (current) => {
  const { id, report, stop, read } = await inherit(host, released, current);
  takeClaim(layoutOf(id).control, 'stop');
  expect(await host.execute(id, taskOf(['touch ran']), contextOf())).toEqual({ state: 'not-started' });
  expect(await host.sessions?.open(id, taskOf([]), contextOf())).toEqual({ state: 'not-started' });
  expect(await report()).toEqual({ state: 'not-started' });
  expect(await stop()).toBe('shut-out');
  expect(await read('ran')).toEqual({ refused: 'not-found' });
});
