// A machine of your own that invokes a run: through a deploy to its end, and then stopped halfway.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createController } from 'closeout';
import { runLogic } from 'closeout/actor';
import { localBackend } from 'closeout/local';
import { sqliteStore } from 'closeout/sqlite';
import { assign, createActor, sendTo, setup, toPromise, waitFor } from 'xstate';

const dir = mkdtempSync(join(tmpdir(), 'closeout-actor-'));
process.on('exit', () => rmSync(dir, { recursive: true }));

const buildMachine = (run) =>
  setup({ actors: { run } }).createMachine({
    context: ({ input }) => ({ argv: input.argv }),
    initial: 'building',
    states: {
      building: {
        invoke: {
          id: 'run',
          src: 'run',
          input: ({ context }) => ({ argv: context.argv, input: null }),
          onSnapshot: { guard: ({ event }) => event.snapshot.matches({ task: 'running' }), target: '.running' },
          onDone: { target: 'finished', actions: assign({ record: ({ event }) => event.output }) },
          onError: { target: 'finished', actions: assign({ error: ({ event }) => event.error }) },
        },
        on: { cancel: { actions: sendTo('run', { type: 'cancel' }) } },
        initial: 'preparing',
        states: { preparing: {}, running: {} },
      },
      finished: { type: 'final' },
    },
    output: ({ context }) => context,
  });

/** Stands for your own table of builds. */
const saved = new Map();

/** One process of your service. */
function startService() {
  const store = sqliteStore(join(dir, 'runs.db'));
  const controller = createController({ backend: localBackend({ root: dir }), store });
  const run = runLogic(controller, { onClose: 'suspend' });

  function startBuild(id, input) {
    const snapshot = saved.has(id) ? JSON.parse(saved.get(id)) : undefined;
    const build = createActor(buildMachine(run), { input, snapshot });
    build.subscribe(() => saved.set(id, JSON.stringify(build.getPersistedSnapshot())));
    return build.start();
  }

  async function shutDown() {
    // The machines are not stopped, since that would cancel their runs.
    await controller.close();
    await store.close();
  }
  return { run, startBuild, shutDown };
}

const deployed = join(dir, 'deployed');
const script = 'echo started; until [ -e "$0" ]; do sleep 0.1; done';

const before = startService();
const first = before.startBuild('a', { argv: ['sh', '-c', script, deployed] });
await new Promise((resolve) => first.getSnapshot().children.run.on('output', resolve));
await before.shutDown();
assert.equal(JSON.parse(saved.get('a')).status, 'active');

const { run, startBuild, shutDown } = startService();
const restored = startBuild('a');
writeFileSync(deployed, '');
const { record, error } = await toPromise(restored);
assert.ifError(error);
console.log(`after a deploy: task ${record.task.outcome}, cleanup ${record.cleanup.status}`);
assert.equal(record.phase, 'complete');

const parent = startBuild('b', { argv: ['sleep', '600'] });
await waitFor(parent, (snapshot) => snapshot.matches({ building: 'running' }));
parent.stop();
const [stopped] = await run.settled();
console.log(`stopped: task ${stopped.task.outcome}, cleanup ${stopped.cleanup.status}`);
assert.deepEqual([stopped.task.outcome, stopped.cleanup.status], ['cancelled', 'verified']);
await shutDown();
