import { changed, type FakeProviderState } from '../../fake-backend/provider-state.js';
import { answer } from '../../fake-backend/world.js';
import type { ResourceContext } from '../../machines/resource/context.js';
import { resourceContext } from '../../machines/state.js';
import type { SessionTruth } from '../truth.js';
import { isSkipped } from './canonical.js';
import type { Memo } from './memo.js';
import type { Move } from './move.js';
import { altered, providerOf, type System, withContext, withEntry, withProvider } from './system.js';
import { closer, now, past } from './time.js';

const timers = {
  notBeforeAt: 'retry-after',
  visibleAt: 'read lag',
  landsByAt: 'create window',
  searchAgainAt: 'pause between searches',
  resendAt: 'pause between deletes',
  patienceEndsAt: 'time for a delete to show',
} as const;

const isVisible = ({ created }: FakeProviderState): boolean => created.every(({ visibleAt }) => visibleAt <= now);

/** The proof's assumption: when a create's window ends, the create has landed and is visible, or never will be. */
export function noCreateCanAppear(provider: FakeProviderState): boolean {
  return isVisible(provider) && provider.late.every(({ call }) => call.call !== 'create' && call.call !== 'change');
}

type Happening = Pick<Move, 'region' | 'note'> & { readonly next: FakeProviderState };

function happeningsAt(memo: Memo, provider: FakeProviderState): Happening[] {
  const part = provider.resource;
  const happenings: Happening[] = [];
  const add = (what: string, next: FakeProviderState, region = part): void => {
    happenings.push({ region, note: { kind: 'world', what }, next: memo.one(next) });
  };
  for (const late of provider.late) {
    const without = { ...provider, late: provider.late.filter((other) => other !== late) };
    const { call } = late.call;
    const region = call === 'execute' || call === 'stop' ? 'task' : part;
    add(`the late ${part}.${call} lands`, answer(without, late.call, undefined, now).provider, region);
    add(`the late ${part}.${call} is lost for good`, without, region);
  }
  for (const target of provider.created) {
    if (target.visibleAt > now) add(`the ${part} becomes visible`, changed(provider, target, { visibleAt: past }));
    if ((target.unlistedUntil ?? 0) > now)
      add(`listings show the ${part} again`, changed(provider, target, { unlistedUntil: past }));
    if (target.goneAt !== null) add(`the slow delete of the ${part} ends`, changed(provider, target, { alive: false }));
  }
  return happenings;
}

/** What happens at a provider by itself. */
export function worldMoves(system: System, provider: FakeProviderState, moves: Move[]): void {
  for (const { region, note, next } of system.memo.of(happeningsAt, provider))
    moves.push({ region, kind: 'step', note, apply: () => [withProvider(system, next)] });
}

type Passing = Pick<Move, 'kind' | 'note'> & { readonly next: ResourceContext };

/** Each of a resource's due times that can come closer. */
function passingsOf(memo: Memo, provider: FakeProviderState, isCreating: boolean, entry: ResourceContext): Passing[] {
  const part = provider.resource;
  const passings: Passing[] = [];
  for (const key in timers) {
    const timer = key as keyof typeof timers;
    const moment = entry[timer];
    if (moment === null || moment <= now) continue;
    // A retry-after that is near only delays a call, as a backoff does, so it is not told from one that has passed.
    const next = timer === 'notBeforeAt' ? past : closer(moment);
    const ends = next === past;
    // The providers keep their word: neither a lag nor a window ends before what it bounds.
    if (timer === 'searchAgainAt' && isSkipped(provider)) continue;
    if (ends && timer === 'visibleAt' && entry.id !== null && !isVisible(provider)) continue;
    if (ends && timer === 'landsByAt' && (isCreating || !noCreateCanAppear(provider))) continue;
    const note = { kind: 'time', what: `the ${part}'s ${timers[timer]} ${ends ? 'ends' : 'nears its end'}` } as const;
    const isDeleting = timer === 'resendAt' || timer === 'patienceEndsAt';
    // A search never finds a resource that has changed owner, so it waits as long as for one that is gone.
    const isThere = provider.created.some(({ alive, foreign }) => alive && (isDeleting || !foreign));
    const isAwaited = timer === 'notBeforeAt' || timer === 'searchAgainAt' || isThere === isDeleting;
    passings.push({ kind: isAwaited ? 'step' : 'stall', note, next: memo.one({ ...entry, [timer]: next }) });
  }
  return passings;
}

