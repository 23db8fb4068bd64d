import type { Process, Site, Thing, WorldCall } from '../../fake-backend/site.js';
import { startProcess } from '../../fake-backend/world-host.js';
import type { ArtifactsLedger, ResourceLedger, TaskLedger } from '../../machines/ledger.js';
import { deadlineMs } from './model.js';
import type { System } from './system.js';
import { far, now, past, rounded } from './time.js';

export const files = { 'report.json': '{}', 'extra.log': 'log' };

/** How a task ends is chosen when it is reported, so until then all running tasks are alike, and so are all ended ones. */
export const running: Process = { ...startProcess({ files }, deadlineMs, now), endsAt: far };
const ended: Process = { ...running, endsAt: past };

/** The present revision is always called 1, and any other is old. */
function renumbered(revision: string | null, { things }: Site): string | null {
  if (revision === null) return null;
  return things.some((thing) => String(thing.revision) === revision) ? '1' : 'old';
}

function thingOf(thing: Thing): Thing {
  const process = thing.process === null ? null : thing.process.endsAt > now ? running : ended;
  const executes = thing.shutOut ? 0 : thing.executes;
  const goneAt = thing.goneAt === null || !thing.alive ? null : far;
  return {
    ...thing,
    revision: 1,
    visibleAt: thing.alive && thing.visibleAt > now ? far : past,
    goneAt,
    executes,
    process,
  };
}

function canStillMatter(call: WorldCall, things: readonly Thing[]): boolean {
  if (call.call === 'create' || call.call === 'change')
    return !things.some(({ key }) => key === call.intent.idempotencyKey);
  const target = things.find(({ alive }) => alive);
  if (target === undefined) return false;
  if (call.call === 'delete') return call.revision === null || call.revision === String(target.revision);
  if (call.call === 'execute') return !target.shutOut;
  if (call.call === 'stop')
    return target.process === null ? !target.shutOut : !call.unstartedOnly && target.process.endsAt > now;
  return call.call === 'restore';
}

/** Keeps one of each late call that can still change something. */
function lateOf({ late, things }: Site): Site['late'] {
  const kept = new Map<string, Site['late'][number]>();
  for (const { call } of late) {
    const canonical = call.call === 'delete' && call.revision !== null ? { ...call, revision: '1' } : call;
    if (canStillMatter(call, things)) kept.set(JSON.stringify(canonical), { call: canonical, landsAt: far });
  }
  return [...kept].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, entry]) => entry);
}

/** A site without what is the same throughout a search, such as its traits and the run's labels. */
function siteFacts({ resource, things, late, foreignDeleted, unguardedDeletes }: Site): unknown {
  const changing = things.map(({ name, labels, process, ...thing }) => [...Object.values(thing), process?.endsAt]);
  return [resource, changing, late, foreignDeleted, unguardedDeletes];
}

/** Gives equal parts of a system one object and one number, after rounding their times and renumbering revisions. */
export class Canon {
  readonly #byText = new Map<string, object>();
  readonly #numbers = new Map<object | string, number>();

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

  static #task(task: TaskLedger): TaskLedger {
    return { ...task, ...Canon.#unpaced, waitEndsAt: rounded(task.waitEndsAt) };
  }

  static #artifacts(artifacts: ArtifactsLedger): ArtifactsLedger {
    return { ...artifacts, ...Canon.#unpaced };
  }

  static #site(site: Site): Site {
    return { ...site, late: lateOf(site), things: site.things.map(thingOf) };
  }

  static #entry(entry: ResourceLedger, site: Site): ResourceLedger {
    return {
      ...entry,
      ...Canon.#unpaced,
      revision: renumbered(entry.revision, site),
      notBeforeAt: rounded(entry.notBeforeAt) === far ? far : past,
      visibleAt: rounded(entry.visibleAt),
      landsByAt: entry.landsByAt === null ? null : rounded(entry.landsByAt),
      resendAt: rounded(entry.resendAt),
      patienceEndsAt: entry.patienceEndsAt === null ? null : rounded(entry.patienceEndsAt),
    };
  }

  of({ state, story, world: before, calls: sent, landed }: System): System {
    let calls = sent;
    const world: Record<string, Site> = {};
    const resources: Record<string, ResourceLedger> = {};
    for (const name in before) {
      const site = before[name] as Site;
      const call = sent[name];
      world[name] = this.#one(site, Canon.#site, siteFacts);
      if (call?.call === 'delete' && world[name] !== site)
        calls = { ...calls, [name]: { ...call, revision: renumbered(call.revision, site) } };
      resources[name] = this.#one(state.ledger.resources[name] as ResourceLedger, (entry) => Canon.#entry(entry, site));
    }
    const task = this.#one(state.ledger.task, Canon.#task);
    const artifacts = this.#one(state.ledger.artifacts, Canon.#artifacts);
    const ledger = { ...state.ledger, task, artifacts, resources };
    return { state: { plan: state.plan, position: state.position, ledger }, story, world, calls, landed };
  }
}
