import bytes from 'bytes';
import prettyMs from 'pretty-ms';
import { type Cause, causeWords, presentCause } from '../../projections/cause.js';
import { isOpenResource } from '../../projections/queries.js';
import type { ArtifactItem, ResourceRecord, RunRecord } from '../../projections/record.js';
import { lateReportNote } from '../late-report.js';
import type { Tone } from './labels.js';
import type { ReportedRun } from './reported-run.js';

/** A status in words. The words come from closed sets, and never from a user. */
export interface Status {
  readonly tone: Tone;
  readonly text: string;
}

/** One of a record's four answers. `detail` holds no users' text either. */
export interface Answer extends Status {
  readonly title: string;
  readonly detail: string;
}

/** What is known of a run beside its record. */
type Known = Partial<Pick<ReportedRun, 'isStuck' | 'isQueued' | 'isPruned'>>;

export const words = (name: string): string => name.replaceAll('-', ' ');
export const count = (n: number, noun: string): string => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;
export const duration = (ms: number): string => prettyMs(ms, { unitCount: 2 });
export const size = (n: number): string => bytes(n, { unitSeparator: ' ', decimalPlaces: 1 }) ?? '';
export const moment = (at: string): string => `${at.replace('T', ' ').replace(/\.\d+Z$/, '')} UTC`;
export const shortened = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most).replace(/\p{Cs}$/u, '')}…` : text;
const money = new Intl.NumberFormat('en', { minimumFractionDigits: 2, maximumFractionDigits: 6 });
const amount = (micros: number): string => money.format(micros / 1e6);

export function runStatus({ phase, cleanup, task }: RunRecord, { isStuck, isQueued }: Known = {}): Status {
  if (cleanup.status === 'written-off') return { tone: 'warn', text: 'written off' };
  if (isStuck && phase !== 'needs-reconciliation') return { tone: 'warn', text: 'stuck' };
  if (isQueued) return { tone: 'open', text: 'queued' };
  if (task.parked) return { tone: 'open', text: cleanup.resources.host ? 'open session' : 'in use' };
  if (phase === 'failed' && task.outcome === 'cancelled') return { tone: 'warn', text: 'cancelled' };
  const tones: Partial<Record<typeof phase, Tone>> = {
    complete: 'good',
    failed: 'bad',
    'needs-reconciliation': 'warn',
  };
  return { tone: tones[phase] ?? 'open', text: words(phase) };
}

export function resourceStatus(resource: ResourceRecord): Status {
  const { status, resting, detail } = resource;
  // Until it is skipped, with a reason, `not-attempted` only means "not yet".
  const open = isOpenResource(resource) || (status === 'not-attempted' && detail === null);
  return { tone: resting || status === 'written-off' ? 'warn' : open ? 'open' : 'good', text: words(status) };
}

export function itemStatus({ status, reason, required }: ArtifactItem, isPruned = false): Status {
  if (status === 'collected' && isPruned) return { tone: 'open', text: 'not kept' };
  if (status !== 'missing') return { tone: status === 'collected' ? 'good' : 'open', text: status };
  return { tone: required ? 'bad' : 'open', text: `${words(reason ?? status)}${required ? '' : ' (optional)'}` };
}

function taskAnswer({ task, deadlineMs }: RunRecord, { isStuck }: Known): Answer {
  const { outcome, reason, exitCode, signal, outOfMemory, durationMs, startedAt, threw } = task;
  const title = 'Task';
  if (outcome === null) {
    const deadline = `deadline ${duration(deadlineMs)}`;
    if (startedAt === null) return { title, tone: 'open', text: 'not started', detail: deadline };
    const detail = `started at ${moment(startedAt)}; ${deadline}`;
    if (isStuck && !task.parked) return { title, tone: 'warn', text: 'unknown', detail };
    return { title, tone: 'open', text: task.parked ? 'open' : 'running', detail };
  }
  const tone = ({ success: 'good', failure: 'bad', cancelled: 'warn', unresolved: 'warn' } as const)[outcome];
  const exit = threw ? 'its function threw' : exitCode === null ? null : `exit ${exitCode}`;
  const late = lateReportNote(task);
  const cause = outOfMemory ? 'out of memory' : reason === null || reason === 'exit-code' ? exit : words(reason);
  const parts = [
    cause ?? (startedAt ? 'it had started' : 'it had not started'),
    reason === 'killed' && /^SIG[A-Z\d]+$/.test(signal ?? '') ? ` (${signal})` : '',
    durationMs === null ? '' : ` after ${duration(durationMs)}`,
    threw && cause !== exit ? '; its function had thrown' : '',
    late === null ? '' : `; ${late}`,
  ];
  return { title, tone, text: outcome, detail: parts.join('') };
}

function artifactsAnswer({ artifacts: { status, held, items, checkpoint } }: RunRecord, { isPruned }: Known): Answer {
  const saved = items.filter((item) => item.status === 'collected');
  const total = size(saved.reduce((sum, item) => sum + (item.bytes ?? 0), 0));
  const some = saved.length < items.length ? `${saved.length.toLocaleString('en')} of ` : '';
  const found = `${some}${count(items.length, 'file')} saved${saved.length > 0 ? `, ${total}` : ''}`;
  const gone = 'the files are no longer in the store';
  if (isPruned && status === 'complete') return { title: 'Artifacts', tone: 'open', text: 'not kept', detail: gone };
  const parts = [
    isPruned ? gone : items.length > 0 && found,
    !isPruned && checkpoint && `the checkpoint is ${checkpoint.status === 'collected' ? 'saved' : checkpoint.status}`,
    held && 'the host is kept',
  ];
  return {
    title: 'Artifacts',
    tone: held ? 'warn' : ({ complete: 'good', missing: 'bad', pending: 'open' } as const)[status],
    text: status,
    detail: parts.filter(Boolean).join('; ') || 'no files to save',
  };
}

function cleanupAnswer({ cleanup: { status, resources }, next }: RunRecord, { isStuck }: Known): Answer {
  const all = Object.values(resources);
  const having = (...statuses: ResourceRecord['status'][]): number =>
    all.filter((resource) => statuses.includes(resource.status)).length;
  const of = (n: number): string => `${n} of ${count(all.length, 'resource')}`;
  const answer = { title: 'Cleanup', text: words(status) };
  if (status === 'verified') return { ...answer, tone: 'good', detail: `${of(all.length)} settled` };
  if (status === 'written-off') return { ...answer, tone: 'warn', detail: `no proof for ${of(having('written-off'))}` };
  const detail = `${of(having('present', 'unconfirmed'))} still open`;
  return { ...answer, tone: isStuck || next.length > 0 ? 'warn' : 'open', detail };
}

function usageAnswer({ usage }: RunRecord): Answer {
  const unmeasured = Object.values(usage.resources).filter(({ lifetimeMs }) => lifetimeMs === null).length;
  const counted = `; no lifetime for ${count(unmeasured, 'resource')}, so the run counts for ${amount(usage.committedMicros)}`;
  const details = {
    estimated: `${amount(usage.reservation.micros)} reserved, and still held`,
    pending: `${amount(usage.observedMicros)} observed; no bill yet${unmeasured > 0 ? counted : ''}`,
    reconciled: `${amount(usage.billedMicros ?? 0)} billed, ${amount(usage.observedMicros)} observed`,
  };
  return {
    title: 'Usage',
    tone: usage.provisional ? 'open' : 'good',
    text: usage.status,
    detail: details[usage.status],
  };
}

export function answersOf(record: RunRecord, known: Known = {}): Answer[] {
  return [taskAnswer, artifactsAnswer, cleanupAnswer, usageAnswer].map((answer) => answer(record, known));
}

/** What the last read of a resource showed, and when. */
export function lastRead({ observations, foreign }: ResourceRecord): string {
  const last = observations.at(-1);
  if (last === undefined) return 'never read';
  const saw = {
    present: foreign ? 'seen under another owner' : 'seen present',
    absent: 'seen absent',
    unknown: 'proved nothing',
  };
  return `${saw[last.saw]} at ${moment(last.at)}`;
}

/** What a resource's status leaves unsaid: that it waits, or that it may have existed. It holds no users' text. */
export function resourceNote({ status, waitingFor }: ResourceRecord, { phase, expiresAt }: RunRecord): string | null {
  if (status === 'absent-after-expiry') return 'it may have existed unseen';
  if (waitingFor.length === 0) return null;
  const then = phase === 'needs-reconciliation' ? ', when a cleanup can delete it' : '';
  return `waits for ${waitingFor.join(', ')} until ${moment(expiresAt)}${then}`;
}

/** The error that holds a resource up now. One from before its last create or delete was sent has passed. */
export function resourceCause(name: string, { errors, attempts, foreign }: ResourceRecord): Cause | undefined {
  const cause = presentCause(name, errors);
  return foreign || (cause && cause.at < (attempts.at(-1)?.at ?? '')) ? undefined : cause;
}

/** Why a resource rests or was skipped. Its error says more than that the tries ran out. It may hold users' text. */
export function resourceDetail(name: string, resource: ResourceRecord): string | null {
  const cause = resource.status === 'written-off' ? undefined : resourceCause(name, resource);
  return cause === undefined ? resource.detail : causeWords(cause);
}
