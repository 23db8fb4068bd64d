import { type MeterProvider, metrics, type TracerProvider, trace } from '@opentelemetry/api';
import { refuseUnknown } from '../../events/errors.js';
import type { Observer } from '../../events/observer.js';
import type { RunRecord } from '../../projections/record.js';
import { KnownRuns } from './known-runs.js';
import { type OpenResource, observeOpenResources, openResourcesOf } from './open-resources.js';
import { type Instruments, RunWatcher } from './watch-run.js';

/** Where telemetry goes, and where it learns what is open. */
export interface TelemetryOptions {
  /** By default, the global one. */
  readonly tracerProvider?: TracerProvider;
  /** By default, the global one, which must be registered first. */
  readonly meterProvider?: MeterProvider;
  /**
   * Such as `() => controller.list({ open: true })`. It is read at each collection, so the gauges hold across restarts
   * and workers. Without it they count only the runs that this process drives or has left open.
   */
  readonly openRuns?: () => AsyncIterable<RunRecord> | Iterable<RunRecord>;
}

async function* openResourcesIn(records: AsyncIterable<RunRecord> | Iterable<RunRecord>): AsyncIterable<OpenResource> {
  for await (const record of records) yield* openResourcesOf(record);
}

/** An observer for `createController`, which gives OpenTelemetry spans and metrics for runs, calls and resources. */
export function telemetry(options: TelemetryOptions = {}): Observer {
  refuseUnknown('telemetry', options, ['tracerProvider', 'meterProvider', 'openRuns']);
  const { tracerProvider = trace.getTracerProvider(), meterProvider = metrics.getMeterProvider(), openRuns } = options;
  const meter = meterProvider.getMeter('closeout');
  const instruments: Instruments = {
    tracer: tracerProvider.getTracer('closeout'),
    closedRuns: meter.createCounter('closeout.runs.closed', { unit: '{run}', description: 'Runs that were closed.' }),
    callDuration: meter.createHistogram('closeout.call.duration', {
      unit: 's',
      description: 'How long a call to a provider took.',
      advice: { explicitBucketBoundaries: [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800] },
    }),
    lifetime: meter.createHistogram('closeout.resource.lifetime', {
      unit: 's',
      description: "From a resource's first create to the read that showed it gone.",
      advice: { explicitBucketBoundaries: [1, 10, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600, 24 * 3600] },
    }),
  };
  const known = new KnownRuns();
  observeOpenResources(meter, () => (openRuns ? openResourcesIn(openRuns()) : known.openResources()));

  return (runId, history) => {
    const watcher = new RunWatcher(instruments, runId, history);
    if (openRuns) return watcher;
    const left = known.drive(runId, watcher.record);
    return {
      event: (event) => watcher.event(event),
      call: (command, scope) => watcher.call(command, scope),
      stopped(error) {
        left();
        watcher.stopped(error);
      },
    };
  };
}
