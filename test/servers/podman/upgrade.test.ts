// In test/fixtures/format-1/hosts/container.js, esbuild has bundled three functions of commit a9c0420's
// backends/docker/: `configOf` of create.ts, with the entrypoint and the labels, `filesOf` of start.ts, which writes
// task.sh, and `quote`. It is never edited or remade. `released` makes the engine calls that this commit made with them.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import type { Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import tar from 'tar-stream';
import { afterAll, expect, vi } from 'vitest';
import { dockerHost } from '../../../backends/docker/index.js';
import type { TaskSpec } from '../../../index.js';
import { configOf, filesOf, quote } from '../../fixtures/format-1/hosts/container.js';
import { type Released, upgradeSuite } from '../../upgrade/suite.js';
import { startEngine } from './engine.js';

const engine = await startEngine();
afterAll(engine.stop);
const settings = { image: engine.image, user: 'app' };
const owner = { uid: 1000, gid: 1000 };

const call = (method: string, id: string, action: string, headers = {}) =>
  request({ socketPath: engine.socketPath, method, path: `/v1.41/containers/${id}/${action}`, headers, agent: false });

async function archive(method: 'HEAD' | 'PUT', id: string, path: string, body?: Buffer) {
  const headers = { 'content-type': 'application/x-tar', connection: 'keep-alive' };
  const sent = call(method, id, `archive?path=${path}&copyUIDGID=false`, headers).end(body);
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  response.destroy();
  expect(response.statusCode).toBe(200);
  return response.headers;
}

async function upload(id: string, folder: string, entries: readonly { header: tar.Headers; body?: Buffer }[]) {
  const pack = tar.pack();
  for (const { header, body = '' } of entries) pack.entry(header, body);
  pack.finalize();
  await archive('PUT', id, folder, await buffer(pack));
}

function untilNoted(id: string, note: string) {
  const log = () => engine.api('GET', `/containers/${id}/logs?stdout=true&stderr=true`);
  return vi.waitUntil(async () => (await log()).includes(`\x1ecloseout ${note} `), { timeout: 60_000, interval: 100 });
}

async function start(id: string, task: TaskSpec): Promise<void> {
  const { State } = await engine.api('GET', `/containers/${id}/json`);
  const booted = (await archive('HEAD', id, '/closeout/booted'))['x-docker-container-path-stat'];
  const facts = {
    startedAt: State.StartedAt,
    bootedAtMs: Date.parse(JSON.parse(atob(`${booted}`)).mtime),
    deadlineMs: task.deadlineMs,
    phases: task.phases.map(({ name }) => name),
    assets: task.assets,
  };
  const entries = filesOf(task, facts).map(({ header, body }) => ({ header: { ...header, ...owner }, body }));
  await upload(id, '/closeout/control', entries);
  // The stop signal starts the task, and this request stays open until the container ends. If it fails, no note comes.
  engine.api('POST', `/containers/${id}/stop?t=${Math.ceil((task.deadlineMs + 2000) / 1000)}`).catch(() => {});
  await untilNoted(id, 'start');
}

const released: Released = {
  async create(intent) {
    const { Id } = await engine.api('POST', `/containers/create?name=${intent.name}`, configOf(intent, settings));
    await upload(Id, '/', [{ header: { name: 'closeout', type: 'directory', mode: 0o1777 } }]);
    await engine.api('POST', `/containers/${Id}/start`);
    await untilNoted(Id, 'ready');
    return Id;
  },
  start,
  async open(id, task, argv) {
    const headers = { connection: 'Upgrade', upgrade: 'tcp' };
    const attach = call('POST', id, 'attach?stream=true&stdin=true&stdout=true&stderr=true', headers).end();
    const [, socket] = (await once(attach, 'upgrade')) as [IncomingMessage, Socket];
    socket.resume();
    await start(id, task);
    socket.write(`co_command ${quote(randomUUID(), '.', ':', ...argv)}\n`);
    await untilNoted(id, 'done');
    socket.destroy();
  },
};

upgradeSuite(dockerHost({ dockerHost: engine.dockerHost, ...settings }), released, {
  usual: { signal: null, timedOut: false, outOfMemory: false, integrityFailed: false, containment: 'complete' },
  timedOut: { exitCode: 143, signal: 'SIGTERM' },
  stopped: { exitCode: 137, signal: 'SIGKILL' },
  stoppedInteractive: { exitCode: null, signal: 'SIGKILL' },
});