function resourceTimers(system: System, provider: FakeProviderState, moves: Move[]): void {
  const region = provider.resource;
  const call = system.calls[region]?.call;
  const entry = resourceContext(system.state.context, region);
  for (const { kind, note, next } of system.memo.of(
    passingsOf,
    provider,
    call === 'create' || call === 'change',
    entry,
  ))
    moves.push({ region, kind, note, apply: () => [withEntry(system, region, next)] });
}

export function withSession(system: System, change: Partial<SessionTruth>): System {
  const { session } = system.side;
  return session ? altered(system, { side: { ...system.side, session: { ...session, ...change } } }) : system;
}

/** The system once a session's idle time has passed, which comes first, and perhaps its deadline too. */
export function sessionLater(system: System, isPastDeadline: boolean): System {
  const { task } = system.state.context;
  if (task.session === null) return system;
  const { idleAt, deadlineAt } = task.session;
  const session = { ...task.session, idleAt: idleAt && past, deadlineAt: isPastDeadline ? past : deadlineAt };
  return withSession(withContext(system, { task: { ...task, session } }), { isIdle: idleAt !== null, isPastDeadline });
}

/** The moves in which time passes. A due time that nothing will read again gets no move. */
export function timeMoves(system: System, moves: Move[]): void {
  const { plan, position, context } = system.state;
  for (const { resource } of plan.inventory) {
    worldMoves(system, providerOf(system, resource), moves);
    if (!position.is(resource, 'settled')) resourceTimers(system, providerOf(system, resource), moves);
  }

  const add = (region: string, what: string, next: () => System, kind: Move['kind'] = 'stall'): void => {
    moves.push({ region, kind, note: { kind: 'time', what }, apply: () => [next()] });
  };
  const artifacts = position.value.artifacts;
  if (artifacts === 'waiting' && position.value.task !== 'parked' && context.tooLateAt > now) {
    add('run', 'the deadline no longer fits in the lifetime', () => withContext(system, { tooLateAt: past }));
  } else if (position.value.task === 'parked') {
    const { idleAt = null, deadlineAt = 0 } = context.task.session ?? {};
    if (idleAt !== null && idleAt > now)
      add('task', 'the session has had no call for its idle time', () => sessionLater(system, false));
    if (deadlineAt > now)
      add('task', context.resources.host ? "the session's deadline passes" : 'the deadline passes', () =>
        sessionLater(system, true),
      );
  } else if (artifacts === 'expected' && context.task.waitEndsAt > now && position.value.task !== 'running') {
    const ended = (): System => {
      const later = sessionLater(system, true);
      const task = { ...later.state.context.task, waitEndsAt: past };
      return altered(withContext(later, { task }), { side: { ...later.side, waitEndsAt: now } });
    };
    // A task that runs on past its deadline is told nothing more, so only this wait can end it.
    add('task', "the controller's wait ends", ended, system.side.function === 'outlived' ? 'step' : 'stall');
  } else if (position.is('task', 'settled') && context.expiresAt > now) {
    const isOrdered = plan.inventory.some(({ resource }) => position.of(resource) === 'waiting');
    if (!isOrdered && position.is('artifacts', 'settled')) return;
    add(isOrdered ? 'run' : 'artifacts', 'the lifetime ends', () => withContext(system, { expiresAt: past }));
  }
}
