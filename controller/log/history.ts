import { CloseoutError } from '../../events/errors.js';
import type { RunEvent } from '../../events/event.js';
import { anyWorker } from '../../events/placement.js';
import { retryIdOf } from '../../events/request.js';
import type { Activity, Schedule } from '../../machines/activity.js';
import { activityOf, scheduleOf } from '../../machines/activity.js';
import { restore } from '../../machines/restore.js';
import { recordOf } from '../../projections/completion.js';
import type { RunRecord } from '../../projections/record.js';
import { decodeAlone, type LogEvent, readChecked } from '../../stores/codec.js';
import type { Head, HeadQuery, Store } from '../../stores/store.js';
import { sleep } from '../../util/clock.js';
import type { Runtime } from '../runtime/runtime.js';
import { type Filter, filterOf, fits } from './filter.js';
import { restedLog } from './rested.js';

export const pollMs = 200;

/** Which runs to list. */
export interface ListOptions {
  /** Only runs whose cleanup is unresolved. */
  readonly open?: boolean;
  /** Only open runs that no driver has and no worker is due for: they need reconciliation, or were abandoned. */
  readonly stuck?: boolean;
  /** Only runs that have all of these tags. */
  readonly tags?: Readonly<Record<string, string>>;
  /**
   * Only runs whose task failed or is unresolved, or that closed with a required file missing or by a write-off. A
   * cancelled run has not failed.
   */
  readonly failed?: boolean;
  /** Only runs that were requested in the last so many milliseconds. */
  readonly sinceMs?: number;
  /** No limit by default. */
  readonly limit?: number;
  /** Gets each run that cannot be read, which is then left out. By default it goes to the controller's `onError`. */
  readonly onDamaged?: (runId: string, error: CloseoutError) => void;
}

export async function* allHeads(store: Store, of: HeadQuery['of'], filter?: Filter): AsyncIterable<Head> {
  const query = { of, limit: 200, ...filter };
  let page = await store.heads(query);
  for (; page.length === query.limit; page = await store.heads({ ...query, after: page.at(-1)?.stream })) yield* page;
  yield* page;
}

function noSuchRun(id: string): CloseoutError {
  return new CloseoutError('not-found', `There is no run ${JSON.stringify(id)}. See "closeout list".`);
}

export async function findRun(store: Store, runId: string): Promise<Head> {
  const head = typeof runId !== 'string' || runId.startsWith('$') ? null : await store.head(runId);
  if (head === null) throw noSuchRun(runId);
  return head;
}

/** The id that is this text, or else the only one that starts with it. */
export async function completeId(store: Store, prefix: string): Promise<string> {
  if (prefix === '' || prefix.startsWith('$')) throw noSuchRun(prefix);
  if (await store.head(prefix)) return prefix;
  const ids = (await store.heads({ of: 'runs', prefix, limit: 3 })).map(({ stream }) => stream);
  // A retry's id starts with its first attempt's, which would otherwise have no unique prefix.
  const [first, second] = ids.filter((id) => !ids.some((other) => id === retryIdOf(other)));
  if (first === undefined) throw noSuchRun(prefix);
  if (second === undefined) return first;
  throw new CloseoutError('not-found', `${JSON.stringify(prefix)} fits several runs, such as ${first} and ${second}.`);
}

export async function readRecord(store: Store, head: Head): Promise<RunRecord> {
  return recordOf(await readChecked(store, head));
}

export function isDriven({ drivers, leases }: Runtime, head: Head): boolean {
  return drivers.has(head.stream) || leases.isHeldElsewhere(head);
}

/** Who has an open run. */
export async function activityIn(runtime: Runtime, head: Head): Promise<Activity> {
  const now = runtime.clock.now();
  let schedule: Partial<Schedule> | null | undefined = head.summary;
  // A summary of format 1 does not say, and neither does a store that keeps only that format's fields.
  if (schedule?.queuedUntil === undefined && head.lease === null && !head.summary?.resting) {
    const events = await readChecked(runtime.store, head).catch((error: unknown) =>
      isDamage(error) ? undefined : Promise.reject(error),
    );
    schedule = events && scheduleOf(restore(events), now, false);
  }
  const parkedUntil = head.cancelRequested ? undefined : schedule?.parkedUntil;
  // A driver whose last commit has landed unanswered is still there, though it has left the run.
  const hasLeft = head.lease === null && runtime.drivers.get(head.stream)?.isLeaving;
  const hasDriver = isDriven(runtime, head) && !hasLeft;
  return activityOf({ queuedUntil: schedule?.queuedUntil ?? null, parkedUntil }, hasDriver, now);
}

