import { isOf } from '../events/event.js';
import type { Plan } from '../events/request.js';
import type { Projection } from './projection.js';
import type { UsageRecord } from './record.js';

export interface UsageFacts {
  readonly released: boolean;
  readonly billedMicros: number | null;
  /** When each resource's first create was sent, and how long it lived once that is known. */
  readonly resources: Readonly<Record<string, { readonly since: string | null; readonly lifetimeMs: number | null }>>;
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
    resources: Object.fromEntries(inventory.map(({ resource }) => [resource, { since: null, lifetimeMs: null }])),
  }),

  apply(usage, event) {
    if (event.type === 'usage.released') usage.released = true;
    if (event.type === 'usage.reconciled') usage.billedMicros = event.data.billedMicros;
    const resource = isOf('resource', event) ? usage.resources[event.data.name] : undefined;
    if (resource === undefined) return;
    if (event.type === 'resource.createSent') resource.since ??= event.at;
    if (event.type === 'resource.skipped' || event.type === 'resource.ruledOut') resource.lifetimeMs = 0;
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
      // A resource that was written off has no known end, so it counts at its modelled maximum.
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
