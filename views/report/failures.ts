import type { EventType, RunEvent } from '../../events/event.js';
import { eventTypes } from '../../events/event.js';
import type { RunRecord } from '../../projections/record.js';
import { describeEvent, regionOf } from '../timeline.js';

/** An event, by its index in the run and its time since the first. */
export interface Moment {
  readonly index: number;
  readonly afterMs: number;
}

/** The same thing going wrong once, or several times in a row. */
export interface Failure {
  readonly text: string;
  readonly meaning: string;
  readonly moments: Moment[];
}

/** All that went wrong in one region until one event settled it, or until now. */
export interface FailureGroup {
  readonly region: string;
  readonly failures: Failure[];
  readonly resolution: (Moment & { readonly text: string; readonly meaning: string }) | null;
}

/** Reads that were answered and settled nothing. The record has them as observations, and not as errors. */
const inconclusive: readonly EventType[] = [
  'resource.searchedEmpty',
  'resource.notYetVisible',
  'resource.stillPresent',
  'resource.seenForeign',
];
const conclusive: readonly EventType[] = [
  'resource.created',
  'resource.adopted',
  'resource.uncovered',
  'resource.ruledOut',
  'resource.seenAbsent',
];

function isError({ data }: RunEvent): boolean {
  return 'error' in data && typeof data.error === 'object' && data.error !== null;
}

/** Whether an event is a failed call, or a read that settled nothing. */
export function isFailure(event: RunEvent): boolean {
  return isError(event) || inconclusive.includes(event.type);
}

/** Each failure beside the event that resolved it. What nothing has resolved comes first, and then the newest. */
export function failureGroupsOf(events: readonly RunEvent[], record: RunRecord): FailureGroup[] {
  const startAt = Date.parse(record.requestedAt);
  const regions = Object.entries({ task: record.task, artifacts: record.artifacts, ...record.cleanup.resources });
  const resolvers = new Set(
    regions.flatMap(([region, { errors }]) =>
      errors.flatMap(({ resolvedBy }) => (resolvedBy ? `${region} ${resolvedBy.type} ${resolvedBy.at}` : [])),
    ),
  );
  const open = new Map<string, Failure[]>();
  const resolved: FailureGroup[] = [];

  events.forEach((event, index) => {
    const region = regionOf(event);
    const failures = open.get(region) ?? [];
    const moment = { index, afterMs: Date.parse(event.at) - startAt };
    const said = { text: describeEvent(event), meaning: eventTypes[event.type] };
    if (isFailure(event)) {
      const last = failures.at(-1);
      if (last?.text === said.text) last.moments.push(moment);
      else failures.push({ ...said, moments: [moment] });
      open.set(region, failures);
    } else if (conclusive.includes(event.type) || resolvers.has(`${region} ${event.type} ${event.at}`)) {
      if (open.delete(region)) resolved.push({ region, failures, resolution: { ...said, ...moment } });
    }
  });
  const unresolved = [...open].map(([region, failures]) => ({ region, failures, resolution: null }));
  return [...unresolved, ...resolved.reverse()].map((group) => ({ ...group, failures: group.failures.toReversed() }));
}
