import { runExitCode } from '../../projections/exit-code.js';
import type { NextStep, RunRecord, Verdict } from '../../projections/record.js';
import type { BareMoment } from '../moment.js';
import { firstFalse } from './gates.js';

// The manual's tables for the record, written out a second time.

function phasesOf({ task, artifacts, cleanup, usage, next }: RunRecord): RunRecord['phase'][] {
  const isGreen = task.outcome === 'success' && artifacts.status === 'complete' && cleanup.status === 'verified';
  if (usage.reservation.status === 'released') return [isGreen ? 'complete' : 'failed'];
  if (task.outcome !== null) {
    if (artifacts.status === 'pending' && !artifacts.held) return ['exporting'];
    return next.length > 0 ? ['cleanup-pending', 'needs-reconciliation'] : ['cleanup-pending'];
  }
  if (task.startedAt !== null) return ['running'];
  if (task.readiness.handshakeAt !== null) return ['ready'];
  return [Object.values(cleanup.resources).every(({ status }) => status === 'not-attempted') ? 'planned' : 'creating'];
}

function verdictOf({ task, artifacts, cleanup, phase }: RunRecord): Verdict {
  const workloads: Record<string, Verdict['workload']> = {
    success: 'none',
    timeout: 'timeout',
    integrity: 'integrity',
  };
  const workload = workloads[task.reason ?? task.outcome ?? ''] ?? (task.outcome === 'failure' ? 'other' : 'unknown');
  const evidence = artifacts.status === 'pending' ? 'unknown' : artifacts.status === 'complete' ? 'passed' : 'failed';
  if (cleanup.status !== 'unresolved')
    return { workload, evidence, recovery: cleanup.status === 'verified' ? 'complete' : 'incomplete' };
  return { workload, evidence, recovery: phase === 'needs-reconciliation' ? 'incomplete' : 'unknown' };
}

/** With 9 as the number of any signal. */
function exitCodeOf({ task, artifacts, cleanup, usage }: RunRecord): number {
  if (cleanup.status !== 'verified') return 125;
  if (task.outcome === 'success')
    return artifacts.status === 'complete' && usage.reservation.status === 'released' ? 0 : 125;
  if (task.reason === 'timeout') return 124;
  if (task.reason === 'exit-code' || task.reason === 'killed' || task.reason === 'integrity') {
    return task.signal !== null ? 137 : (task.exitCode ?? 0) % 256 || (task.outOfMemory ? 137 : 125);
  }
  return task.outcome === 'cancelled' ? 130 : 125;
}

function stepsOf({ record, state }: BareMoment): string[] {
  const steps = record.artifacts.held ? ['artifacts cleanup', 'artifacts abandon-artifacts'] : [];
  for (const [name, { resting, foreign }] of Object.entries(record.cleanup.resources)) {
    if (!resting) continue;
    steps.push(`${name} cleanup`);
    if (foreign) steps.push(`${name} write-off`);
    else if (state.position.of(name) === 'unconfirmed') steps.push(`${name} resolve-attempt`);
  }
  return steps;
}

function namesItsCommand({ do: action, command }: NextStep, { runId }: RunRecord): boolean {
  return command.startsWith(`closeout cleanup ${action === 'cleanup' ? '' : `--${action} `}${runId}`);
}

