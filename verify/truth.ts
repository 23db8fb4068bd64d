import type { Plan } from '../events/request.js';
import type { World } from '../fake-backend/provider-state.js';

/** How a task's function ended. `platform`: it threw the error of a call that the host did not refuse. */
export type FunctionTruth = 'passed' | 'failed' | 'platform';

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
      }
    >
  >;
  /** How many executes reached the host. */
  readonly executes: number;
  readonly taskStarted: boolean;
  /** The task ran past its deadline, or was stopped at it. */
  readonly taskTimedOut: boolean;
  readonly foreignDeleted: number;
  readonly unguardedDeletes: number;
}

export function truthOf(world: World, { labels, inventory, request }: Plan, now: number): Truth {
  const resources: Record<string, Truth['resources'][string]> = {};
  const truth = {
    resources,
    executes: 0,
    taskStarted: false,
    taskTimedOut: false,
    foreignDeleted: 0,
    unguardedDeletes: 0,
  };
  for (const { resource } of inventory) {
    const provider = world[resource];
    const own = { created: 0, exists: false, changedOwner: false };
    resources[resource] = own;
    truth.foreignDeleted += provider?.foreignDeleted ?? 0;
    truth.unguardedDeletes += provider?.unguardedDeletes ?? 0;
    for (const { labels: made, alive, foreign, executes, process } of provider?.created ?? []) {
      if (made.run !== labels.run) continue;
      own.created++;
      own.exists ||= alive && !foreign;
      own.changedOwner ||= foreign;
      truth.executes += executes;
      truth.taskStarted ||= process !== null;
      if (process === null || now < process.endsAt) continue;
      truth.taskTimedOut ||= process.result.timedOut === true || process.result.durationMs > request.deadlineMs;
    }
  }
  return truth;
}
