// Compiled against the built package by types.test.ts, and never run.
import { type Backend, createController, type HostlessBackend, type Provider, type ResourceRecord } from 'closeout';
import { resourcesLogic, runLogic, sessionLogic } from 'closeout/actor';
import { memoryStore } from 'closeout/memory';
import { injectFaults } from 'closeout/testing';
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

actor.on('resource.created', ({ data }) => data.id satisfies string);
// @ts-expect-error The log has no such event.
actor.on('task.finished', () => {});
actor.getSnapshot().matches({ task: 'running', database: 'present' });
// @ts-expect-error The task has no such state.
actor.getSnapshot().matches({ task: 'present' });
// @ts-expect-error The chart has no such tag.
actor.getSnapshot().hasTag('done');

const session = createActor(sessionLogic(createController({ backend, store: memoryStore() })));
session.getSnapshot().session?.exec(['true']);
session.send({ type: 'finish', result: { fixed: true } });

declare const provider: Provider;
const controller = createController({
  backend: { name: 'databases', providers: { database: provider } },
  store: memoryStore(),
});
export async function use(): Promise<string> {
  await using held = await controller.acquire({ deadlineMs: 60_000 });
  // @ts-expect-error The backend has no such resource.
  held.resources.host;
  return held.resources.database.id;
}
createActor(resourcesLogic(controller)).getSnapshot().resources?.database.secrets.env;

declare const hostless: HostlessBackend<'database'>;
createController({ backend, backends: [hostless], store: memoryStore() });
createController({ backend: injectFaults(hostless, []), store: memoryStore() }).acquire();
injectFaults(backend, []).providers.host.execute;
// @ts-expect-error A Backend always has a host.
hostless satisfies Backend;
