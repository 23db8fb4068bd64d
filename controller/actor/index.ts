import { randomBytes } from 'node:crypto';
import type { ActorLogic, AnyActorScope, Snapshot } from 'xstate';
import type { OutputChunk } from '../../backends/host.js';
import type { RunEvent } from '../../events/event.js';
import type { ChartValue } from '../../machines/chart.js';
import type { RunRecord } from '../../projections/record.js';
import type { Controller } from '../controller.js';
import type { RunRequest } from '../requests/request.js';
import { ActorRun, type Rejoin, type Update } from './run.js';

/** A run actor's snapshot. Its `output` is the record. It never holds the request. */
export type RunSnapshot<Name extends string = string> = Snapshot<RunRecord<Name>> & {
  readonly context: {
    /** Known from the start. After a retry, it is the retry's. */
    readonly runId: string;
    /** Of the last event that moved a region, or 0 until the run is logged. */
    readonly seq: number;
    /** The state of each region of the chart. Empty until the run is logged. */
    readonly regions: Partial<ChartValue<Name>>;
  };
};

/** Actor logic for one run. Its input is the request, and it emits each committed event and the task's output. */
export interface RunLogic<Name extends string = string>
  extends ActorLogic<
    RunSnapshot<Name>,
    { readonly type: 'cancel' },
    RunRequest<Name>,
    AnyActorScope['system'],
    { readonly type: 'event'; readonly event: RunEvent } | { readonly type: 'output'; readonly chunk: OutputChunk }
  > {
  /**
   * Waits for every run of this logic that is under way, also those whose actors have been stopped, and gives their
   * records. If `controller.run` threw for one of them, it throws that once the others are done.
   */
  settled(): Promise<RunRecord<Name>[]>;
}

/** A snapshot is plain data, so its run is found by its context. */
const runs = new WeakMap<RunSnapshot['context'], ActorRun>();

function withContext(snapshot: Snapshot<RunRecord>, context: RunSnapshot['context'], run?: ActorRun): RunSnapshot {
  if (run !== undefined) runs.set(context, run);
  return { ...snapshot, context };
}

function getInitialSnapshot({ self }: AnyActorScope, input: RunRequest): RunSnapshot {
  // XState would pass the input to inspectors in its `xstate.init` event, with every `env` value in it.
  if ('options' in self) Object.assign(self.options as object, { input: undefined });
  // The id is chosen before anything starts, so that even the first snapshot names the run that a restore must join.
  const runId = input?.id ?? randomBytes(8).toString('hex');
  const run = new ActorRun({ request: { ...input, id: runId } });
  return withContext({ status: 'active', output: undefined, error: undefined }, { runId, seq: 0, regions: {} }, run);
}

function transition(
  snapshot: RunSnapshot,
  event: Update | { readonly type: 'cancel' | 'xstate.stop' },
  { defer }: AnyActorScope,
): RunSnapshot {
  if (snapshot.status !== 'active') return snapshot;
  const { context } = snapshot;
  const run = runs.get(context);
  switch (event.type) {
    case 'cancel':
    case 'xstate.stop':
      defer(() => run?.cancel());
      return event.type === 'cancel' ? snapshot : { ...snapshot, status: 'stopped' };
    case 'closeout.moved': {
      const { runId, seq, regions } = event;
      // A restored actor hears the history again, and must not go back in time.
      if (runId === context.runId && seq <= context.seq) return snapshot;
      return withContext(snapshot, { runId, seq, regions }, run);
    }
    case 'closeout.done':
      return { ...snapshot, status: 'done', output: event.record };
    case 'closeout.error':
      return { ...snapshot, status: 'error', error: event.error };
    default:
      return snapshot;
  }
}

/**
 * Makes logic that an XState machine can invoke or spawn. A failed task is output, and the actor errors only where
 * `controller.run` would throw. The event `cancel` cancels the run, and so does stopping the actor or its parent.
 * An actor that is restored from a persisted snapshot joins the same run.
 */
export function runLogic<Name extends string>(controller: Controller<Name>): RunLogic<Name> {
  const underWay = new Set<Promise<RunRecord>>();
  const logic: RunLogic = {
    getInitialSnapshot,
    transition,
    start({ status, context }, scope) {
      const done = status === 'active' && runs.get(context)?.drive(controller as Controller, context.runId, scope);
      if (!done) return;
      const forget = (): boolean => underWay.delete(done);
      underWay.add(done);
      done.then(forget, forget);
    },
    getPersistedSnapshot: (snapshot) => ({ ...snapshot, ...runs.get(snapshot.context)?.toPersist() }),
    restoreSnapshot(persisted) {
      const { request, cancelled, ...snapshot } = persisted as RunSnapshot & Rejoin;
      return withContext(snapshot, { ...snapshot.context }, new ActorRun({ request, cancelled }));
    },
    async settled() {
      const waited = [...underWay];
      await Promise.allSettled(waited);
      return Promise.all(waited);
    },
  };
  // The controller's records have the names that its type promises.
  return logic as unknown as RunLogic<Name>;
}