export function isDamage(error: unknown): error is CloseoutError {
  return error instanceof CloseoutError && (error.code === 'damaged' || error.code === 'store-too-new');
}

/** A run's record, or undefined if its log cannot be read. */
export function readIntact(
  store: Store,
  head: Head,
  onDamaged?: ListOptions['onDamaged'],
): Promise<RunRecord | undefined> {
  return readRecord(store, head).catch((error: unknown) => {
    if (!isDamage(error)) throw error;
    onDamaged?.(head.stream, error);
    return undefined;
  });
}

/** As `readIntact`, for the sweep, which every cleanup repeats. A log that this process has kept is not read again. */
export async function recordForSweep(store: Store, head: Head): Promise<RunRecord | undefined> {
  return restedLog(store, head)?.record ?? readIntact(store, head);
}

export async function* records(runtime: Runtime, options: ListOptions): AsyncIterable<RunRecord> {
  const { open, stuck, limit = Infinity, onDamaged = (_runId, error) => runtime.onError(error) } = options;
  const filter = filterOf(options, runtime.clock.now());
  let listed = 0;
  for await (const head of allHeads(runtime.store, open || stuck ? 'open' : 'runs', filter)) {
    if (listed >= limit) return;
    if (stuck && (await activityIn(runtime, head)) !== 'stuck') continue;
    const record = await readIntact(runtime.store, head, (runId, error) =>
      runtime.guarded(() => onDamaged(runId, error)),
    );
    if (record === undefined || !fits(record, filter)) continue;
    listed++;
    yield record;
  }
}

/** A run's events after `afterSeq`, old and new, until it is closed or at rest. */
export async function* follow(
  runtime: Runtime,
  runId: string,
  afterSeq: number,
  signal?: AbortSignal,
): AsyncIterable<RunEvent> {
  const { store, clock } = runtime;
  let head = await findRun(store, runId);
  let seq = afterSeq;
  while (!signal?.aborted) {
    for (const entry of head.seq > seq ? await store.read(head.stream, seq) : []) {
      seq = entry.seq;
      yield (await decodeAlone(store, head.stream, entry)) as RunEvent;
    }
    if (!head.summary?.open || head.summary.resting || runtime.closing) return;
    await sleep(clock, pollMs, signal);
    head = await findRun(store, head.stream);
  }
}

export async function readLog(
  store: Store,
  cursor: string | null,
  limit: number,
): Promise<{ readonly events: LogEvent[]; readonly cursor: string | null }> {
  const page = await store.scan(cursor, limit);
  const events: LogEvent[] = [];
  for (const entry of page.entries) events.push(await decodeAlone(store, entry.stream, entry));
  return { events, cursor: page.cursor };
}

/** A scope that none of this many newest runs used is no longer swept. */
const recentRuns = 100;

/**
 * The scopes in which a backend's open and recent runs have their hosts. A quick look reads only runs that can move.
 * With `machine`, the sockets of queued runs that began on any other are left out.
 */
export async function usedScopes(
  store: Store,
  backend: string,
  quick: boolean,
  now: number,
  machine?: string,
): Promise<string[]> {
  const heads: Head[] = quick ? [] : [...(await store.heads({ of: 'runs', limit: recentRuns }))];
  for await (const head of allHeads(store, 'open')) {
    const isUnbegun = head.seq === 1 && now < (head.summary?.queuedUntil ?? 0);
    const canMove = !head.summary?.resting && now >= (head.summary?.parkedUntil ?? 0);
    if (!isUnbegun && (canMove || !quick)) heads.push(head);
  }
  const scopes = new Set<string>();
  for (const head of heads.filter(({ summary }) => summary?.backend === backend)) {
    const record = await recordForSweep(store, head);
    const scope = record?.cleanup.resources.host?.scope;
    if (record === undefined || scope === undefined) continue;
    if (!(machine && record.machine && record.machine !== machine && scope.startsWith('unix:'))) scopes.add(scope);
  }
  scopes.delete(anyWorker);
  return [...scopes];
}
