import type { RunEvent } from '../../events/event.js';
import { eventTypes } from '../../events/event.js';
import { regionsOf } from '../../machines/chart.js';
import { planOf } from '../../projections/projection.js';
import type { RunRecord } from '../../projections/record.js';
import { plain } from '../plain.js';
import { describeEvent, regionOf } from '../timeline.js';
import { answersOf, resourceStatus } from './answers.js';
import { isFailure } from './failures.js';
import type { Tone } from './labels.js';

/** A region as the page draws it. Its first state is the initial one. */
export interface DrawnRegion {
  readonly name: string;
  readonly states: readonly { readonly name: string; readonly about: string; readonly tag: string }[];
}

/** A region's index in the run, and the indexes of the two states in the region. */
export type Move = readonly [region: number, from: number, to: number];

/** One event. `region` is -1 for the run as a whole, and `text` and `meaning` are indexes into the page's texts. */
export type Step = readonly [afterMs: number, region: number, text: number, meaning: number, failed: 0 | 1, ...Move[]];

/** What the page's script needs to replay one run. */
export interface Replay {
  /** Each region's index in the page's regions, and how its settled state is to be taken. */
  readonly regions: readonly (readonly [region: number, tone: Tone])[];
  readonly steps: readonly Step[];
}

/** What all the runs of a page share. */
export interface Shared {
  readonly texts: readonly string[];
  readonly regions: readonly DrawnRegion[];
}

/** Gives each distinct value an index, so that a thousand runs carry one copy of it. */
export class Pool<Value> {
  readonly values: Value[] = [];
  readonly #indexes = new Map<string, number>();

  indexOf(value: Value): number {
    const key = JSON.stringify(value);
    const index = this.#indexes.get(key) ?? this.values.push(value) - 1;
    this.#indexes.set(key, index);
    return index;
  }
}

export interface Pools {
  readonly texts: Pool<string>;
  readonly regions: Pool<DrawnRegion>;
}

export function replayOf(events: readonly RunEvent[], record: RunRecord, pools: Pools): Replay {
  const plan = planOf(events);
  const regions = Object.entries(regionsOf(plan.inventory)).map(([name, { initial, states }]) => ({
    name,
    states: [...new Set([initial, ...Object.keys(states)])].map((state) => ({
      name: state,
      about: states[state]?.description ?? '',
      tag: states[state]?.tags?.[0] ?? '',
    })),
  }));
  const regionIndex = (name: string): number => regions.findIndex((region) => region.name === name);
  const stateIndex = (region: number, name: string): number => {
    const states = regions[region]?.states ?? [];
    const index = states.findIndex((state) => state.name === name);
    // An old log can name a state that the present chart lacks, so that state is added to the drawing.
    return index >= 0 ? index : states.push({ name, about: 'A state of another version of the chart.', tag: '' }) - 1;
  };

  const pathOf = ({ data }: RunEvent): string =>
    'item' in data ? ` (${record.artifacts.items[data.item]?.path ?? 'the checkpoint'})` : '';
  const startAt = Date.parse(record.requestedAt);
  const steps = events.map(
    (event): Step => [
      Date.parse(event.at) - startAt,
      regionIndex(regionOf(event)),
      pools.texts.indexOf(plain(describeEvent(event, plan) + pathOf(event))),
      pools.texts.indexOf(eventTypes[event.type]),
      isFailure(event) ? 1 : 0,
      ...event.transitions.map(({ region: name, from, to }): Move => {
        const region = regionIndex(name);
        return [region, stateIndex(region, from), stateIndex(region, to)];
      }),
    ],
  );

  const tones = new Map<string, Tone>([
    ...answersOf(record).map(({ title, tone }) => [title.toLowerCase(), tone] as const),
    ...Object.entries(record.cleanup.resources).map(([name, found]) => [name, resourceStatus(found).tone] as const),
    ['usage', 'good'],
  ]);
  return { regions: regions.map((region) => [pools.regions.indexOf(region), tones.get(region.name) ?? 'open']), steps };
}
