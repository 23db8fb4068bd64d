// Stops the worker that began a queued run after each of its commits, offers the run to each kind of other worker, and
// compares what follows with the ground truth of both machines. It changes the machine's name, so it needs a process of
// its own.
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';
import { restore, step } from '../../core.js';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { CloseoutError, createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { mapValues } from '../../util/map-values.js';
import { request } from '../controller/set-up.js';

const violations = new Set<string>();
const demand = (holds, violation: string) => holds || violations.add(violation);
const down = () => Promise.reject(new Error('connection refused'));
const changed = (backend, change) => ({
  ...backend,
  providers: mapValues(backend.providers, (provider) => ({ ...provider, ...change })),
});
const silent = { instance: down, check: down, create: down, inspect: down, list: down, delete: down, report: down };

const local = (backend) => changed(backend, { scope: 'local:image', instance: undefined });

/** The second worker's machine, what it makes of a backend with a world of its own, and what the first worker does. */
const others = {
  'has its own engine at the same address': ['beta', (own) => changed(own, { instance: async () => 'beta' })],
  'has local sandboxes': ['beta', (own) => changed(own, { scope: 'local:beta', instance: undefined })],
  'is a clone of the machine': ['beta', local, local],
  'has no engine at the same address': ['beta', (own) => changed(own, silent)],
  'shares the machine, and cannot reach the logged address': [
    'alpha',
    (own) => ({ ...changed(own, { scope: 'mine' }), at: () => changed(own, silent) }),
  ],
};

function pool() {
  const clock = virtualClock();
  const store = memoryStore();
  const bound = { namesInstance: true };
  const world = () => fakeBackend({ clock, providers: { host: bound, key: bound, runner: bound } });
  const producer = createController({ store, clock });
  async function turn(machine: string, backend, more = {}) {
    os.hostname = () => machine;
    syncBuiltinESMExports();
    const worker = createController({ store, clock, backend, onError() {}, ...more });
    return worker.resume('job', { maxWaitMs: 3_600_000 }).catch((error) => error);
  }
  const enqueue = (more = {}) => producer.enqueue({ ...request, id: 'job', backend: 'fake', ...more });
  return { store, producer, turn, enqueue, alpha: world(), beta: world() };
}

/** False once the first worker no longer dies, since the run needs fewer commits. */
async function diesAfter(commits: number, kind: string): Promise<boolean> {
  const { store, producer, turn, enqueue, alpha, beta } = pool();
  await enqueue();
  let left = commits;
  const append = (given) =>
    --left < 0
      ? Promise.reject(new CloseoutError('conflict', 'It has died.'))
      : store.append(left === 0 ? { ...given, lease: null } : given);
  const [machine, backendFrom, firstFrom = (own) => own] = others[kind];
  await turn('alpha', firstFrom(alpha), { store: { ...store, append } });
  if (left >= 0) return false;

  const before = await producer.events('job');
  const { resources } = (await producer.record('job')).cleanup;
  const isHeld = Object.values(resources).some(
    ({ instance, attempts, status }) => (instance !== null || attempts.length > 0) && status !== 'removed',
  );
  await turn(machine, backendFrom(beta));
  demand(!isHeld || (await producer.events('job')).length === before.length, `a worker that ${kind} drives the run`);
  demand(step(restore(before), before[1], 0) === null, 'a run that has begun can be placed again');

  await turn('alpha', firstFrom(alpha));
  const worlds = [alpha.world(), beta.world()];
  demand(
    (await producer.record('job')).cleanup.status === 'verified',
    'the run does not close once its worker is back',
  );
  demand(worlds[0].executions + worlds[1].executions <= 1, 'the task runs twice');
  demand(!worlds.some(({ alive }) => Object.values(alive).some(Boolean)), 'a resource is left');
  return true;
}

async function beginsOnce(): Promise<void> {
  const { producer, turn, enqueue, alpha, beta } = pool();
  await enqueue();
  await turn('beta', changed(beta, silent));
  demand((await producer.events('job')).length === 1, 'a worker in an outage takes a run from the queue');
  await turn('alpha', alpha);
  const { phase, machine } = await producer.record('job');
  demand(phase === 'complete' && machine === 'alpha', 'a healthy worker does not do the job');
}

async function givesTheCause(): Promise<void> {
  const { producer, turn, enqueue, alpha } = pool();
  await enqueue({ secrets: ['NOT_ON_WORKER'] });
  await turn('alpha', alpha);
  const { detail } = (await producer.record('job')).task;
  demand(detail?.includes('NOT_ON_WORKER'), 'a run that its worker refuses does not say why');
}

let crashes = 0;
const mostCommits = Number(process.argv[2]);
for (const kind of Object.keys(others))
  for (let commits = 1; commits <= mostCommits && (await diesAfter(commits, kind)); commits++) crashes++;
await beginsOnce();
await givesTheCause();
console.log(JSON.stringify({ crashes, violations: [...violations] }));
