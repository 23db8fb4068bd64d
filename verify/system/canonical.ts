import type { FakeProviderState, FakeResource, Process, World, WorldCall } from '../../fake-backend/provider-state.js';
import { changed } from '../../fake-backend/provider-state.js';
import { startProcess } from '../../fake-backend/world-host.js';
import type { ArtifactsContext } from '../../machines/artifacts/context.js';
import type { ResourceContext } from '../../machines/resource/context.js';
import type { RunContext } from '../../machines/state.js';
import type { TaskContext } from '../../machines/task/context.js';
import { mapValues } from '../../util/map-values.js';
import type { Memo } from './memo.js';
import { deadlineMs, files } from './model.js';
import { type Progress, StateNode } from './state-node.js';
import type { System } from './system.js';
import { Table } from './table.js';
import { far, now, past, rounded } from './time.js';

/** The search chooses how a task ends only when a report asks. Until then it needs just one running and one ended task. */
export const running: Process = { ...startProcess({ files }, deadlineMs, now), endsAt: far };
const ended: Process = { ...running, endsAt: past };

export function isSkipped({ created }: FakeProviderState): boolean {
  return created.some(({ alive, unlistedUntil }) => alive && (unlistedUntil ?? 0) > now);
}

/** All that the canonical form of a resource's context and call depends on at its provider. */
interface ProviderFacts {
  readonly revisions: readonly string[];
  readonly isSkipped: boolean;
}

type WorldFacts = Readonly<Record<string, ProviderFacts>>;

function providerFacts(memo: Memo, provider: FakeProviderState): ProviderFacts {
  return memo.one({
    revisions: provider.created.map(({ revision }) => String(revision)),
    isSkipped: isSkipped(provider),
  });
}

function worldFacts(memo: Memo, world: World): WorldFacts {
  return memo.record(mapValues(world, (provider) => memo.of(providerFacts, provider)));
}

/** Revisions would count up for ever, so the resource's present one is renamed 1, and any other `old`. */
function renumbered(revision: string | null, facts: ProviderFacts | undefined): string | null {
  if (revision === null) return null;
  return facts?.revisions.includes(revision) ? '1' : 'old';
}

function canonicalCalls(memo: Memo, facts: WorldFacts, calls: System['calls']): System['calls'] {
  return memo.one(
    mapValues(calls, (call, name) =>
      call?.call === 'delete' ? memo.one({ ...call, revision: renumbered(call.revision, facts[name]) }) : call,
    ),
  );
}

// A canonical provider and its resources are written out. V8 gives each spread's result a shape of its own, which slows
// all that reads them.
function resourceOf(target: FakeResource): FakeResource {
  const { id, name, labels, key, alive, foreign, unlistedUntil, deleted, shutOut } = target;
  const process =
    target.process && (target.process.endsAt > now ? running : { ...ended, result: target.process.result });
  const executes = target.shutOut ? 0 : target.executes;
  const goneAt = target.goneAt === null || !target.alive ? null : far;
  return {
    id,
    name,
    labels,
    key,
    revision: 1,
    alive,
    foreign,
    visibleAt: alive && target.visibleAt > now ? far : past,
    unlistedUntil: unlistedUntil === null || !alive ? null : unlistedUntil > now ? far : past,
    deleted,
    prepared: alive && process === null && !shutOut ? target.prepared : 'no',
    goneAt,
    executes,
    shutOut,
    process,
  };
}

function canStillMatter(call: WorldCall, created: readonly FakeResource[]): boolean {
  if (call.call === 'create' || call.call === 'change')
    return !created.some(({ key }) => key === call.intent.idempotencyKey);
  const target = created.find(({ alive }) => alive);
  if (target === undefined) return false;
  if (call.call === 'delete') return call.revision === null || call.revision === String(target.revision);
  if (call.call === 'finish') return (target.process?.endsAt ?? 0) > now;
  if (call.call === 'execute') return !target.shutOut;
  if (call.call === 'stop')
    return target.process === null ? !target.shutOut : !call.unstartedOnly && target.process.endsAt > now;
  return call.call === 'restore';
}

