import { hash } from 'node:crypto';
import type { RunRecord } from '../../projections/record.js';

// A job's group is its run's backend, so that a worker claims only what it has the backend for. A job that one worker
// could not do moves to a subgroup, which that worker leaves alone for a while, and any other claims at once.

const separator = '\u001f';
/** How long a worker leaves a subgroup to the others. It is also how soon it sees that an engine is back. */
const pauseMs = 10_000;

export function backendOf(group: string): string {
  return group.split(separator)[0] ?? group;
}

/** For the runs of a backend that some worker could not begin. */
export function unbegunGroup(backend: string): string {
  return `${backend}${separator}unbegun`;
}

/** For the runs whose resources are where this run's are. Every worker must come to the same name. */
export function placeGroup({ backend, machine, cleanup }: RunRecord): string {
  const places = Object.values(cleanup.resources).map(({ scope, instance }) => [scope, instance]);
  return `${backend}${separator}${hash('sha256', JSON.stringify([machine, places])).slice(0, 16)}`;
}

/** The groups that one worker does not claim. */
export class IgnoredGroups {
  readonly #until = new Map<string, number>();

  has(group: string): boolean {
    return this.#until.has(group);
  }

  forGood(group: string): void {
    this.#until.set(group, Infinity);
  }

  forNow(group: string): void {
    this.#until.set(group, performance.now() + pauseMs);
  }

  list(): string[] {
    for (const [group, until] of this.#until) if (until <= performance.now()) this.#until.delete(group);
    return [...this.#until.keys()];
  }
}
