import type { Attributes, BatchObservableResult, Meter } from '@opentelemetry/api';
import type { RunRecord } from '../../projections/record.js';

/** A resource that may exist. */
export interface OpenResource {
  readonly backend: string;
  readonly resource: string;
  /** Its run needs reconciliation, or its own tries are spent. */
  readonly resting: boolean;
  /** When its first create was sent, in epoch milliseconds. */
  readonly sinceAt: number;
}

export function openResourcesOf({ backend, phase, cleanup }: RunRecord): OpenResource[] {
  return Object.entries(cleanup.resources).flatMap(([resource, { status, resting, attempts }]) => {
    if (attempts[0] === undefined || (status !== 'present' && status !== 'unconfirmed')) return [];
    const sinceAt = Date.parse(attempts[0].at);
    return [{ backend, resource, resting: resting || phase === 'needs-reconciliation', sinceAt }];
  });
}

interface Series {
  readonly attributes: Attributes;
  count: number;
  oldestAt: number;
}

/** Reports how many resources are open, and the age of the oldest, each time that metrics are collected. */
export function observeOpenResources(
  meter: Meter,
  read: () => AsyncIterable<OpenResource> | Iterable<OpenResource>,
): void {
  const open = meter.createObservableGauge('closeout.resources.open', {
    unit: '{resource}',
    description: 'Resources that may exist: a create was sent, and no read has shown them gone.',
  });
  const age = meter.createObservableGauge('closeout.resources.oldest_age', {
    unit: 's',
    description: 'The time since the create of the oldest open resource was sent.',
  });
  const failures = meter.createCounter('closeout.resources.count_failures', {
    unit: '{failure}',
    description: 'Collections that could not read the open runs, and so did not refresh the gauges.',
  });
  let last = new Map<string, Series>();
  let counting: Promise<void> | undefined;

  async function count(): Promise<void> {
    // A series that has emptied reports 0. If it fell silent, its last value would keep an alert firing.
    const all = new Map([...last].map(([key, { attributes }]) => [key, { attributes, count: 0, oldestAt: Infinity }]));
    for await (const { backend, resource, resting, sinceAt } of read()) {
      const key = `${resource} ${resting} ${backend}`;
      const attributes = { 'closeout.backend': backend, 'closeout.resource': resource, 'closeout.resting': resting };
      const series = all.get(key) ?? { attributes, count: 0, oldestAt: Infinity };
      series.count++;
      series.oldestAt = Math.min(series.oldestAt, sinceAt);
      all.set(key, series);
    }
    last = all;
  }

  async function collect(result: BatchObservableResult): Promise<void> {
    // Collections that overlap share one read, so a slow store gets no pile of them.
    counting ??= count().finally(() => {
      counting = undefined;
    });
    try {
      await counting;
    } catch (error) {
      // "I could not look" is not a count of 0.
      failures.add(1);
      throw error;
    }
    for (const { attributes, count, oldestAt } of last.values()) {
      result.observe(open, count, attributes);
      result.observe(age, Math.max(0, Date.now() - oldestAt) / 1000, attributes);
    }
  }

  meter.addBatchObservableCallback(collect, [open, age]);
}
