import { AsyncLocalStorage } from 'node:async_hooks';
import { ROOT_CONTEXT } from '@opentelemetry/api';
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { onTestFinished } from 'vitest';

/** The real SDK, exporting to memory. */
export function sdk() {
  const spans = new InMemorySpanExporter();
  const exporter = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
  const reader = new PeriodicExportingMetricReader({ exporter, exportIntervalMillis: 3_600_000 });
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] });
  const meterProvider = new MeterProvider({ readers: [reader] });
  onTestFinished(() => meterProvider.shutdown());

  /** Collects now, and gives each metric's points. */
  async function collect() {
    exporter.reset();
    await reader.forceFlush();
    const all = exporter.getMetrics().flatMap(({ scopeMetrics }) => scopeMetrics.flatMap(({ metrics }) => metrics));
    return Object.fromEntries(all.map(({ descriptor, dataPoints }) => [descriptor.name, dataPoints]));
  }

  /** A gauge's values that are not 0, by resource. */
  async function gauge(name = 'closeout.resources.open') {
    const points = ((await collect())[name] ?? []).filter(({ value }) => value > 0);
    const keyOf = (given) => `${given['closeout.resource']}${given['closeout.resting'] ? ' resting' : ''}`;
    return Object.fromEntries(points.map(({ attributes, value }) => [keyOf(attributes), value]));
  }

  return { providers: { tracerProvider, meterProvider }, spans: () => spans.getFinishedSpans(), collect, gauge };
}

/** Carries the active context as Node's SDK does. */
export function contextManager() {
  const storage = new AsyncLocalStorage();
  return {
    active: () => storage.getStore() ?? ROOT_CONTEXT,
    with: (context, work, self, ...args) => storage.run(context, () => work.apply(self, args)),
    disable: () => storage.disable(),
  };
}
