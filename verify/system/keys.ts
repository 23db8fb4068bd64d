import type { FakeProviderState } from '../../fake-backend/provider-state.js';
import { resourceContext } from '../../machines/state.js';
import { onlyCopyAtRisk } from '../invariants.js';
import { truthOf } from '../truth.js';
import type { Canon } from './canonical.js';
import { providerOf, type System } from './system.js';
import { Lists } from './table.js';
import { now } from './time.js';

/** Numbers the parts of a canonical system. A key holds all that can affect what happens next, and no history. */
export class Keys {
  readonly #resources = new Lists();
  readonly #work = new Lists();
  readonly #aftermaths = new Lists();
  readonly #canon: Canon;
  readonly #bare = new Map<object, number>();

  constructor(canon: Canon) {
    this.#canon = canon;
  }

  #without<Part extends object>(part: Part, strip: (part: Part) => unknown): number {
    let number = this.#bare.get(part);
    if (number === undefined) {
      number = this.#canon.number(JSON.stringify(strip(part)));
      this.#bare.set(part, number);
    }
    return number;
  }

  static #withoutTask({ created, late, ...provider }: FakeProviderState): unknown {
    const bare = created.map(({ executes, shutOut, process, prepared, ...target }) => target);
    return [provider, bare, late.filter(({ call }) => !['execute', 'finish', 'stop'].includes(call.call))];
  }

  /** One resource's region, context, record and ground truth, with nothing of the task. */
  resource(system: System, name: string): number {
    const { position, context } = system.state;
    const call = system.calls[name];
    // Nothing reads a settled region's context, and only the task reads `secret` and `disowned`.
    const entry = position.is(name, 'settled')
      ? ''
      : this.#without(resourceContext(context, name), ({ secret, disowned, ...rest }) => rest);
    return this.#resources.of([
      position.of(name),
      system.projection.parts[name],
      entry,
      this.#without(providerOf(system, name), Keys.#withoutTask),
      call?.call === 'delete' ? call.revision : '',
    ]);
  }

  /** The task and the artifacts, and what the host knows of them. */
  work(system: System): number {
    const { state, projection, world, landed, side } = system;
    const { position, context } = state;
    const { task, artifacts, host } = position.value;
    if (!position.is('task', 'settled')) {
      const isBarred =
        artifacts === 'waiting' &&
        Object.values(context.resources).some(({ secret, disowned }) => secret === 'lost' || disowned);
      const truth = this.#without(side, (whole) => whole);
      return this.#work.of([
        world.host,
        task,
        projection.parts.task,
        context.task,
        landed,
        isBarred,
        truth,
        '',
        '',
        '',
      ]);
    }
    // Once no reply can contradict the outcome, nothing depends on which it was.
    const { inFlight, owesLastAsk } = context.task;
    const isOpen = inFlight !== null || artifacts === 'stopping';
    const isSaved = position.is('artifacts', 'settled');
    return this.#work.of([
      world.host,
      isOpen && task,
      inFlight && projection.parts.task,
      inFlight?.call,
      isOpen && landed,
      owesLastAsk && (host === 'present' || host === 'waiting'),
      artifacts,
      isSaved ? this.atRisk(system) : context.artifacts,
      isSaved || context.expiresAt > now,
      isSaved || projection.parts.artifacts,
    ]);
  }

  /** What a retry and a `deleteAfter` still depend on once the task and the artifacts are settled. */
  aftermath({ state: { plan, position, context }, projection }: System): number {
    const retry =
      plan.request.retry &&
      `${position.value.task} ${projection.parts.task} ${context.cancelled} ${context.task.lossConfirmed}`;
    const mayWait = plan.inventory.some(({ deleteAfter }) => deleteAfter?.length) && context.expiresAt > now;
    return this.#aftermaths.of([retry, mayWait]);
  }

  /** All that the host's teardown needs to know of the artifacts. */
  atRisk({ projection, world, state, side }: System): boolean {
    const isLost = projection.record.artifacts.status !== 'complete';
    return (
      isLost &&
      onlyCopyAtRisk(projection.record, truthOf(world, state.plan, now, side), state.context.expiresAt <= now) !==
        undefined
    );
  }
}
