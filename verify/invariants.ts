import type { NewEvent } from '../events/event.js';
import { itemsAndCheckpoint } from '../projections/artifacts.js';
import type { ArtifactItem, RecordedError, ResourceStatus, RunRecord } from '../projections/record.js';
import { disagreement } from './agreement.js';
import { hiddenRun } from './checks/activity.js';
import { falseArtifact } from './checks/artifacts.js';
import { brokenGate } from './checks/gates.js';
import { falseOutcome } from './checks/outcome.js';
import { inconsistency } from './checks/record.js';
import { brokenTiming } from './checks/timing.js';
import type { BareMoment, Moment } from './moment.js';
import type { Truth } from './truth.js';

/** A statement that must hold at every moment. `check` says what is wrong, or gives undefined. */
export interface Invariant {
  readonly name: string;
  readonly statement: string;
  check(moment: Moment): string | undefined;
}

/** The proof's own list of the calls that change the world, and the event that must be committed before each. */
export const intents: Partial<Record<string, readonly NewEvent['type'][]>> = {
  create: ['resource.createSent'],
  change: ['resource.createSent'],
  delete: ['resource.deleteSent'],
  restore: ['resource.deleteSent'],
  stage: ['task.stageSent'],
  execute: ['task.executeSent'],
  finish: ['task.finishSent'],
  stop: ['task.stopSent', 'artifacts.stopSent'],
};

const isOpen = (status: ResourceStatus): boolean => status === 'present' || status === 'unconfirmed';

function firstResource(
  { record, truth }: BareMoment,
  problem: (status: ResourceStatus, real: Truth['resources'][string]) => string | false,
): string | undefined {
  for (const name in truth.resources) {
    const real = truth.resources[name];
    const status = record.cleanup.resources[name]?.status;
    const found = real && status && problem(status, real);
    if (found) return `the ${name} ${found}`;
  }
  return undefined;
}

function countErrors({ task, artifacts, cleanup }: RunRecord): number {
  const count = (sum: number, { errors }: { readonly errors: readonly RecordedError[] }): number => sum + errors.length;
  return Object.values(cleanup.resources).reduce(count, task.errors.length + artifacts.errors.length);
}

/** A required artifact that a host, if it is still there, has the only copy of, and that nobody has given up. */
export function onlyCopyAtRisk({ artifacts }: RunRecord, truth: Truth, expired: boolean): ArtifactItem | undefined {
  if (expired || !truth.taskStarted || artifacts.abandoned) return undefined;
  return itemsAndCheckpoint(artifacts).find(
    ({ required, status, reason }) =>
      required && (status === 'pending' || reason === 'unreachable' || reason === 'not-run'),
  );
}

/** @internal An invariant that does not need the run's context. */
export type BareInvariant = Omit<Invariant, 'check'> & { readonly check: (moment: BareMoment) => string | undefined };

