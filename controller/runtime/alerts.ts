import { setTimeout as delay } from 'node:timers/promises';
import type { NextStep, RunRecord } from '../../projections/record.js';
import type { Alert } from './options.js';

/** How long an alert waits for other runs that are failing in the same scope. */
const gatherMs = 60_000;
const quietMs = 300_000;

interface Group {
  readonly records: Map<string, RunRecord>;
  /** Runs that are still being driven and have had a failure here. */
  readonly failing: Set<string>;
  quietUntil: number;
  timer?: NodeJS.Timeout | undefined;
}

/** The scope that a step concerns. Held artifacts count for the host's. */
export function scopeOfStep({ cleanup: { resources } }: RunRecord, { region }: NextStep): string {
  return (resources[region] ?? resources.host).scope;
}

/** The scopes in which a run rests. */
export function restingScopes(record: RunRecord): string[] {
  return [...new Set(record.next.map((step) => scopeOfStep(record, step)))];
}

/** Turns runs that come to rest into one alert for each scope. */
export class Alerts {
  readonly #groups = new Map<string, Group>();
  readonly #sending = new Set<Promise<void>>();
  readonly #send: (alert: Alert) => Promise<void>;

  constructor(send: (alert: Alert) => Promise<void>) {
    this.#send = send;
  }

  #group(scope: string): Group {
    const group = this.#groups.get(scope) ?? { records: new Map(), failing: new Set(), quietUntil: 0 };
    this.#groups.set(scope, group);
    return group;
  }

  failing(scope: string, runId: string): void {
    this.#group(scope).failing.add(runId);
  }

  /** A run's driver has stopped. `rested` is its record if it newly needs reconciliation. */
  stopped(runId: string, closed: boolean, rested: RunRecord | undefined): void {
    if (rested) for (const scope of restingScopes(rested)) this.#group(scope).records.set(runId, rested);
    for (const [scope, group] of this.#groups) {
      group.failing.delete(runId);
      if (closed) group.records.delete(runId);
      if (group.records.size === 0) continue;
      const quietForMs = group.quietUntil - performance.now();
      if (quietForMs <= 0 && group.failing.size === 0) this.#flush(scope, group);
      else group.timer ??= setTimeout(() => this.#flush(scope, group), Math.max(quietForMs, gatherMs)).unref();
    }
  }

  /** Sends what was held back, and gives the hook a few seconds to finish. */
  async flushAll(): Promise<void> {
    for (const [scope, group] of this.#groups) this.#flush(scope, group);
    if (this.#sending.size > 0)
      await Promise.race([Promise.all(this.#sending), delay(5000, undefined, { ref: false })]);
  }

  #flush(scope: string, group: Group): void {
    clearTimeout(group.timer);
    group.timer = undefined;
    const records = [...group.records.values()];
    if (records.length === 0) return;
    group.records.clear();
    group.quietUntil = performance.now() + quietMs;
    const sending = this.#send({ scope, records }).finally(() => this.#sending.delete(sending));
    this.#sending.add(sending);
  }
}
