import { context, SpanStatusCode, trace } from '@opentelemetry/api';
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../controller/runtime/system-clock.js';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { createController } from '../../index.js';
import { recordOf } from '../../projections/completion.js';
import { memoryStore } from '../../stores/memory/index.js';
import { telemetry } from '../../views/telemetry/index.js';
import { KnownRuns, maxRunsLeftOpen } from '../../views/telemetry/known-runs.js';
import { eventsOf } from './runs.js';
import { contextManager, sdk } from './telemetry-kit.js';

const request = { argv: ['task'], input: null, deadlineMs: 60_000 };
const stuckHost = { faults: [{ on: 'host.delete', fault: 'unavailable', times: 'always' }] };
const runSpans = ({ spans }) => spans().filter(({ name }) => name === 'closeout run');

/** One backend and one store. Each `service` is a process of its own, with its own SDK. */
function world(options = {}, clock = virtualClock()) {
  const backend = fakeBackend({ clock, ...options });
  const store = clock.still?.(memoryStore()) ?? memoryStore();
  function service({ readsStore = false } = {}) {
    const seen = sdk();
    const openRuns = readsStore ? () => controller.list({ open: true }) : undefined;
    const errors = [];
    const observers = [telemetry({ ...seen.providers, openRuns })];
    const controller = createController({ backend, store, clock, observers, onError: (error) => errors.push(error) });
    onTestFinished(async () => {
      await controller.close();
      expect(errors).toEqual([]);
    });
    return { ...seen, controller };
  }
  return { backend, service };
}

test('a run is a span, with a child for each call that reached a provider', async () => {
  const { backend, service } = world();
  const one = service();
  await one.controller.run({ ...request, id: 'r1' });

  const [run] = runSpans(one);
  expect(run.attributes).toMatchObject({ 'cicd.pipeline.run.id': 'r1', 'cicd.pipeline.result': 'success' });
  expect(run.status.code).toBe(SpanStatusCode.UNSET);
  const children = one.spans().filter((span) => span.parentSpanContext?.spanId === run.spanContext().spanId);
  // Reading the task's output decides nothing, and is no command.
  const calls = Object.entries(backend.world().calls).filter(([name]) => name !== 'host.output');
  expect(children.map(({ name }) => name).sort()).toEqual(calls.flatMap(([name, n]) => Array(n).fill(name)).sort());
});

test("runs that start together are each a child of their own caller's span", async () => {
  context.setGlobalContextManager(contextManager());
  onTestFinished(() => context.disable());
  const one = world({ task: { durationMs: 1 }, latenciesMs: [0] }, systemClock).service();
  const tracer = one.providers.tracerProvider.getTracer('caller');
  const callers = { a: tracer.startSpan('a'), b: tracer.startSpan('b') };
  await Promise.all(
    Object.entries(callers).map(([id, span]) =>
      context.with(trace.setSpan(context.active(), span), () => one.controller.run({ ...request, id })),
    ),
  );
  const parents = runSpans(one).map((span) => [span.attributes['closeout.run.id'], span.parentSpanContext?.spanId]);
  expect(Object.fromEntries(parents)).toEqual({ a: callers.a.spanContext().spanId, b: callers.b.spanContext().spanId });
});

test.each([
  [{ task: { exitCode: 1 } }, 'failure', 'exit-code'],
  [{ task: { durationMs: 600_000 } }, 'timeout', 'timeout'],
  [{ faults: [{ on: 'host.create', fault: 'refused' }] }, 'error', 'sandbox-unavailable'],
  [stuckHost, 'error', 'needs-reconciliation'],
])('with %j, the result is %s', async (options, result, type) => {
  const one = world(options).service();
  await one.controller.run(request);
  expect(runSpans(one)).toMatchObject([
    { status: { code: SpanStatusCode.ERROR }, attributes: { 'cicd.pipeline.result': result, 'error.type': type } },
  ]);
});

test('a call that fails is a span that failed', async () => {
  const one = world({ faults: [{ on: 'key.delete', fault: 'unavailable' }] }).service();
  await one.controller.run(request);
  expect(one.spans().filter(({ name }) => name === 'key.delete')).toMatchObject([
    {
      status: { code: SpanStatusCode.ERROR, message: '503 service unavailable' },
      attributes: { 'error.type': 'try-later' },
    },
    { status: { code: SpanStatusCode.UNSET } },
  ]);
});