function wrongUsage({ record, state, log }: BareMoment): string | undefined {
  const { usage, cleanup } = record;
  const { inventory, request, lateChargeMicros } = state.plan;
  const missing = usage.billedMicros === null ? ['bill'] : [];
  let most = 0;
  let observed = 0;
  let unobserved = 0;
  for (const { resource, microsPerHour } of inventory) {
    const cost = (ms: number): number => Math.ceil((microsPerHour * ms) / 3_600_000);
    const { status, attempts = [], observations = [] } = cleanup.resources[resource] ?? {};
    const lifetimeMs = usage.resources[resource]?.lifetimeMs;
    const wasSeenGone = status === 'removed' || status === 'absent' || status === 'restored';
    const neverWas = status === 'not-created' || state.position.of(resource) === 'notAttempted';
    const livedMs = log ? Date.parse(observations.at(-1)?.at ?? '') - Date.parse(attempts[0]?.at ?? '') : 0;
    if (lifetimeMs !== (wasSeenGone ? livedMs : neverWas ? 0 : null))
      return `the ${resource} is ${status}, with a lifetime of ${lifetimeMs}`;
    most += cost(request.lifetimeMs);
    if (lifetimeMs !== null) observed += cost(lifetimeMs);
    else {
      unobserved += cost(request.lifetimeMs);
      missing.push(`${resource}.lifetime`);
    }
  }
  const unbilled = (usage.reservation.status === 'held' ? most : observed + unobserved) + lateChargeMicros;
  return firstFalse({
    'the modelled maximum is wrong':
      usage.modelledMaxMicros === most && usage.reservation.micros === most + lateChargeMicros,
    'the observed cost is wrong': usage.observedMicros === observed,
    'the committed amount is wrong': usage.committedMicros === (usage.billedMicros ?? unbilled),
    'the missing measurements are not named': String(usage.missing) === String(missing),
    'a figure with no bill is not provisional':
      usage.provisional === (usage.billedMicros === null) &&
      usage.provisional === (usage.lateCharges.status === 'held'),
  });
}

/** A resource's record against the ground truth, at a step of its own. */
function wrongResource({ record, before, truth, event, state }: BareMoment): string | undefined {
  if (event === undefined || !('name' in event.data)) return undefined;
  const { name } = event.data;
  const now = record.cleanup.resources[name];
  const was = before.cleanup.resources[name];
  const real = truth.resources[name];
  if (!now || !was || !real) return undefined;
  const { status } = now;
  const isShared = state.plan.inventory.some(({ resource, kind }) => resource === name && kind === 'shared');
  const isSend = event.type === 'resource.createSent' || event.type === 'resource.deleteSent';
  const seen = now.observations.length > was.observations.length ? now.observations.at(-1)?.saw : undefined;
  const isProved = !['present', 'unconfirmed', 'not-attempted', 'written-off'].includes(status);
  const problem = firstFalse({
    'though it was created': real.created === 0 || (status !== 'not-created' && status !== 'not-attempted'),
    'though it was never created': real.created > 0 || isShared || (now.id === null && status !== 'present'),
    'though our delete removed it': status !== 'absent' || !real.deleted,
    'which does not fit its kind': isShared ? status !== 'removed' && status !== 'absent' : status !== 'restored',
    'with no observation that it is absent': !isProved || (seen === 'absent' && now.lastSeen === 'absent'),
    'though a read showed it absent': seen !== 'absent' || isProved,
    'with an error that nothing resolved': !isProved || now.errors.every(({ resolvedBy }) => resolvedBy !== null),
    'and foreign, though it is ours': !now.foreign || isShared || real.changedOwner,
    'with an attempt too many or too few': now.attempts.length === was.attempts.length + Number(isSend),
  });
  return problem && `the ${name} is called ${status}, ${problem}`;
}

/** Records that have passed. The search meets each one many times. */
const consistent = new WeakSet<RunRecord>();

export function inconsistency(moment: BareMoment): string | undefined {
  const { record } = moment;
  if (consistent.has(record)) return wrongResource(moment);
  if (!phasesOf(record).includes(record.phase)) return `the phase ${record.phase} does not follow from the answers`;
  const problem =
    firstFalse({
      'the verdict does not follow from the answers':
        JSON.stringify(record.verdict) === JSON.stringify(verdictOf(record)),
      'the exit code does not follow from the answers':
        runExitCode(record, record.task.signal === null ? 0 : 9) === exitCodeOf(record),
      'the next steps are not those of the resting regions':
        String(record.next.map((step) => `${step.region} ${step.do}`)) === String(stepsOf(moment)),
      'a next step names the wrong command': record.next.every((step) => namesItsCommand(step, record)),
    }) ?? wrongUsage(moment);
  if (problem === undefined) consistent.add(record);
  return problem ?? wrongResource(moment);
}
