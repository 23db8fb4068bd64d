import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { tsImport } from 'tsx/esm/api';
import { dockerBackend } from '../dist/backends/docker/index.js';
import { localBackend } from '../dist/backends/local/index.js';
import { virtualClock } from '../dist/fake-backend/index.js';
import { createController } from '../dist/index.js';
import { sqliteStore } from '../dist/stores/sqlite/index.js';
import { sleep } from '../dist/util/clock.js';
import { noOpBackend } from './backend.js';
import { figure, interleaved } from './measure.js';

const run = promisify(execFile);
const request = { input: null, deadlineMs: 3_600_000 };

/** The mean time of so many calls in turn. */
const timeOf = (count, work) => async () => {
  const startedAt = performance.now();
  for (let done = 0; done < count; done++) await work();
  return (performance.now() - startedAt) / count;
};

async function passTrue(session) {
  if ((await session.exec(['true'])).exitCode !== 0) throw new Error('A command failed.');
}

async function against(options, baseline) {
  const session = await createController(options).open(request);
  const ours = timeOf(20, () => passTrue(session));
  const theirs = timeOf(20, baseline);
  return interleaved(9, ours, theirs).finally(() => session.finish());
}

async function inContainer(store) {
  process.env.TEST_ENGINE = 'docker';
  const { startEngine } = await tsImport('../test/servers/podman/engine.ts', import.meta.url);
  const { dockerHost, image, containers, stop } = await startEngine();
  const env = { PATH: process.env.PATH, DOCKER_HOST: dockerHost };
  let id;
  return against({ store, backend: dockerBackend({ dockerHost, image, network: 'none' }) }, async () => {
    id ??= (await containers())[0].Id;
    await run('docker', ['exec', id, 'true'], { env });
  }).finally(stop);
}

async function attaching(options) {
  const sessions = [];
  for (const commands of [5000, 50]) {
    const session = await createController(options).open(request);
    await timeOf(commands, () => passTrue(session))();
    sessions.push(session);
  }
  const sides = sessions.map(({ runId }) =>
    timeOf(5, async () => passTrue(await createController(options).attach(runId))),
  );
  return interleaved(9, ...sides).finally(() => Promise.all(sessions.map((session) => session.finish())));
}

async function callsWhileParked(store) {
  const [backend, clock] = [noOpBackend(), virtualClock()];
  const controller = createController({ backend, clock, store: clock.still(store) });
  // The sweep makes its listings with no session too.
  await controller.cleanup({ quick: true });
  const ofSweep = backend.counts.calls;
  for (let opened = 0; opened < 10_000; opened += 100)
    await Promise.all(Array.from({ length: 100 }, () => controller.open(request)));
  const before = backend.counts.calls;
  await sleep(clock, 3_000_000);
  const { ok } = await controller.cleanup({ quick: true });
  if (!ok) throw new Error('A parked session was taken for stuck.');
  await controller.close();
  return backend.counts.calls - before - ofSweep;
}

export default async function sessions(folder) {
  const store = sqliteStore(join(folder, 'runs.db'));
  const local = { store, backend: localBackend({ root: join(folder, 'sandboxes') }) };
  const inMs = (name, sides, atMost) => figure(name, { ...sides, unit: 'ms', atMost });
  return [
    inMs('A command in a container against `docker exec`', await inContainer(store), 1),
    inMs('A local command against `spawn`', await against(local, () => run('true')), 5),
    inMs('Attach and one command, after 5,000 against 50', await attaching(local), 2),
    figure('Calls to providers for 10,000 parked sessions', {
      ours: await callsWhileParked(sqliteStore(join(folder, 'parked.db'))),
      unit: 'calls',
      atMost: 0,
    }),
  ];
}
