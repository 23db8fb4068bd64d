import { isOf, type NewEvent } from '../../events/event.js';
import type { ChartEvent, regionsOf } from '../../machines/chart.js';
import { afterMoves } from '../../machines/chart.js';
import { chartEventType, type Position } from '../../machines/position.js';
import { transitionName } from '../chart-proof.js';
import { search } from '../system/search.js';
import type { Search } from '../system/searches.js';
import type { System } from '../system/system.js';

/** The transitions that an event takes from a state: one in each region that listens for it there. */
export function taken(all: ReadonlySet<string>, from: Position['value'], event: NewEvent): string[] {
  const type = chartEventType(event);
  return Object.entries(from)
    .map(([region, state]) => transitionName(region, state, type))
    .filter((name) => all.has(name));
}

/** A point in a search: the first state along `path` in which the chart is at `position`. */
export interface Place {
  readonly search: Search;
  readonly path: readonly number[];
  readonly position: Position;
}

/** What searches saw: where each transition was first taken and first enabled, and a sample event of each type. */
export class Survey {
  readonly taken = new Map<string, Omit<Place, 'position'>>();
  readonly enabled = new Map<string, Place & { readonly type: ChartEvent }>();
  readonly samples = new Map<string, NewEvent>();
  readonly #seen = new Set<Position>();
  readonly #edges = new Set<unknown>();

  async add(one: Search, regions: ReturnType<typeof regionsOf>, all: ReadonlySet<string>): Promise<void> {
    const onVisit = ({ last, state: { position } }: System, path: () => number[]): void => {
      if (last?.event === undefined) return;
      this.samples.set(last.event.type, last.event);
      // Each edge of the chart has its own list of transitions.
      if (this.#edges.has(last.transitions)) return;
      if (last.transitions) this.#edges.add(last.transitions);
      const from = afterMoves(
        position.value,
        (last.transitions ?? []).map((move) => ({ ...move, to: move.from })),
      );
      for (const name of taken(all, from, last.event))
        if (!this.taken.has(name)) this.taken.set(name, { search: one, path: path() });
      if (this.#seen.has(position)) return;
      this.#seen.add(position);
      for (const [region, state] of Object.entries(position.value)) {
        for (const type of Object.keys(regions[region]?.states[state]?.on ?? {}) as ChartEvent[]) {
          const name = transitionName(region, state, type);
          if (!this.enabled.has(name) && position.follow(type))
            this.enabled.set(name, { search: one, path: path(), position, type });
        }
      }
    };
    await search(one.model, one.space(), { invariants: [], maxStates: Infinity, onVisit });
  }

  /** An event for one of the chart's types, made from one that was seen, perhaps for another resource. */
  sample(type: string): NewEvent | undefined {
    const [name = '', verb] = type.split('.');
    const seen = this.samples.get(type) ?? this.samples.get(`resource.${verb}`);
    return seen && isOf('resource', seen) ? ({ ...seen, data: { ...seen.data, name } } as NewEvent) : seen;
  }
}
