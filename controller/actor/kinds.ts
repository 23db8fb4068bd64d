import { CloseoutError } from '../../events/errors.js';
import type { RunEvent } from '../../events/event.js';
import type { Json } from '../../events/resource.js';
import type { RunRecord } from '../../projections/record.js';
import type { Controller } from '../controller.js';
import type { RunRequest } from '../requests/request.js';
import type { RunCallbacks } from '../runtime/options.js';
import type { Holding } from '../sessions/parked.js';

/** An event with which a parent ends its run's task. */
export interface Ending {
  readonly type: 'cancel' | 'finish' | 'release';
  readonly exitCode?: number;
  readonly result?: Json;
}

/** One actor's run, as its work sees it. `signal` aborts on a cancel. */
export interface Job extends Pick<RunCallbacks, 'signal' | 'onOutput'> {
  readonly runId: string;
  /** Undefined where the run can only be joined. */
  readonly request: RunRequest | undefined;
  readonly ending: Promise<Ending>;
  /** It may be given an event again. */
  onEvent(event: RunEvent): void;
  /** Puts a handle in the snapshot, and gives the `seq` of the last event that the actor has had. */
  hold(handle: object): number;
}

/** How the actors of a run, a session and resources with no host differ. */
export interface Kind {
  /** The member of the snapshot that has the handle while the run is parked. */
  readonly handleName?: 'session' | 'resources';
  /** The event, beside `cancel`, that ends the task. */
  readonly verdict?: 'finish' | 'release';
  readonly joinsByRequest?: boolean;
  /** When the controller closes, the actor stays as it is, and does not fail. */
  readonly suspends: boolean;
  work(job: Job): Promise<RunRecord>;
}

function hasCode(error: unknown, code: CloseoutError['code']): boolean {
  return error instanceof CloseoutError && error.code === code;
}

export function runKind(controller: Controller, suspends: boolean): Kind {
  async function work({ runId, request, signal, onEvent, onOutput }: Job): Promise<RunRecord> {
    if (request) return controller.run(request, { signal, onEvent, onOutput });
    // `resume` gives no events for a run that is closed already, and the chart needs them.
    (await controller.events(runId)).forEach(onEvent);
    const record = await controller.resume(runId, { signal, onEvent, onOutput });
    // Where `run` throws because the controller has closed, `resume` gives the record so far.
    if (record.usage.reservation.status === 'released' || record.phase === 'needs-reconciliation') return record;
    throw new CloseoutError('closed', `The controller closed while run ${record.runId} was open.`);
  }
  return { suspends, work };
}

interface Taken extends Pick<Holding, 'signal' | 'watch'> {
  readonly handle: object;
  end(ending: Omit<Ending, 'type'>): Promise<RunRecord>;
}

/** Holds a parked run until its parent ends it, or it ends otherwise. */
async function holding(controller: Controller, job: Job, take: () => Promise<Taken>): Promise<RunRecord> {
  const { runId, onEvent } = job;
  let taken: Taken;
  try {
    taken = await take();
  } catch (error) {
    // A run that has ended gives no handle, and its record is the output, as that of any failed task is.
    const record = hasCode(error, 'not-allowed') ? await controller.record(runId) : undefined;
    if (!record?.task.outcome) throw error;
    (await controller.events(runId)).forEach(onEvent);
    return record;
  }

  const { handle, signal, watch, end } = taken;
  async function ended(): Promise<RunRecord> {
    const byItself = new Promise<undefined>((resolve) => {
      if (signal.aborted) resolve(undefined);
      signal.addEventListener('abort', () => resolve(undefined));
    });
    const ending = await Promise.race([job.ending, byItself]);
    if (ending?.type === 'cancel') return controller.cancel(runId);
    return end(ending ?? {}).catch(async (error: unknown) => {
      // The actor fails on a verdict that is refused, and nobody else would end the run.
      if (hasCode(error, 'bad-request')) await controller.cancel(runId);
      throw error;
    });
  }
  const until = new AbortController();
  const watching = watch(job.hold(handle), onEvent, until.signal);
  const record = ended().finally(() => until.abort());
  return (await Promise.all([record, watching]))[0];
}

export function sessionKind(controller: Controller): Kind {
  const work = (job: Job): Promise<RunRecord> =>
    holding(controller, job, async () => {
      const { runId, request, signal, onEvent } = job;
      const session = await (request ? controller.open(request, { signal, onEvent }) : controller.attach(runId));
      return { ...session, handle: session, end: ({ exitCode, result }) => session.finish({ exitCode, result }) };
    });
  return { handleName: 'session', verdict: 'finish', suspends: true, work };
}

export function resourcesKind(controller: Controller): Kind {
  const work = (job: Job): Promise<RunRecord> =>
    holding(controller, job, async () => {
      const { request, signal, onEvent } = job;
      const held = await controller.acquire(request, { signal, onEvent });
      return { ...held, handle: held.resources, end: ({ exitCode }) => held.release({ exitCode }) };
    });
  return { handleName: 'resources', verdict: 'release', joinsByRequest: true, suspends: true, work };
}
