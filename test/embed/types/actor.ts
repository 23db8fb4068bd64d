// Compiled against the built package by types.test.ts, and never run.
import { type Backend, createController, type ResourceRecord } from 'closeout';
import { runLogic } from 'closeout/actor';
import { memoryStore } from 'closeout/memory';
import { createActor, setup } from 'xstate';

declare const backend: Backend<'host' | 'database'>;
const run = runLogic(createController({ backend, store: memoryStore() }));

setup({ actors: { run } }).createMachine({
  invoke: {
    src: 'run',
    input: { argv: ['true'], params: { database: { size: 1 } } },
    onSnapshot: { actions: ({ event }) => event.snapshot.context.regions.database satisfies string | undefined },
    onDone: {
      actions({ event }) {
        event.output.cleanup.resources.database satisfies ResourceRecord;
        // @ts-expect-error The backend has no such resource.
        event.output.cleanup.resources.queue;
      },
    },
  },
});

// @ts-expect-error The backend has no such resource.
createActor(run, { input: { argv: ['true'], params: { queue: {} } } });
// @ts-expect-error The request is required.
createActor(run);

const actor = createActor(run, { input: { argv: ['true'] } });
actor.on('output', ({ chunk }) => chunk.bytes satisfies Uint8Array);
actor.send({ type: 'cancel' });
// @ts-expect-error It takes no other event.
actor.send({ type: 'retry' });
