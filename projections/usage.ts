import { isOf } from '../events/event.js';
import type { Plan } from '../events/request.js';
import type { Projection } from './projection.js';
import type { UsageRecord } from './record.js';

export interface UsageFacts {
  readonly released: boolean;
  readonly billedMicros: number | null;
  readonly resources: Readonly<Record<string, Lifetime>>;
}

interface Lifetime {
  /** When the first create was sent. */
  readonly since: string | null;
  /** A create got no answer, so the resource may have come and gone without being seen. */
  readonly mayHaveExisted: boolean;
  readonly lifetimeMs: number | null;
}

/** Rounded up, in whole millionths. BigInt keeps a high rate for a long time exact. */
function costMicros(microsPerHour: number, lifetimeMs: number): number {
  return microsPerHour === 0 ? 0 : Number((BigInt(microsPerHour) * BigInt(lifetimeMs) + 3_599_999n) / 3_600_000n);
}

function modelledMaxMicros({ inventory, request }: Plan): number {
  return inventory.reduce((sum, { microsPerHour }) => sum + costMicros(microsPerHour, request.lifetimeMs), 0);
}

/** What an open run holds against the budget. */
export function reservationMicros(plan: Plan): number {
  return modelledMaxMicros(plan) + plan.lateChargeMicros;
}

export const usageProjection: Projection<UsageFacts> = {
  initial: ({ inventory }) => ({
    released: false,
    billedMicros: null,
    resources: Object.fromEntries(
      inventory.map(({ resource }) => [resource, { since: null, mayHaveExisted: false, lifetimeMs: null }]),
    ),
  }),

  apply(usage, event) {
    if (event.type === 'usage.released') usage.released = true;
    if (event.type === 'usage.reconciled') usage.billedMicros = event.data.billedMicros;
    const resource = isOf('resource', event) ? usage.resources[event.data.name] : undefined;
    if (resource === undefined) return;
    if (event.type === 'resource.createSent') resource.since ??= event.at;
    if (event.type === 'resource.createUnanswered') resource.mayHaveExisted = true;
    if (event.type === 'resource.skipped' || (event.type === 'resource.ruledOut' && !resource.mayHaveExisted)) {
      resource.lifetimeMs = 0;
    }
    if (event.type === 'resource.seenAbsent') {
      resource.lifetimeMs = Math.max(0, Date.parse(event.at) - Date.parse(resource.since ?? event.at));
    }
  },
};

export function usageRecord(plan: Plan, { released, billedMicros, resources }: UsageFacts): UsageRecord {
  const measured: Record<string, UsageRecord['resources']['host']> = {};
  const missing = billedMicros === null ? ['bill'] : [];
  let observedMicros = 0;
  let unmeasuredMicros = 0;
  for (const { resource, microsPerHour } of plan.inventory) {
    const lifetimeMs = resources[resource]?.lifetimeMs ?? null;
    const micros = costMicros(microsPerHour, lifetimeMs ?? plan.request.lifetimeMs);
    measured[resource] = { lifetimeMs, observedMicros: lifetimeMs === null ? null : micros };
    if (lifetimeMs !== null) observedMicros += micros;
    else {
      // One that was written off, or may have existed unseen, has no known lifetime. It counts at its modelled maximum.
      unmeasuredMicros += micros;
      missing.push(`${resource}.lifetime`);
    }
  }

  const reserved = reservationMicros(plan);
  const awaitingBill = observedMicros + unmeasuredMicros + plan.lateChargeMicros;
  return {
    status: billedMicros !== null ? 'reconciled' : released ? 'pending' : 'estimated',
    provisional: billedMicros === null,
    modelledMaxMicros: reserved - plan.lateChargeMicros,
    reservation: { status: released ? 'released' : 'held', micros: reserved },
    lateCharges: { status: billedMicros === null ? 'held' : 'released', micros: plan.lateChargeMicros },
    resources: measured as UsageRecord['resources'],
    observedMicros,
    billedMicros,
    committedMicros: billedMicros ?? (released ? awaitingBill : reserved),
    missing,
  };
}