/** Keeps one of each late call that can still change something. */
function lateOf({ late, created }: FakeProviderState): FakeProviderState['late'] {
  const kept = new Map<string, FakeProviderState['late'][number]>();
  for (const { call } of late) {
    const canonical = call.call === 'delete' && call.revision !== null ? { ...call, revision: '1' } : call;
    if (canStillMatter(call, created)) kept.set(JSON.stringify(canonical), { call: canonical, landsAt: far });
  }
  return [...kept].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, entry]) => entry);
}

/** A provider without what is the same throughout a search, such as its traits and the run's labels. */
function varyingOf({ resource, created, late, foreignDeleted, unguardedDeletes }: FakeProviderState): unknown {
  const changing = created.map(({ name, labels, process, ...target }) => [
    ...Object.values(target),
    process?.endsAt,
    process?.result,
  ]);
  return [resource, changing, late, foreignDeleted, unguardedDeletes];
}

/** Drops what nothing will read again: how a task ended once it has an outcome, who removed a resource once it is settled,
 * and a skipped listing once the id is known. */
function withoutSpent(
  provider: FakeProviderState,
  hasOutcome: boolean,
  isSettled: boolean,
  isFound: boolean,
): FakeProviderState {
  const [target] = provider.created;
  if (target?.process && target.process.endsAt <= now && target.process.result !== ended.result && hasOutcome) {
    return changed(provider, target, { process: ended });
  }
  if (target?.deleted && isSettled) return changed(provider, target, { deleted: false });
  return target && target.unlistedUntil !== null && isFound
    ? changed(provider, target, { unlistedUntil: null })
    : provider;
}

/** Gives equal parts of a system one object and one number, after rounding their times and renumbering revisions. */
export class Canon {
  readonly #byText = new Map<string, object>();
  readonly #numbers = new Map<object | string, number>();
  readonly #states = new Table<StateNode>();

  number(part: object | string): number {
    let number = this.#numbers.get(part);
    if (number === undefined) {
      number = this.#numbers.size;
      this.#numbers.set(part, number);
    }
    return number;
  }

