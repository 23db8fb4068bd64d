import type { ControllerOptions } from '../../../controller/runtime/options.js';
import type { TaskRecord } from '../../../projections/record.js';
import type { Clock } from '../../../util/clock.js';

/** What a service tells its caller about a job or a session. */
export interface ServiceAnswer {
  /** Null until the task has ended. */
  readonly outcome: TaskRecord['outcome'];
  /** Every resource is verified gone. Leave it out if the service does not say. */
  readonly cleanedUp?: boolean | undefined;
}

/** One process of a service, as its callers reach it. It needs `submit` and `read`, or `exec`. */
export interface ServiceUnderTest {
  /** Takes a job that runs `argv`. The caller sends the same `id` again if it is not sure that the job arrived. */
  submit?(id: string, argv: string[]): unknown;
  /** Null if the service does not know the job. */
  read?(id: string): Promise<ServiceAnswer | null> | ServiceAnswer | null;
  cancel?(id: string): unknown;
  /**
   * Runs a command in a session, which it opens if need be. Calls are numbered from 1, and the caller sends each until
   * it is answered. Null says that the command was cut short.
   */
  exec?(
    session: string,
    call: number,
    argv: string[],
  ): Promise<{ readonly exitCode: number | null; readonly stdout: string } | null>;
  /** Ends the session. Null if there is none. */
  finish?(session: string): Promise<ServiceAnswer | null>;
  /** What the process does on SIGTERM. */
  shutDown?(): unknown;
}

/** What each process of a service starts with. */
export interface ServiceContext {
  /** For `createController`. Set the service's own timers on this `clock`, which is virtual. */
  readonly options: ControllerOptions & { readonly clock: Clock };
  /** Stands in for the service's own database: it outlives a restart, and each script starts with an empty one. */
  readonly data: Map<string, unknown>;
  /** The same object, except that time stands still during each of its async calls. Use it for all real I/O. */
  still<Target extends object>(target: Target): Target;
}

export type StartService = (context: ServiceContext) => ServiceUnderTest | Promise<ServiceUnderTest>;

export const serviceRules = [
  'answers',
  'outcome-true',
  'cleanup-true',
  'job-kept',
  'job-runs-once',
  'cancel-stops',
  'cancelled-only-if-asked',
  'command-runs-once',
  'result-true',
  'finish-ends',
  'nothing-abandoned',
  'tells-the-end',
] as const;

export type ServiceRule = (typeof serviceRules)[number];
