import * as z from 'zod';
import { badRequest } from '../../events/errors.js';
import type { RunEvent } from '../../events/event.js';
import { scheduleOf } from '../../machines/activity.js';
import type { RunRecord } from '../../projections/record.js';
import { sleep } from '../../util/clock.js';
import { Call, unwatched } from '../calls/call.js';
import { join } from '../driving/takeover.js';
import type { Runtime } from '../runtime/runtime.js';
import { systemClock } from '../runtime/system-clock.js';
import type { CallingRun } from '../task/driven-run.js';
import type { RunSecrets } from '../task/secrets.js';
import type { HeldSessions } from './held.js';
import type { SessionLog } from './session-log.js';

// What the handles to a session and to resources with no host have in common.

/** Passes on a run's events after `afterSeq`, whichever process logs them, until `until` aborts. It throws on a close. */
export type Watch = (afterSeq: number, onEvent: (event: RunEvent) => void, until: AbortSignal) => Promise<void>;

export interface Holding {
  /** Aborts once the task is known to have ended. */
  readonly signal: AbortSignal;
  readonly watch: Watch;
  /** Waits until a run whose task has ended is closed or at rest. */
  seeOut(): Promise<RunRecord>;
}

const watchMs = 250;

/** Has the controller end the run when its time runs out. */
export function holdingOf(runtime: Runtime, held: HeldSessions, log: SessionLog): Holding {
  const { runId } = log;
  const signal = held.hold(runId, scheduleOf(log.state, runtime.clock.now(), false).dueAt ?? 0);
  log.onEnded = () => held.ended(runId);
  if (log.hasEnded) log.onEnded();
  return {
    signal,
    async seeOut() {
      held.ended(runId);
      const record = await join(runtime, runId, {});
      if (record.usage.reservation.status === 'released') held.forget(runId);
      return record;
    },
    async watch(afterSeq, onEvent, until) {
      let seq = afterSeq;
      let isFailing = false;
      for (let isLast = false; !isLast; ) {
        isLast = until.aborted;
        if (!isLast) runtime.assertOpen();
        try {
          for (const event of await log.eventsAfter(seq)) {
            seq = event.seq;
            onEvent(event);
          }
          if (seq > log.seq) await log.catchUp();
          isFailing = false;
        } catch (error) {
          // The resources outlast an outage of the store, so their watcher does too.
          if (!isFailing && !runtime.closing) runtime.onError(error);
          isFailing = true;
        }
        // On a virtual clock, this wait would run through the deadline while the caller is at work.
        if (!until.aborted) await sleep(systemClock, watchMs, until);
      }
    },
  };
}

/** A parked run, as a process that does not drive it makes calls for it. */
export function callingRunOf(runtime: Runtime, log: SessionLog, secrets: RunSecrets): CallingRun {
  const { plan } = log.state;
  return {
    runtime,
    backend: runtime.backend(plan.request.backend, plan),
    journal: log,
    secrets,
    newCall: (resource) => new Call(runtime.clock, plan.request.params[resource] ?? {}, unwatched, secrets),
    unreachable: undefined,
    isHandle: true,
  };
}

const exitCodes = z.int().min(0).max(255).default(0);

export function exitCodeOf(method: string, given: unknown): number {
  const exitCode = exitCodes.safeParse(given).data;
  if (exitCode === undefined) throw badRequest(`${method}'s exitCode must be a whole number from 0 to 255.`);
  return exitCode;
}