  #one<Part extends object>(
    part: Part,
    round: (part: Part) => Part,
    factsOf: (part: Part) => unknown = Object.values,
  ): Part {
    if (this.#numbers.has(part)) return part;
    const result = round(part);
    const text = JSON.stringify(factsOf(result));
    const known = this.#byText.get(text) as Part | undefined;
    if (known !== undefined) return known;
    this.#byText.set(text, result);
    this.number(result);
    return result;
  }

  // A backoff or a poll only delays a call, and the search lets any call be delayed for as long as it likes.
  static readonly #unpaced = { dueAt: past, polls: 0 };

  static #task(task: TaskContext): TaskContext {
    const { session } = task;
    const times = session && {
      // Far off, so that the idle time fits before it.
      deadlineAt: session.deadlineAt > now ? far : past,
      idleAt: session.idleAt && rounded(session.idleAt),
    };
    // Only a session's commands are told apart by their numbers.
    const commands = session ? task.commands : 0;
    return {
      ...task,
      ...Canon.#unpaced,
      waitEndsAt: rounded(task.waitEndsAt),
      commands,
      session: session && { ...session, ...times },
    };
  }

  static #artifacts(artifacts: ArtifactsContext): ArtifactsContext {
    return { ...artifacts, ...Canon.#unpaced };
  }

  static #provider(provider: FakeProviderState): FakeProviderState {
    const { resource, traits, created, foreignDeleted, unguardedDeletes } = provider;
    return {
      resource,
      traits,
      created: created.map(resourceOf),
      late: lateOf(provider),
      foreignDeleted,
      unguardedDeletes,
    };
  }

  static #entry(entry: ResourceContext, provider: ProviderFacts | undefined): ResourceContext {
    return {
      ...entry,
      ...Canon.#unpaced,
      revision: renumbered(entry.revision, provider),
      notBeforeAt: rounded(entry.notBeforeAt) === far ? far : past,
      visibleAt: rounded(entry.visibleAt),
      landsByAt: entry.landsByAt === null ? null : rounded(entry.landsByAt),
      // The gap between two searches only delays the second, unless listings are skipping the resource meanwhile.
      searchAgainAt: entry.searchAgainAt === null ? null : provider?.isSkipped ? rounded(entry.searchAgainAt) : past,
      resendAt: rounded(entry.resendAt),
      patienceEndsAt: entry.patienceEndsAt === null ? null : rounded(entry.patienceEndsAt),
    };
  }

  readonly #ofTask = (_: Memo, task: TaskContext): TaskContext => this.#one(task, Canon.#task);
  readonly #ofArtifacts = (_: Memo, artifacts: ArtifactsContext): ArtifactsContext =>
    this.#one(artifacts, Canon.#artifacts);
  readonly #ofEntry = (_: Memo, provider: ProviderFacts | undefined, entry: ResourceContext): ResourceContext =>
    this.#one(entry, () => Canon.#entry(entry, provider));
  readonly #ofProvider = (_: Memo, ...spent: Parameters<typeof withoutSpent>): FakeProviderState =>
    this.#one(withoutSpent(...spent), Canon.#provider, varyingOf);
  readonly #ofWorld = (memo: Memo, { hasOutcome, settled, found }: Progress, world: World): World =>
    memo.record(
      mapValues(world, (provider, name) =>
        memo.of(this.#ofProvider, provider, hasOutcome, settled.includes(name), found.includes(name)),
      ),
    );

  #ofEntries(memo: Memo, facts: WorldFacts, { context, base }: StateNode): RunContext['resources'] {
    const entries = { ...context.resources };
    for (const name in entries) {
      const entry = entries[name] as ResourceContext;
      if (entry !== base?.resources[name]) entries[name] = memo.of(this.#ofEntry, facts[name], entry);
    }
    return memo.record(entries);
  }

  /** The one node for all states that round to the same. */
  #ofState(memo: Memo, facts: WorldFacts, raw: StateNode): StateNode {
    const { plan, position, base } = raw;
    let { now, expiresAt, tooLateAt, resolvableAt, cancelled, queue, task, artifacts, resources } = raw.context;
    if (task !== base?.task) task = memo.of(this.#ofTask, task);
    if (artifacts !== base?.artifacts) artifacts = memo.of(this.#ofArtifacts, artifacts);
    if (resources !== base?.resources) resources = this.#ofEntries(memo, facts, raw);
    const context = {
      now,
      expiresAt,
      tooLateAt,
      resolvableAt,
      cancelled,
      queue,
      task,
      artifacts,
      resources,
    } satisfies Required<RunContext>;
    const make = (): StateNode => new StateNode(memo, { plan, position, context }, context);
    const keys = [position, now, expiresAt, tooLateAt, resolvableAt, cancelled, queue, task, artifacts, resources];
    return memo.remembers ? this.#states.at(keys, make) : make();
  }

  /** Each half is found from its own raw form and a few facts of the other, so that few pairs are ever new. */
  of(system: System): System {
    const { memo, state: raw, projection, landed, side, trouble } = system;
    const facts = memo.of(worldFacts, system.world);
    if (raw.canonical === undefined || raw.canonicalFor !== facts) {
      raw.canonical = this.#ofState(memo, facts, raw);
      raw.canonicalFor = facts;
    }
    const state = raw.canonical;
    const world = memo.of(this.#ofWorld, state.progress, system.world);
    const calls = memo.of(canonicalCalls, facts, system.calls);
    return { memo, state, projection, world, calls, landed, side, trouble, last: undefined };
  }
}
