import type { NewEvent } from '../../events/event.js';
import type { Plan } from '../../events/request.js';
import { itemsAndCheckpoint } from '../../projections/artifacts.js';
import { assembleRecord, type Facts, factsProjection } from '../../projections/completion.js';
import { advance } from '../../projections/projection.js';
import type { RunRecord } from '../../projections/record.js';
import type { Memo } from './memo.js';
import { valueAfter } from './table.js';
import { now } from './time.js';

const at = new Date(now).toISOString();

/** One event's effect on the projections: the real records on either side of it. */
export interface ProjectionStep {
  readonly id: number;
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

/** What the nodes of one search share. */
interface Family {
  readonly memo: Memo;
  readonly plan: Plan;
  readonly nodes: Map<string, ProjectionNode>;
  steps: number;
}

/** The values of the real projections after some events. Values that differ only in history share one node, and a node
 * remembers where each event leads from it. */
export class ProjectionNode {
  readonly id: number;
  readonly parts: Readonly<Record<string, string>>;
  readonly record: RunRecord;
  /** The step of a move that has no event. */
  readonly unchanged: ProjectionStep;
  readonly #family: Family;
  readonly #facts: Facts;
  /** Each event with its step. */
  readonly #steps: unknown[] = [];

  private constructor(family: Family, facts: Facts, parts: Record<string, string>, record: RunRecord) {
    this.id = family.steps++;
    this.#family = family;
    this.#facts = facts;
    this.parts = parts;
    this.record = record;
    this.unchanged = { id: this.id, before: record, event: undefined, after: record, projection: this };
  }

  static initial(memo: Memo, plan: Plan): ProjectionNode {
    const facts = factsProjection.initial(plan);
    const family = { memo, plan, nodes: new Map(), steps: 0 };
    return new ProjectionNode(family, facts, partsOf(facts), assembleRecord(plan, facts, at, at));
  }

  after(event: NewEvent): ProjectionStep {
    const known = valueAfter<ProjectionStep>(this.#steps, event);
    if (known !== undefined) return known;
    const family = this.#family;
    const facts = advance(factsProjection, this.#facts, [{ ...event, at }], family.plan);
    const parts = partsOf(facts);
    const after = assembleRecord(family.plan, facts, at, at);
    // A node with errors is kept apart from one without. Otherwise a defect that drops errors might never meet any.
    const hasErrors = [after.task, after.artifacts, ...Object.values(after.cleanup.resources)].some(({ errors }) =>
      errors.some(({ resolvedBy }) => resolvedBy === null),
    );
    const identity = `${Object.values(parts).join('|')} ${hasErrors}`;
    const projection = family.nodes.get(identity) ?? new ProjectionNode(family, facts, parts, after);
    family.nodes.set(identity, projection);
    const step = { id: family.steps++, before: this.record, event, after, projection };
    if (family.memo.remembers) this.#steps.push(event, step);
    return step;
  }
}
