import { isConflict, takeOver } from '../driving/takeover.js';
import { findRun } from '../log/history.js';
import type { Runtime } from '../runtime/runtime.js';
import { everyOf } from '../runtime/system-clock.js';
import { acquiredSecrets } from '../task/acquired-secrets.js';
import { hasEnded } from './session-log.js';

const tickMs = 250;
/** How soon to look again at a session that another process drives, or that could not be read. */
const lookAgainMs = 5000;

/**
 * Ends the parked runs that one controller has handles to, once they are idle or past their deadline. Until then it makes no
 * call, and keeps no process alive.
 */
export class HeldSessions {
  readonly #runtime: Runtime;
  /** When each is next worth a look, and what tells its handles that it has ended. */
  readonly #held = new Map<string, { dueAt: number; readonly ended: AbortController }>();
  #stopTicking: (() => void) | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Gives the signal that aborts once the session is known to have ended. */
  hold(runId: string, dueAt: number): AbortSignal {
    const entry = this.#held.get(runId) ?? { dueAt, ended: new AbortController() };
    this.#held.set(runId, entry);
    this.#stopTicking ??= everyOf(this.#runtime.clock)(tickMs, () => this.#tick());
    return entry.ended.signal;
  }

  /** Notes that a session has ended. Its cleanup may still need a driver, so it gets one more look. */
  ended(runId: string): void {
    const entry = this.#held.get(runId);
    entry?.ended.abort();
    if (entry) entry.dueAt = Math.min(entry.dueAt, this.#runtime.clock.now() + lookAgainMs);
  }

  /** For a session that has closed. */
  forget(runId: string): void {
    this.#held.delete(runId);
    acquiredSecrets(this.#runtime).delete(runId);
  }

  #tick(): void {
    const { closing, clock } = this.#runtime;
    if (closing || this.#held.size === 0) {
      this.#stopTicking?.();
      this.#stopTicking = undefined;
      return;
    }
    for (const [runId, entry] of this.#held) {
      if (clock.now() < entry.dueAt) continue;
      entry.dueAt = Infinity;
      void this.#look(runId)
        .catch((error: unknown) => {
          if (!isConflict(error) && !this.#runtime.closing) this.#runtime.onError(error);
          return clock.now() + lookAgainMs;
        })
        .then((dueAt) => {
          if (dueAt !== undefined) return void Object.assign(entry, { dueAt });
          entry.ended.abort();
          this.forget(runId);
        });
    }
  }

  /** When to look again, unless the run is closed or left to an operator. */
  async #look(runId: string): Promise<number | undefined> {
    const { store, clock } = this.#runtime;
    const taken = await takeOver(this.#runtime, await findRun(store, runId), {});
    if (typeof taken === 'object') {
      // Saving its files and removing it can take minutes more.
      if (hasEnded(taken.journal.state)) this.#held.get(runId)?.ended.abort();
      await taken.done;
    }
    const { summary } = await findRun(store, runId);
    return summary?.open && !summary.resting ? (summary.dueAt ?? clock.now() + lookAgainMs) : undefined;
  }
}
