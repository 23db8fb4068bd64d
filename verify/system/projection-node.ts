import { produce } from 'immer';
import type { NewEvent, TimedEvent } from '../../events/event.js';
import type { Plan } from '../../events/request.js';
import { artifactsProjection, itemsAndCheckpoint } from '../../projections/artifacts.js';
import { applyToResource, noteWaits, type ResourceFacts, subjectOf } from '../../projections/cleanup.js';
import { assembleRecord, type Facts, factsProjection } from '../../projections/completion.js';
import type { Projection } from '../../projections/projection.js';
import type { ArtifactsRecord, RecordedError, RunRecord, UsageRecord } from '../../projections/record.js';
import { type TaskFacts, taskProjection } from '../../projections/task.js';
import { type UsageFacts, usageProjection, usageRecord } from '../../projections/usage.js';
import type { Memo } from './memo.js';
import { noPairs, Table, valueAfter } from './table.js';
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

function timed(_: Memo, event: NewEvent): TimedEvent {
  return { ...event, at };
}

function applied<Value extends object>(
  memo: Memo,
  plan: Plan,
  apply: Projection<Value>['apply'],
  event: TimedEvent,
  value: Value,
): Value {
  return memo.ifNew(
    value,
    produce(value, (draft) => apply(draft, event, plan)),
  );
}

/** As `factsProjection`, but part by part. A part that a fold is given has far fewer values than the whole has. */
function factsAfter(memo: Memo, plan: Plan, { task, artifacts, cleanup, usage }: Facts, given: NewEvent): Facts {
  const event = memo.of(timed, given);
  const next = <Value extends object>(apply: Projection<Value>['apply'], value: Value): Value =>
    memo.of(applied<Value>, plan, apply, event, value);
  const name = subjectOf(event);
  const resources = { ...cleanup };
  if (cleanup[name]) resources[name] = next(applyToResource, cleanup[name]);
  const hasWaits = plan.inventory.some(({ deleteAfter }) => deleteAfter?.length);
  return {
    task: next(taskProjection.apply, task),
    artifacts: next(artifactsProjection.apply, artifacts),
    cleanup: hasWaits ? next(noteWaits, memo.record(resources)) : resources,
    usage: next(usageProjection.apply, usage),
  };
}

function usageOf(_: Memo, plan: Plan, usage: UsageFacts): UsageRecord {
  return usageRecord(plan, usage);
}

function taskPart(_: Memo, { record: task, commandIds }: TaskFacts): string {
  return [
    task.outcome,
    task.reason,
    task.trusted,
    task.cancelledLate,
    task.startedAt,
    task.parked,
    Object.keys(commandIds).length,
    task.readiness.handshakeAt,
  ].join();
}

function artifactsPart(_: Memo, artifacts: ArtifactsRecord): string {
  const items = itemsAndCheckpoint(artifacts).map((item) => `${item.reason ?? item.status} ${item.mode}`);
  return [artifacts.status, artifacts.held, artifacts.abandoned, items].join();
}

function resourcePart(_: Memo, { record, closed, createUnanswered, deleteLanded }: ResourceFacts): string {
  if (closed) return `${record.status} closed`;
  return [
    record.status,
    record.id,
    record.instance,
    record.baseline !== null,
    record.resting,
    record.waitingFor,
    record.foreign,
    createUnanswered && !record.id,
    deleteLanded,
  ].join();
}

/** What the projections hold of each region, less its history: times, texts, attempts, observations and errors. */
function partsOf(memo: Memo, { task, artifacts, cleanup }: Facts): Record<string, string> {
  const parts: Record<string, string> = { task: memo.of(taskPart, task), artifacts: memo.of(artifactsPart, artifacts) };
  for (const name in cleanup) parts[name] = memo.of(resourcePart, cleanup[name] as ResourceFacts);
  return parts;
}

function hasErrors({ errors }: { readonly errors: readonly RecordedError[] }): boolean {
  return errors.some(({ resolvedBy }) => resolvedBy === null);
}

/** What the nodes of one search share. */
interface Family {
  readonly memo: Memo;
  readonly plan: Plan;
  readonly nodes: Table<ProjectionNode>;
  steps: number;
}

/** The values of the real projections after some events. Values that differ only in history share one node, and a node
 * remembers where each event leads from it. */
export class ProjectionNode {
  readonly id: number;
  readonly parts: Readonly<Record<string, string>>;
  readonly facts: Facts;
  readonly record: RunRecord;
  /** The step of a move that has no event. */
  readonly unchanged: ProjectionStep;
  readonly #family: Family;
  /** Each event with its step. */
  #steps: readonly unknown[] = noPairs;

  private constructor(family: Family, facts: Facts, parts: Record<string, string>, record: RunRecord) {
    this.id = family.steps++;
    this.#family = family;
    this.facts = facts;
    this.parts = parts;
    this.record = record;
    this.unchanged = { id: this.id, before: record, event: undefined, after: record, projection: this };
  }

  static initial(memo: Memo, plan: Plan): ProjectionNode {
    const facts = factsProjection.initial(plan);
    const family = { memo, plan, nodes: new Table<ProjectionNode>(Infinity), steps: 0 };
    return new ProjectionNode(family, facts, partsOf(memo, facts), assembleRecord(plan, facts, at, at));
  }

  after(event: NewEvent): ProjectionStep {
    const known = valueAfter<ProjectionStep>(this.#steps, event);
    if (known !== undefined) return known;
    const family = this.#family;
    const { memo, plan } = family;
    const facts = factsAfter(memo, plan, this.facts, event);
    const parts = partsOf(memo, facts);
    const after = assembleRecord(plan, facts, at, at, memo.of(usageOf, plan, facts.usage));
    // A node with errors is kept apart from one without. Otherwise a defect that drops errors might never meet any.
    const isTroubled =
      hasErrors(after.task) || hasErrors(after.artifacts) || Object.values(after.cleanup.resources).some(hasErrors);
    const identity = [isTroubled, facts.usage.released, facts.usage.billedMicros, ...Object.values(parts)];
    const projection = family.nodes.at(identity, () => new ProjectionNode(family, facts, parts, after));
    const step = { id: family.steps++, before: this.record, event, after, projection };
    if (family.memo.remembers) this.#steps = this.#steps.toSpliced(0, 0, event, step);
    return step;
  }
}
