// A machine of your own that invokes a run: once to the end, and once stopped halfway.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createController } from 'closeout';
import { runLogic } from 'closeout/actor';
import { localBackend } from 'closeout/local';
import { memoryStore } from 'closeout/memory';
import { assign, createActor, sendTo, setup, toPromise, waitFor } from 'xstate';

const dir = mkdtempSync(join(tmpdir(), 'closeout-actor-'));
process.on('exit', () => rmSync(dir, { recursive: true }));
const controller = createController({ backend: localBackend({ root: dir }), store: memoryStore() });

const run = runLogic(controller);
const build = setup({ actors: { run } }).createMachine({
  context: ({ input }) => ({ argv: input.argv }),
  initial: 'building',
  states: {
    building: {
      invoke: {
        id: 'run',
        src: 'run',
        input: ({ context }) => ({ argv: context.argv, input: null }),
        onSnapshot: { actions: assign({ task: ({ event }) => event.snapshot.context.regions.task }) },
        onDone: { target: 'finished', actions: assign({ record: ({ event }) => event.output }) },
        onError: { target: 'finished', actions: assign({ error: ({ event }) => event.error }) },
      },
      on: { cancel: { actions: sendTo('run', { type: 'cancel' }) } },
    },
    finished: { type: 'final' },
  },
  output: ({ context }) => context,
});

const { record, error } = await toPromise(createActor(build, { input: { argv: ['true'] } }).start());
assert.ifError(error);
console.log(`to the end: task ${record.task.outcome}, cleanup ${record.cleanup.status}`);
assert.equal(record.phase, 'complete');

const parent = createActor(build, { input: { argv: ['sleep', '600'] } }).start();
await waitFor(parent, ({ context }) => context.task === 'running');
parent.stop();
const [stopped] = await run.settled();
console.log(`stopped: task ${stopped.task.outcome}, cleanup ${stopped.cleanup.status}`);
assert.deepEqual([stopped.task.outcome, stopped.cleanup.status], ['cancelled', 'verified']);
