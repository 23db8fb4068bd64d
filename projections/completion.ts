import { freeze } from 'immer';
import type { TimedEvent } from '../events/event.js';
import { planAfter } from '../events/placement.js';
import { hostAndDependencies, type Plan } from '../events/request.js';
import { artifactsProjection } from './artifacts.js';
import { type CleanupFacts, cleanupProjection } from './cleanup.js';
import { nextSteps } from './next-steps.js';
import { folded, type Projection, planOf } from './projection.js';
import type { ArtifactsRecord, CleanupRecord, RunRecord, UsageRecord, Verdict } from './record.js';
import { type TaskFacts, taskProjection } from './task.js';
import { type UsageFacts, usageProjection, usageRecord } from './usage.js';

/** The values of the four projections. None reads another's, so the proof carries each on by itself. */
export interface Facts {
  readonly task: TaskFacts;
  readonly artifacts: ArtifactsRecord;
  readonly cleanup: CleanupFacts;
  readonly usage: UsageFacts;
}

export const factsProjection: Projection<Facts> = {
  initial: (plan) => ({
    task: taskProjection.initial(plan),
    artifacts: artifactsProjection.initial(plan),
    cleanup: cleanupProjection.initial(plan),
    usage: usageProjection.initial(plan),
  }),
  apply(facts, event, plan) {
    const placed = planAfter(plan, event);
    // A fold that began before the run was placed has the producer's inventory.
    if (placed !== plan) Object.assign(facts, factsProjection.initial(placed));
    taskProjection.apply(facts.task, event, plan);
    artifactsProjection.apply(facts.artifacts, event, plan);
    cleanupProjection.apply(facts.cleanup, event, plan);
    usageProjection.apply(facts.usage, event, plan);
  },
};

function cleanupRecord(cleanup: CleanupFacts): CleanupRecord {
  const resources: Record<string, CleanupRecord['resources']['host']> = {};
  let status: CleanupRecord['status'] = 'verified';
  for (const [name, { record, closed }] of Object.entries(cleanup)) {
    resources[name] = record;
    if (!closed) status = 'unresolved';
    else if (record.status === 'written-off' && status === 'verified') status = 'written-off';
  }
  return { status, resources: resources as CleanupRecord['resources'] };
}

function phaseOf(
  plan: Plan,
  { task: { record: task }, artifacts, cleanup, usage }: Facts,
  verified: boolean,
): RunRecord['phase'] {
  if (usage.released)
    return task.outcome === 'success' && artifacts.status === 'complete' && verified ? 'complete' : 'failed';
  const resources = Object.entries(cleanup);
  if (task.outcome === null) {
    if (task.startedAt !== null) return 'running';
    if (task.readiness.handshakeAt !== null) return 'ready';
    return resources.some(([, { record }]) => record.status !== 'not-attempted') ? 'creating' : 'planned';
  }
  if (artifacts.status === 'pending' && !artifacts.held) return 'exporting';

  const kept = artifacts.held ? hostAndDependencies(plan.inventory) : undefined;
  const open = resources.filter(([, { closed }]) => !closed);
  const atRest =
    open.length > 0 &&
    open.every(([name, { record }]) => record.resting || record.waitingFor.length > 0 || kept?.has(name));
  return atRest ? 'needs-reconciliation' : 'cleanup-pending';
}

function verdictOf(
  { task: { record: task }, artifacts }: Facts,
  cleanup: CleanupRecord,
  phase: RunRecord['phase'],
): Verdict {
  const failure = task.reason === 'timeout' || task.reason === 'integrity' ? task.reason : 'other';
  const stuck = cleanup.status === 'written-off' || phase === 'needs-reconciliation';
  return {
    workload: task.outcome === 'success' ? 'none' : task.outcome === 'failure' ? failure : 'unknown',
    evidence: ({ pending: 'unknown', complete: 'passed', missing: 'failed' } as const)[artifacts.status],
    recovery: cleanup.status === 'verified' ? 'complete' : stuck ? 'incomplete' : 'unknown',
  };
}

/** The proof meets the same usage many times, and so passes in its record. */
export function assembleRecord(
  plan: Plan,
  facts: Facts,
  requestedAt: string,
  updatedAt: string,
  usage: UsageRecord = usageRecord(plan, facts.usage),
): RunRecord {
  const { request } = plan;
  const cleanup = cleanupRecord(facts.cleanup);
  const phase = phaseOf(plan, facts, cleanup.status === 'verified');
  return {
    runId: plan.labels.run,
    attempt: plan.attempt,
    retryOf: plan.retryOf,
    controllerVersion: plan.controllerVersion,
    backend: request.backend,
    command: request.phases,
    machine: plan.machine ?? null,
    source: request.source,
    tags: request.tags,
    requestedAt,
    updatedAt,
    expiresAt: new Date(plan.expiresAt).toISOString(),
    deadlineMs: request.deadlineMs,
    phase,
    task: facts.task.record,
    artifacts: facts.artifacts,
    cleanup,
    usage,
    verdict: verdictOf(facts, cleanup, phase),
    next: nextSteps(plan, facts.cleanup, facts.artifacts.held, updatedAt),
  };
}

/** The record of a run, from all of its events or from any prefix of them. */
export function recordOf(events: readonly TimedEvent[]): RunRecord {
  const plan = planOf(events);
  return freeze(
    assembleRecord(plan, folded(factsProjection, events, plan), events[0]?.at ?? '', events.at(-1)?.at ?? ''),
    true,
  );
}
