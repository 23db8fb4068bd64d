import { triesSpent } from '../../machines/due.js';
import { causeWords, presentCause, taskCause } from '../../projections/cause.js';
import { isOpenResource, isPlatformFailure } from '../../projections/queries.js';
import type { ArtifactItem, RecordedError, ResourceRecord, RunRecord } from '../../projections/record.js';
import { lateReportNote } from '../../views/late-report.js';
import { counted, duration, money, shortened, size, some, time } from './words.js';

function sentences(parts: readonly (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join('; ');
}

/** The latest kind of failure that nothing has resolved, such as "5 deletes failed (503)". */
function failures(errors: readonly RecordedError[]): string | undefined {
  const last = presentCause('', errors);
  if (last === undefined) return undefined;
  const noun = last.call === 'delete' || last.call === 'create' ? last.call : `${last.call} call`;
  const times = errors.filter(({ call, resolvedBy }) => call === last.call && resolvedBy === null).length;
  return `${counted(times, noun)} failed (${last.times < times ? 'the last: ' : ''}${shortened(last.message)})`;
}

function lastSight(resource: ResourceRecord): string | undefined {
  const last = resource.observations.at(-1);
  if (last === undefined) return undefined;
  const at = time(last.at);
  if (resource.foreign) return `had another owner at ${at}`;
  if (resource.errors.some((error) => error.at === last.at) && last.saw === 'unknown')
    return `could not be read at ${at}`;
  if (resource.status === 'restored') return `read back at ${at}`;
  if (last.saw === 'present') return `still present at ${at}`;
  return isOpenResource(resource) || last.saw === 'unknown'
    ? `not found at ${at}, which proves nothing yet`
    : `seen absent at ${at}`;
}

/** What a resource waits for before it is deleted, if it does. Nothing deletes it by itself once the run is at rest. */
export function waitDetail({ waitingFor }: ResourceRecord, { phase, expiresAt }: RunRecord): string | undefined {
  if (waitingFor.length === 0) return undefined;
  const then = phase === 'needs-reconciliation' ? ', when a cleanup can delete it' : '';
  return `waits for ${waitingFor.join(', ')} until ${time(expiresAt)}${then}`;
}

export function resourceDetail(resource: ResourceRecord, record: RunRecord): string {
  const { errors, detail, status } = resource;
  if (status === 'written-off') return sentences([shortened(detail ?? ''), lastSight(resource)]);
  if (status === 'not-created') return sentences([shortened(errors.at(-1)?.message ?? ''), lastSight(resource)]);
  const failed = failures(errors);
  const overcome = failed === undefined && errors.length > 0 && `after ${counted(errors.length, 'failed call')}`;
  // If a create got no answer, that is shown as the reason why the resource is open, whatever has failed since.
  const doubt =
    resource.id === null &&
    errors.find(({ call, kind }) => (call === 'create' || call === 'change') && kind === 'unknown');
  const cause =
    doubt &&
    isOpenResource(resource) &&
    doubt.call !== errors.at(-1)?.call &&
    `its ${doubt.call} is in doubt (${shortened(doubt.message)})`;
  const unseen = status === 'absent-after-expiry' && 'it may have existed unseen';
  const wait = waitDetail(resource, record);
  return sentences([wait, cause, lastSight(resource), failed ?? shortened(detail ?? ''), overcome, unseen]);
}

/** What a parked session has done, and how long it can go on. */
export function sessionDetail({ task, cleanup, deadlineMs, requestedAt }: RunRecord): string {
  const deadline = new Date(Date.parse(task.startedAt ?? requestedAt) + deadlineMs);
  const isPast = deadline.getTime() <= Date.now();
  const commands = cleanup.resources.host ? `${counted(task.commands, 'command')}, ` : '';
  return `${commands}deadline ${isPast ? 'passed ' : ''}at ${time(deadline.toISOString())}`;
}

/** Why the platform failed a task. The record's own detail often says only that closeout gave up. */
export function platformCause(record: RunRecord): string {
  const cause = taskCause(record);
  const detail = (record.task.detail ?? '').replace(`: ${triesSpent}`, '');
  if (cause === undefined) return shortened(detail, 600);
  const call = shortened(`${cause.region === 'task' ? '' : `${cause.region} `}${causeWords(cause)}`, 600);
  const isTold = /^a call to prepare|could not be had$|^the task never started/.test(detail);
  return isTold ? call : sentences([shortened(detail, 600), !detail.includes(cause.message) && call]);
}

function ending(record: RunRecord): string {
  const { task, deadlineMs } = record;
  const isPlain = task.failedPhase === null || (task.failedPhase === 'task' && task.phases.at(-1)?.name === 'task');
  const where = isPlain ? '' : `, in phase ${task.failedPhase}`;
  const took = task.durationMs === null ? '' : ` in ${duration(task.durationMs)}`;
  if (task.outcome === null) return task.startedAt === null ? '' : `started at ${time(task.startedAt)}`;
  if (task.reason === 'timeout') return `timed out after ${duration(deadlineMs)}${where}`;
  if (task.reason === 'killed' && task.outOfMemory && task.signal === null)
    return `one of its processes was killed: out of memory. The task itself exited ${task.exitCode ?? 0}${where}`;
  if (task.reason === 'killed') return `killed${task.outOfMemory ? ': out of memory' : ` by ${task.signal}`}${where}`;
  if (task.threw && task.reason === 'exit-code') return `its function threw: ${shortened(task.detail ?? '', 600)}`;
  if (isPlatformFailure(record)) return `${task.reason}: ${platformCause(record)}`;
  const ended = task.reason === null || task.reason === 'exit-code';
  const what = ended ? task.exitCode !== null && `exit ${task.exitCode}${took}${where}` : task.reason;
  return [what, shortened(task.detail ?? '', 600)].filter(Boolean).join(': ');
}

export function taskDetail(record: RunRecord): string {
  const { task } = record;
  return sentences([
    task.parked ? sessionDetail(record) : ending(record),
    task.result !== null && `result ${shortened(JSON.stringify(task.result), 120)}`,
    task.threw && task.reason !== 'exit-code' && 'its function had thrown',
    lateReportNote(task),
  ]);
}

export function itemDetail({ status, reason, detail, bytes, required, link, unchanged }: ArtifactItem): string {
  const facts =
    status === 'collected'
      ? [link === null ? size(bytes ?? 0) : `a link to ${shortened(link, 120)}`, unchanged && 'unchanged', detail]
      : [reason ?? status, detail && shortened(detail), !required && 'optional'];
  return facts.filter(Boolean).join(', ');
}

export function checkpointDetail(checkpoint: ArtifactItem, runId: string): string {
  const advice = checkpoint.reason === 'too-large' && 'raise --max-checkpoint-bytes';
  if (checkpoint.status === 'pending') return '';
  return sentences([
    itemDetail(checkpoint),
    checkpoint.status === 'collected' ? `start from it with --from ${runId}` : advice,
  ]);
}

export function artifactsDetail({ artifacts }: RunRecord): string {
  const named = (item: ArtifactItem): string => `${shortened(item.path, 120)} (${itemDetail(item)})`;
  const collected = artifacts.items.filter(({ status }) => status === 'collected');
  const unsaved = artifacts.items.filter(({ status }) => status !== 'collected');
  const total = collected.reduce((sum, { bytes }) => sum + (bytes ?? 0), 0);
  const unchanged = collected.filter((item) => item.unchanged).length;
  const totals = `${size(total)}${unchanged > 0 ? `, ${unchanged} unchanged` : ''}`;
  return sentences([
    artifacts.items.length === 0 && artifacts.status === 'complete' && 'none asked for',
    artifacts.held && 'the host is held for them',
    artifacts.abandoned && 'abandoned',
    artifacts.status !== 'complete' && failures(artifacts.errors),
    some(unsaved.toSorted((a, b) => Number(b.required) - Number(a.required)).map(named)),
    collected.length > 3 ? `${collected.length} files (${totals})` : some(collected.map(named)),
  ]);
}

export function usageDetail({ usage }: RunRecord): string {
  const { reservation, billedMicros, observedMicros, modelledMaxMicros } = usage;
  if (billedMicros !== null) return `billed ${money(billedMicros)}`;
  if (reservation.status === 'held')
    return `reservation ${reservation.micros ? `of ${money(reservation.micros)} ` : ''}held`;
  if (modelledMaxMicros === 0) return 'reservation released';
  const unmeasured = Object.entries(usage.resources).flatMap(([name, { lifetimeMs }]) =>
    lifetimeMs === null ? name : [],
  );
  return sentences([
    `${money(observedMicros)} observed`,
    unmeasured.length > 0 &&
      `no lifetime for ${some(unmeasured)}, so the run counts for ${money(usage.committedMicros)}`,
    'reservation released',
  ]);
}