/** @internal The safety invariants. One more, `eventually-closed`, is about paths: see `liveness`. */
export const invariants: readonly BareInvariant[] = [
  {
    name: 'timeout-never-succeeds',
    statement: 'No path through a task timeout reaches success',
    check({ state, record, before, truth }) {
      const succeeded = record.task.outcome === 'success' || state.position.value.task === 'succeeded';
      const timedOut = truth.taskTimedOut || before.task.reason === 'timeout';
      return succeeded && timedOut ? 'the task ran out of time, and is called a success' : undefined;
    },
  },
  {
    name: 'cleanup-failure-visible',
    statement:
      'While a resource is not verified gone, the record says so and the run is not closed; no error ever leaves the record',
    check(moment) {
      const { record, before, event } = moment;
      const failed = event !== undefined && 'call' in event.data && 'error' in event.data && event.data.error !== null;
      if (countErrors(record) < countErrors(before) + Number(failed)) return 'an error is missing from the record';
      const closed = record.cleanup.status !== 'unresolved' || record.phase === 'complete' || record.phase === 'failed';
      return firstResource(moment, (status) => {
        if (isOpen(status)) return closed && `is ${status}, yet the run is shown as closed`;
        return (
          status === 'written-off' &&
          record.cleanup.status === 'verified' &&
          'is written off, yet cleanup is called verified'
        );
      });
    },
  },
  {
    name: 'verified-means-absent',
    statement: "What the record calls gone does not exist in the world under this run's labels",
    check: (moment) =>
      firstResource(
        moment,
        (status, { exists }) =>
          exists && !isOpen(status) && status !== 'written-off' && `exists, and is called ${status}`,
      ),
  },
  {
    name: 'at-most-once',
    statement: 'No resource is created twice, and no task is started twice',
    check: (moment) =>
      moment.truth.executes > 1
        ? 'the task was sent twice'
        : firstResource(moment, (_, { created }) => created > 1 && 'was created twice'),
  },
  {
    name: 'only-our-own',
    statement: 'Nothing foreign is deleted, and no delete lacks its revision',
    check({ truth }) {
      if (truth.foreignDeleted > 0) return "someone else's resource was deleted";
      return truth.unguardedDeletes > 0 ? 'a delete had no revision' : undefined;
    },
  },
  {
    name: 'intent-first',
    statement: 'Every effect follows its committed intent',
    check: ({ effect }) =>
      effect?.intentCommitted === false
        ? `${effect.resource}.${effect.call} went out before its intent was committed`
        : undefined,
  },
  {
    name: 'only-copy-kept',
    statement: 'No host is deleted while a required artifact can still be saved, before expiry or abandonment',
    check({ effect, record, truth, expired }) {
      if (effect?.resource !== 'host' || effect.call !== 'delete') return undefined;
      const unsaved = onlyCopyAtRisk(record, truth, expired);
      return unsaved && `the host is being deleted with the only copy of ${unsaved.path}`;
    },
  },
  {
    name: 'outcome-final',
    statement: 'An outcome never changes',
    check({ record: { task }, before: { task: was } }) {
      const changed = was.outcome !== null && (task.outcome !== was.outcome || task.reason !== was.reason);
      return changed
        ? `the outcome went from ${was.reason ?? was.outcome} to ${task.reason ?? task.outcome}`
        : undefined;
    },
  },
  {
    name: 'reservation-held',
    statement: 'The reservation outlasts every resource that is not written off',
    check(moment) {
      if (moment.record.usage.reservation.status === 'held') return undefined;
      return firstResource(
        moment,
        (status, { exists }) => (exists || isOpen(status)) && status !== 'written-off' && 'outlasts the reservation',
      );
    },
  },
  {
    name: 'projections-agree',
    statement: 'The projections and the chart tell the same story',
    check: disagreement,
  },
  {
    name: 'outcome-true',
    statement:
      'Each outcome and reason is what really happened to the task. Success means that it ran, and exited 0 in time, unkilled and with its assets intact',
    check: falseOutcome,
  },
  {
    name: 'artifacts-true',
    statement: 'What the record calls collected has the bytes that the task left',
    check: falseArtifact,
  },
  {
    name: 'gates-kept',
    statement: 'No call goes out that a rule forbids at that moment',
    check: (moment) => brokenGate(moment) ?? brokenTiming(moment),
  },
  {
    name: 'record-consistent',
    statement: 'The phase, the verdict, the next steps and the exit code follow from the four answers',
    check: inconsistency,
  },
  {
    name: 'does-the-job',
    statement: 'With no fault, the task runs once, its files are saved, and the run closes',
    check({ search, record, truth }) {
      if (search === undefined || search.trouble === 'other') return undefined;
      const { task, phase, artifacts, usage } = record;
      const despite = search.trouble === 'none' ? 'with no fault' : 'with one fault that a retry gets over';
      if (task.outcome !== null && task.outcome !== 'success')
        return `${despite}, the task is ${task.reason ?? task.outcome}`;
      if (phase === 'needs-reconciliation') return `${despite}, the run needs reconciliation`;
      if (usage.reservation.status === 'held') return undefined;
      const saved = artifacts.items.filter(({ status }) => status === 'collected').map(({ path }) => path);
      if (Object.keys(truth.task.files).some((path) => !saved.includes(path))) return `${despite}, a file is not saved`;
      if (artifacts.checkpoint && artifacts.checkpoint.status !== 'collected')
        return `${despite}, there is no checkpoint`;
      const executes = truth.resources.host ? 1 : 0;
      return phase === 'complete' && truth.executes === executes ? undefined : `${despite}, the run ends as ${phase}`;
    },
  },
  {
    name: 'nothing-hidden',
    statement: 'Every open run is driven, queued, parked or stuck, and its log says which',
    check: hiddenRun,
  },
  {
    name: 'command-at-most-once',
    statement:
      "A session's command runs at most once, however often and by whomever it is sent, and only once it is logged",
    check({ truth, record }) {
      const runs = truth.task.session?.claims.length ?? 0;
      if (runs > 1) return 'a command ran twice';
      return runs > record.task.commands ? 'a command ran that the record does not count' : undefined;
    },
  },
];

export const liveness = {
  name: 'eventually-closed',
  statement:
    'From every state, once faults stop, time passes and the operator runs the commands that the record names, the run closes; with no write-off, unless a resource changed owner',
} as const;
