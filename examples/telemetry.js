// Spans and metrics for a run whose host will not go. A real service exports them with OTLP, and not to memory.
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { createController } from 'closeout';
import { fakeBackend, virtualClock } from 'closeout/fake';
import { memoryStore } from 'closeout/memory';
import { telemetry } from 'closeout/telemetry';

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

const spans = new InMemorySpanExporter();
const reader = new OnDemandReader();
const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] });
const meterProvider = new MeterProvider({ readers: [reader] });

const clock = virtualClock(Date.now());
const backend = fakeBackend({ clock, faults: [{ on: 'host.delete', fault: 'unavailable', times: 'always' }] });
const store = clock.still(memoryStore());

const observer = telemetry({ tracerProvider, meterProvider, openRuns: () => controller.list({ open: true }) });
const controller = createController({ backend, store, clock, observers: [observer] });

async function printOpenResources(when) {
  const { metrics } = (await reader.collect()).resourceMetrics.scopeMetrics[0];
  const { dataPoints } = metrics.find(({ descriptor }) => descriptor.name === 'closeout.resources.open');
  for (const { attributes, value } of dataPoints)
    console.log(`${when}: ${value} open ${attributes['closeout.resource']}`);
}

await controller.run({ argv: ['npm', 'test'], input: null });
await printOpenResources('at rest');
backend.heal();
await controller.cleanup();
await printOpenResources('after cleanup');
await controller.close();

for (const { name, attributes } of spans.getFinishedSpans()) {
  if (attributes['error.type']) console.log(`span ${name} failed: ${attributes['error.type']}`);
}
