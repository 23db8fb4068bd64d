import type { NewEvent } from '../events/event.js';
import type { ProcessResult } from '../events/report.js';
import { hostIn, type Plan } from '../events/request.js';
import type { FakeFile, FakeResource, World } from '../fake-backend/provider-state.js';

/**
 * How a task's function ended. `platform`: it threw the error of a call that the host did not refuse. `outlived`: the
 * task ended first.
 */
export type FunctionTruth = 'passed' | 'failed' | 'platform' | 'outlived';

/** What the fake world cannot know of a task, since it happens on the controller's side. */
export interface ControllerSide {
  /** When the controller's wait for the task ends. Infinity until the task is sent. */
  readonly waitEndsAt: number;
  readonly function: FunctionTruth | null;
  /** A crash, a failed call or a pause has come between the task's function and its host. */
  readonly cutOff: boolean;
  /** The process that ran the function has died. */
  readonly died: boolean;
  /** An adapter has answered with nonsense in place of the task's report. */
  readonly garbled?: boolean;
  readonly session?: SessionTruth;
  /** In a run with no host: no living process has a secret that only a create's answer held. */
  readonly secretLost?: boolean;
}

/** What has really happened to a session, and to the one command that its callers send. */
export interface SessionTruth {
  /** The ids that the host has claimed for the command. It runs once for each. */
  readonly claims: readonly string[];
  readonly isRunning: boolean;
  /** It has had no call for `idleMs`. */
  readonly isIdle: boolean;
  readonly isPastDeadline: boolean;
}

/** Whether an event, once the task is sent, shows something coming between its function and its host. */
export function cutsOff({ type, data }: NewEvent): boolean {
  if (type === 'task.sessionCallFailed') return data.error.retryAfterMs !== undefined;
  return type === 'run.resumed' || type === 'task.callFailed' || type === 'task.waitEnded';
}

interface TaskTruth extends ControllerSide {
  readonly running: boolean;
  /** How it ended, once it has. */
  readonly result: ProcessResult | null;
  /** It was running when the controller's wait ended. */
  readonly outlivedWait: boolean;
  readonly files: Readonly<Record<string, FakeFile>>;
  readonly prepared: FakeResource['prepared'];
}

/** What really happened to one run, whatever its record says. */
export interface Truth {
  readonly resources: Readonly<
    Record<
      string,
      {
        readonly created: number;
        /** It exists under this run's labels. */
        readonly exists: boolean;
        readonly changedOwner: boolean;
        /** @internal A delete or a restore has reached it. */
        readonly deleted: boolean;
      }
    >
  >;
  /** How many executes reached the host. */
  readonly executes: number;
  readonly taskStarted: boolean;
  /** The task ran past its deadline, was stopped at it, or still runs though the controller's wait has ended. */
  readonly taskTimedOut: boolean;
  readonly foreignDeleted: number;
  readonly unguardedDeletes: number;
  /** @internal */
  readonly task: TaskTruth;
}

export function truthOf(world: World, { labels, inventory, request }: Plan, now: number, side: ControllerSide): Truth {
  const resources: Record<string, Truth['resources'][string]> = {};
  let host: FakeResource | undefined;
  let executes = 0;
  let foreignDeleted = 0;
  let unguardedDeletes = 0;
  for (const { resource } of inventory) {
    const provider = world[resource];
    const own = { created: 0, exists: false, changedOwner: false, deleted: false };
    resources[resource] = own;
    foreignDeleted += provider?.foreignDeleted ?? 0;
    unguardedDeletes += provider?.unguardedDeletes ?? 0;
    for (const made of provider?.created ?? []) {
      if (made.labels.run !== labels.run) continue;
      own.created++;
      own.exists ||= made.alive && !made.foreign;
      own.changedOwner ||= made.foreign;
      own.deleted ||= made.deleted;
      executes += made.executes;
      if (resource === 'host' && !host?.process) host = made;
    }
  }

  const process = host?.process ?? null;
  const running = process !== null && now < process.endsAt;
  const result = process === null || running ? null : process.result;
  const outlivedWait = process !== null && now >= side.waitEndsAt && process.endsAt > side.waitEndsAt;
  const ranOver = result !== null && (result.timedOut === true || result.durationMs > request.deadlineMs);
  const heldTooLong = !hostIn(inventory) && side.session?.isPastDeadline === true;
  return {
    resources,
    executes,
    taskStarted: process !== null,
    taskTimedOut: ranOver || (running && outlivedWait) || heldTooLong,
    foreignDeleted,
    unguardedDeletes,
    task: { running, result, outlivedWait, files: process?.files ?? {}, prepared: host?.prepared ?? 'no', ...side },
  };
}