test("a running task's resources are open", async () => {
  const one = world({ latenciesMs: [0] }, systemClock).service();
  let during = {};
  const task = async () => {
    during = await one.gauge();
  };
  await one.controller.run({ task, input: null });
  expect(during).toEqual({ key: 1, host: 1, runner: 1 });
  expect(await one.gauge()).toEqual({});
});

test('a resting host stays open and ages after its driver stops, and reads 0 once it is gone', async () => {
  const { backend, service } = world(stuckHost);
  const one = service();
  const record = await one.controller.run(request);
  vi.setSystemTime(Date.parse(record.cleanup.resources.host.attempts[0].at) + 3_600_000);
  onTestFinished(() => void vi.useRealTimers());
  expect(await one.gauge()).toEqual({ 'host resting': 1 });
  expect(await one.gauge('closeout.resources.oldest_age')).toEqual({ 'host resting': 3600 });

  backend.heal();
  await one.controller.cleanup();
  const metrics = await one.collect();
  expect(metrics['closeout.resources.open']).toMatchObject([{ value: 0 }]);
  expect(metrics['closeout.resources.oldest_age']).toMatchObject([{ value: 0 }]);
});

test('with openRuns, a new process sees what an old one left, and sees another close it', async () => {
  const { backend, service } = world(stuckHost);
  const [old, restarted] = [service({ readsStore: true }), service({ readsStore: true })];
  await old.controller.run(request);
  expect([await old.gauge(), await restarted.gauge()]).toEqual([{ 'host resting': 1 }, { 'host resting': 1 }]);
  backend.heal();
  await restarted.controller.cleanup();
  expect([await old.gauge(), await restarted.gauge()]).toEqual([{}, {}]);
});

test('a store that cannot be read is a failure, and never a count of 0', async () => {
  const record = recordOf(await eventsOf('cleanup-fails'));
  const seen = sdk();
  const openRuns = vi.fn(() => [record]);
  telemetry({ ...seen.providers, openRuns });
  expect(await seen.gauge()).toEqual({ 'host resting': 1 });
  openRuns.mockImplementation(() => {
    throw new Error('the database is down');
  });
  const metrics = await seen.collect();
  expect(metrics['closeout.resources.open'] ?? []).not.toContainEqual(expect.objectContaining({ value: 0 }));
  expect(metrics['closeout.resources.count_failures']).toMatchObject([{ value: 1 }]);
});

test('reading a run emits nothing, and resuming it emits only what is new', async () => {
  const { backend, service } = world(stuckHost);
  const [first, second] = [service(), service()];
  const { runId } = await first.controller.run(request);
  const before = await second.controller.events(runId);
  await second.controller.record(runId);
  await second.controller.audit();
  expect([second.spans(), await second.collect()]).toEqual([[], {}]);

  backend.heal();
  await second.controller.resume(runId);
  const [run] = runSpans(second);
  expect(run.attributes).toMatchObject({ 'closeout.run.resumed': true, 'cicd.pipeline.result': 'success' });
  expect(Math.min(...run.events.map(({ attributes }) => attributes['closeout.event.seq']))).toBeGreaterThan(
    before.length,
  );
  expect(second.spans().map(({ name }) => name)).toEqual([
    'host.inspect',
    'host.delete',
    'host.inspect',
    'closeout run',
  ]);
  const metrics = await second.collect();
  expect(metrics['closeout.resource.lifetime']).toMatchObject([{ attributes: { 'closeout.resource': 'host' } }]);
  expect(metrics['closeout.runs.closed']).toMatchObject([{ value: 1 }]);
  expect((await first.collect())['closeout.runs.closed']).toBeUndefined();
});

test('more runs make no more series', async () => {
  const one = world().service();
  const series = async () => Object.values(await one.collect()).flat().length;
  await one.controller.run({ ...request, tags: { n: 'first' } });
  const afterOne = await series();
  for (const n of 'abcde') await one.controller.run({ ...request, argv: [n], source: n, tags: { n } });
  expect(await series()).toBe(afterOne);
});

test('the runs that a process remembers leaving open are bounded', async () => {
  const record = recordOf(await eventsOf('cleanup-fails'));
  const known = new KnownRuns();
  for (let n = 0; n < maxRunsLeftOpen + 5; n++) known.drive(`run-${n}`, () => record)();
  expect(known.openResources()).toHaveLength(maxRunsLeftOpen);
});
