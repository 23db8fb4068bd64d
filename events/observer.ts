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

/** Called each time a controller starts to drive a run, with the events that were in the log already. */
export type Observer = (runId: string, history: readonly RunEvent[]) => RunObserver;
