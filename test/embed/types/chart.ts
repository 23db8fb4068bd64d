// Compiled against the built package by types.test.ts, and never run.
import { type Backend, createController, type RunRequest } from 'closeout';
import { runLogic } from 'closeout/actor';
import { type ResourceState, runChart, type TaskState } from 'closeout/core';
import { localBackend } from 'closeout/local';
import { memoryStore } from 'closeout/memory';
import { createActor, type EventFromLogic } from 'xstate';

const chart = createActor(runChart);
chart.send({ type: 'host.seenAbsent' });
chart.send({ type: 'task.staged' } satisfies EventFromLogic<typeof runChart>);
// @ts-expect-error A misspelt event.
chart.send({ type: 'host.seenAbsnet' });
// @ts-expect-error The default chart has no such resource.
chart.send({ type: 'volume.seenAbsent' });

const snapshot = chart.getSnapshot();
snapshot.matches({ task: 'running', runner: 'present' });
snapshot.value.task satisfies TaskState;
snapshot.hasTag('resting');
// @ts-expect-error A misspelt state.
snapshot.matches({ task: 'runing' });
// @ts-expect-error A state of another region.
snapshot.matches({ host: 'running' });
// @ts-expect-error A misspelt tag.
snapshot.hasTag('restin');

declare const backend: Backend<'host' | 'database'>;
const controller = createController({ backend, store: memoryStore() });
const { regions } = createActor(runLogic(controller), { input: { argv: ['x'] } }).getSnapshot().context;
regions.database satisfies ResourceState | undefined;
// @ts-expect-error A misspelt state.
regions.task === 'runing';

// A plain request fits any controller, and a literal is still checked against the backend.
const request: RunRequest = { argv: ['x'] };
controller.run(request);
controller.start(request);
controller.enqueue(request);
createController({ backend: localBackend(), store: memoryStore() }).run(request);
controller.run({ argv: ['x'], with: ['database'], params: { host: {}, database: {} } });
createActor(runLogic(controller), { input: request });
// @ts-expect-error The backend has no such resource.
controller.run({ argv: ['x'], params: { queue: {} } });
// @ts-expect-error A misspelt field.
controller.run({ argv: ['x'], deadline: 1 });
