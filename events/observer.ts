import type { Command, Reply } from './command.js';
import type { RunEvent } from './event.js';

/** Watches one run while this controller drives it. It can change nothing, and what it throws goes to `onError`. */
export interface RunObserver {
  /** Called for each new event once it is committed. */
  event?(event: RunEvent): void;
  /** Called as a call goes out. The function that it returns gets the reply. */
  call?(command: Command, scope: string): (reply: Reply) => void;
  /** The driver has stopped: the run is closed, at rest or left to another driver, or the store failed. */
  stopped?(error: unknown): void;
}

/** Watches the runs of a controller. */
export interface Observer {
  /** Called each time the controller starts to drive a run, with the events that were in the log already. */
  (runId: string, history: readonly RunEvent[]): RunObserver;
  /** A parked run has no driver. This is called as the controller takes a handle to one, and adds or finds events there. */
  parked?(runId: string, eventsAfter: (seq: number) => Promise<readonly RunEvent[]>): unknown;
}

/** The stored event behind each event that a run actor sends to its chart. Only closeout's own inspector looks here. */
export const mirroredEvents = new WeakMap<object, RunEvent>();
