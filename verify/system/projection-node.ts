import type { NewEvent } from '../../events/event.js';
import type { Plan } from '../../events/request.js';
import { itemsAndCheckpoint } from '../../projections/artifacts.js';
import { assembleRecord, type Facts, factsProjection } from '../../projections/completion.js';
import { advance } from '../../projections/projection.js';
import type { RunRecord } from '../../projections/record.js';
import { now } from './time.js';

const at = new Date(now).toISOString();

/** One event's effect on the projections: the real records on either side of it. */
export interface ProjectionStep {
  readonly before: RunRecord;
  readonly event: NewEvent | undefined;
  readonly after: RunRecord;
  readonly projection: ProjectionNode;
}

/** What the projections hold of each region, less its history: times, texts, attempts, observations and errors. */
function partsOf({ task, artifacts, cleanup, usage, commandIds }: Facts): Record<string, string> {
  const resources = Object.entries(cleanup).map(([name, { record, closed, createUnanswered, deleteLanded }]) => [
    name,
    closed
      ? `${record.status} closed`
      : [
          record.status,
          record.id,
          record.instance,
          record.baseline !== null,
          record.resting,
          record.waitingFor,
          record.foreign,
          createUnanswered && !record.id,
          deleteLanded,
        ].join(),
  ]);
  return {
    task: [
      task.outcome,
      task.reason,
      task.trusted,
      task.cancelledLate,
      task.startedAt,
      task.parked,
      Object.keys(commandIds).length,
      task.readiness.handshakeAt,
    ].join(),
    artifacts: [
      artifacts.status,
      artifacts.held,
      artifacts.abandoned,
      itemsAndCheckpoint(artifacts).map((item) => `${item.reason ?? item.status} ${item.mode}`),
    ].join(),
    usage: [usage.released, usage.billedMicros].join(),
    ...Object.fromEntries(resources),
  };
}

/** The values of the real projections after some events. Values that differ only in history share one node, and a node
 * remembers where each event leads from it. */
export class ProjectionNode {
  readonly parts: Readonly<Record<string, string>>;
  readonly record: RunRecord;
  /** The step of a move that has no event. */
  readonly unchanged: ProjectionStep;
  readonly #plan: Plan;
  readonly #facts: Facts;
  readonly #all: Map<string, ProjectionNode>;
  readonly #steps = new Map<NewEvent, ProjectionStep>();

  constructor(plan: Plan, facts: Facts = factsProjection.initial(plan), all: Map<string, ProjectionNode> = new Map()) {
    this.#plan = plan;
    this.#facts = facts;
    this.#all = all;
    this.parts = partsOf(facts);
    this.record = assembleRecord(plan, facts, at, at);
    this.unchanged = { before: this.record, event: undefined, after: this.record, projection: this };
  }

  after(event: NewEvent): ProjectionStep {
    let projected = this.#steps.get(event);
    if (projected === undefined) {
      const next = new ProjectionNode(
        this.#plan,
        advance(factsProjection, this.#facts, [{ ...event, at }], this.#plan),
        this.#all,
      );
      const { task, artifacts, cleanup } = next.record;
      // A node with errors is kept apart from one without. Otherwise a defect that drops errors might never meet any.
      const hasErrors = [task, artifacts, ...Object.values(cleanup.resources)].some(({ errors }) =>
        errors.some(({ resolvedBy }) => resolvedBy === null),
      );
      const identity = `${Object.values(next.parts).join('|')} ${hasErrors}`;
      const projection = this.#all.get(identity) ?? next;
      this.#all.set(identity, projection);
      projected = { before: this.record, event, after: next.record, projection };
      this.#steps.set(event, projected);
    }
    return projected;
  }
}
