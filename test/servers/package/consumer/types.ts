// Compiled against the installed package, and never run. Each `@ts-expect-error` fails the build if its line compiles.
import { type Backend, createController, type Provider, type RunEvent, type RunRecord } from 'closeout';
import { runLogic } from 'closeout/actor';
import { type Projection, project, restore } from 'closeout/core';
import { localHost } from 'closeout/local';
import { memoryStore } from 'closeout/memory';
import { type OutputFrom, setup } from 'xstate';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function same<A, B>(proof: Same<A, B>): void;
declare const volume: Provider;
declare const events: RunEvent[];

const controller = createController({
  backend: { name: 'mine', providers: { host: localHost(), volume }, dependsOn: { host: ['volume'] } },
  store: memoryStore(),
});

// A custom resource keeps its name, in the record and in the request.
const record = await controller.run({ argv: ['true'], params: { volume: { sizeGb: 10 } } });
same<keyof typeof record.cleanup.resources, 'host' | 'volume'>(true);
same<typeof record.task.outcome, 'success' | 'failure' | 'cancelled' | 'unresolved' | null>(true);
// @ts-expect-error there is no such resource
record.cleanup.resources.disk;
// @ts-expect-error nor can a request name one
controller.run({ argv: ['true'], params: { disk: {} } });
const providers = { host: localHost() };
// @ts-expect-error nor can one have dependencies
createController({ backend: { name: 'x', providers, dependsOn: { disk: ['host'] } }, store: memoryStore() });
// @ts-expect-error a plain provider cannot be the host
createController({ backend: { name: 'x', providers: { host: volume } }, store: memoryStore() });
// @ts-expect-error a record is read-only
record.task.outcome = 'success';

// A backend works as a plain object too, and its type needs only the names beside the host.
const plain = { name: 'plain', providers: { host: localHost(), volume }, dependsOn: { host: ['volume'] } };
createController({ backend: plain satisfies Backend<'volume'>, store: memoryStore() });

// A typed record fits wherever any record does.
export const anyRecord: RunRecord = record;

// An event's type narrows its data.
for (const event of events) if (event.type === 'resource.created') same<typeof event.data.id, string>(true);

const deletes: Projection<{ count: number }> = {
  initial: () => ({ count: 0 }),
  apply(draft, event) {
    if (event.type === 'resource.deleteSent') draft.count++;
  },
};
const counted = project(deletes, events);
same<typeof counted, { count: number }>(true);
// @ts-expect-error the ledger is not part of the API
restore(events).ledger;

const run = runLogic(controller);
same<keyof NonNullable<OutputFrom<typeof run>>['cleanup']['resources'], 'host' | 'volume'>(true);
setup({ actors: { run } }).createMachine({ invoke: { src: 'run', input: { argv: ['true'] } } });
// @ts-expect-error the input is a request
setup({ actors: { run } }).createMachine({ invoke: { src: 'run', input: { argv: 'true' } } });
