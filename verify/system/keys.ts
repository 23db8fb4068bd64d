import type { Site } from '../../fake-backend/site.js';
import { ledgerOf } from '../../machines/ledger.js';
import { onlyCopyAtRisk } from '../invariants.js';
import { truthOf } from '../truth.js';
import type { Canon } from './canonical.js';
import { type System, siteOf } from './system.js';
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

  static #withoutTask({ things, late, ...site }: Site): unknown {
    const bare = things.map(({ executes, shutOut, process, ...thing }) => thing);
    return [site, bare, late.filter(({ call }) => call.call !== 'execute' && call.call !== 'stop')];
  }

  /** One resource's region, ledger, record and ground truth, with nothing of the task. */
  resource(system: System, name: string): string {
    const { position, ledger } = system.state;
    const call = system.calls[name];
    // Nothing reads a settled region's ledger, and only the task reads `secret` and `disowned`.
    const entry = position.is(name, 'settled')
      ? ''
      : this.#without(ledgerOf(ledger, name), ({ secret, disowned, ...rest }) => rest);
    const said = this.#canon.number(`${position.of(name)} ${system.story.parts[name]}`);
    return `${said},${entry},${this.#without(siteOf(system, name), Keys.#withoutTask)},${call?.call === 'delete' ? call.revision : ''}`;
  }

  /** The task and the artifacts, and what the host knows of them. */
  work(system: System): string {
    const { position, ledger } = system.state;
    const { task, artifacts } = system.story.parts;
    const canon = this.#canon;
    const site = canon.number(siteOf(system, 'host'));
    const saving = position.is('artifacts', 'settled')
      ? this.atRisk(system)
      : `${canon.number(ledger.artifacts)} ${ledger.expiresAt > now} ${artifacts}`;
    if (!position.is('task', 'settled')) {
      const secrets =
        position.of('artifacts') === 'waiting'
          ? Object.values(ledger.resources)
              .map(({ secret, disowned }) => secret === 'lost' || disowned)
              .includes(true)
          : '';
      return `${site},${canon.number(`${position.of('task')} ${task} ${secrets} ${system.landed}`)},${canon.number(ledger.task)}`;
    }
    // Once no reply can contradict the outcome, nothing depends on which it was.
    const { flight } = ledger.task;
    const outcome = flight === null ? '' : `${position.of('task')} ${task} ${flight.call} ${system.landed}`;
    return `${site},${canon.number(`${outcome} ${position.of('artifacts')} ${saving}`)}`;
  }

  /** All that the host's teardown needs to know of the artifacts. */
  atRisk({ story, world, state }: System): boolean {
    const isLost = story.record.artifacts.status !== 'complete';
    return (
      isLost &&
      onlyCopyAtRisk(story.record, truthOf(world, state.plan, now), state.ledger.expiresAt <= now) !== undefined
    );
  }
}
