import type { FakeProviderState } from '../../fake-backend/provider-state.js';
import { resourceContext } from '../../machines/state.js';
import { onlyCopyAtRisk } from '../invariants.js';
import { truthOf } from '../truth.js';
import type { Canon } from './canonical.js';
import { providerOf, type System } from './system.js';
import { now } from './time.js';

/** Names the parts of a canonical system. A key holds all that can affect what happens next, and no history. */
export class Keys {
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
  resource(system: System, name: string): string {
    const { position, context } = system.state;
    const call = system.calls[name];
    // Nothing reads a settled region's context, and only the task reads `secret` and `disowned`.
    const entry = position.is(name, 'settled')
      ? ''
      : this.#without(resourceContext(context, name), ({ secret, disowned, ...rest }) => rest);
    const said = `${this.#canon.number(position.of(name))} ${this.#canon.number(system.projection.parts[name] ?? '')}`;
    return `${said},${entry},${this.#without(providerOf(system, name), Keys.#withoutTask)},${call?.call === 'delete' ? call.revision : ''}`;
  }

  /** The task and the artifacts, and what the host knows of them. */
  work(system: System): string {
    const { position, context } = system.state;
    const canon = this.#canon;
    const task = canon.number(system.projection.parts.task ?? '');
    const artifacts = canon.number(system.projection.parts.artifacts ?? '');
    const provider = canon.number(system.world.host ?? '');
    const saving = position.is('artifacts', 'settled')
      ? this.atRisk(system)
      : `${canon.number(context.artifacts)} ${context.expiresAt > now} ${artifacts}`;
    if (!position.is('task', 'settled')) {
      const secrets =
        position.value.artifacts === 'waiting'
          ? Object.values(context.resources)
              .map(({ secret, disowned }) => secret === 'lost' || disowned)
              .includes(true)
          : '';
      return `${provider},${canon.number(`${position.value.task} ${task} ${secrets} ${system.landed} ${canon.number(system.side)}`)},${canon.number(context.task)}`;
    }
    // Once no reply can contradict the outcome, nothing depends on which it was.
    const { inFlight, owesLastAsk } = context.task;
    const outcome =
      inFlight === null && position.value.artifacts !== 'stopping'
        ? ''
        : `${position.value.task} ${inFlight && task} ${inFlight?.call} ${system.landed}`;
    return `${provider},${canon.number(`${outcome} ${owesLastAsk && position.value.host === 'present'} ${position.value.artifacts} ${saving}`)}`;
  }

  /** What a retry and a `deleteAfter` still depend on once the task and the artifacts are settled. */
  aftermath({ state: { plan, position, context }, projection }: System): string {
    const retry =
      plan.request.retry &&
      `${position.value.task} ${projection.parts.task} ${context.cancelled} ${context.task.lossConfirmed}`;
    return `${retry} ${plan.inventory.some(({ deleteAfter }) => deleteAfter?.length) && context.expiresAt > now}`;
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
