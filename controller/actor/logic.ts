import type { ActorLogic, AnyActorScope } from 'xstate';
import type { RunRecord } from '../../projections/record.js';
import { newId } from '../driving/submit.js';
import type { RunRequest } from '../requests/request.js';
import type { Ending, Kind } from './kinds.js';
import { ActorRun, type Rejoin, type Update } from './run.js';
import { type PlainSnapshot, type RunSnapshot, snapshotOf } from './snapshot.js';

type Received = Update | Ending | { readonly type: 'xstate.stop' };

/** A snapshot's run is found by its context, which XState keeps when it copies a snapshot. */
const runs = new WeakMap<RunSnapshot['context'], ActorRun>();

/** The logic of one kind of actor. Its callers give it a public type. */
export function logicOf(kind: Kind): unknown {
  const underWay = new Set<Promise<RunRecord | undefined>>();
  const { handleName, verdict } = kind;

  function withRun(plain: PlainSnapshot, run: ActorRun | undefined): RunSnapshot {
    if (run !== undefined) runs.set(plain.context, run);
    const isInUse = plain.status === 'active' && plain.context.regions.task === 'parked';
    return snapshotOf(plain, handleName ? { [handleName]: isInUse ? run?.handle : undefined } : {});
  }

  function getInitialSnapshot({ self }: AnyActorScope, input: RunRequest | undefined): RunSnapshot {
    // XState would pass the input to inspectors in its `xstate.init` event, with every `env` value in it.
    if ('options' in self) Object.assign(self.options as object, { input: undefined });
    // The id is chosen before anything starts, so that even the first snapshot names the run that a restore must join.
    const runId = input?.id ?? newId();
    const run = new ActorRun(kind, { request: { ...input, id: runId } });
    const context = { runId, seq: 0, regions: {} };
    return withRun({ status: 'active', output: undefined, error: undefined, context }, run);
  }

  function transition(snapshot: RunSnapshot, event: Received, { defer }: AnyActorScope): RunSnapshot {
    if (snapshot.status !== 'active') return snapshot;
    const { context } = snapshot;
    const run = runs.get(context);
    switch (event.type) {
      case 'cancel':
      case 'finish':
      case 'release':
        if (event.type === 'cancel' || event.type === verdict) defer(() => run?.end(event));
        return snapshot;
      case 'xstate.stop': {
        // Resources that the parent has had were used to their end. A session passes only on a clear verdict.
        const type = verdict === 'release' && context.regions.task === 'parked' ? 'release' : 'cancel';
        defer(() => run?.end({ type }));
        return withRun({ ...snapshot, status: 'stopped' }, run);
      }
      case 'closeout.moved': {
        const { runId, seq, regions } = event;
        // A restored actor hears the history again, and must not go back in time.
        if (runId === context.runId && seq <= context.seq) return snapshot;
        return withRun({ ...snapshot, context: { runId, seq, regions } }, run);
      }
      case 'closeout.joined':
        return withRun(snapshot, run);
      case 'closeout.done':
        return withRun({ ...snapshot, status: 'done', output: event.record }, run);
      case 'closeout.error':
        return withRun({ ...snapshot, status: 'error', error: event.error }, run);
      default:
        return snapshot;
    }
  }

  const logic: ActorLogic<RunSnapshot, Received, RunRequest | undefined> = {
    getInitialSnapshot,
    transition,
    start({ status, context }, scope) {
      const done = status === 'active' && runs.get(context)?.drive(context.runId, scope);
      if (!done) return;
      const forget = (): boolean => underWay.delete(done);
      underWay.add(done);
      done.then(forget, forget);
    },
    getPersistedSnapshot: (snapshot) => ({ ...snapshot, ...runs.get(snapshot.context)?.toPersist() }),
    restoreSnapshot(persisted) {
      const { request, cancelled, ending, ...plain } = persisted as PlainSnapshot & Rejoin;
      return withRun({ ...plain, context: { ...plain.context } }, new ActorRun(kind, { request, cancelled, ending }));
    },
  };
  async function settled(): Promise<RunRecord[]> {
    const waited = [...underWay];
    await Promise.allSettled(waited);
    return (await Promise.all(waited)).filter((record) => record !== undefined);
  }
  return { ...logic, settled };
}
