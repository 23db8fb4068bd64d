import { CloseoutError } from '../../events/errors.js';
import type { NewEvent, RunEvent } from '../../events/event.js';
import { scheduleOf } from '../../machines/activity.js';
import { replay, restore } from '../../machines/restore.js';
import type { RunState } from '../../machines/state.js';
import { decodeChain, readChecked } from '../../stores/codec.js';
import type { Head, Store } from '../../stores/store.js';
import { backoffMs } from '../../util/backoff.js';
import { sleep } from '../../util/clock.js';
import { isConflict, takeOver } from '../driving/takeover.js';
import { findRun } from '../log/history.js';
import { Journal } from '../log/journal.js';
import type { Runtime } from '../runtime/runtime.js';

/** How many events are read from each end of a long log. */
const edge = 64;
/** The pauses while another process drives the session. */
const waits = { firstMs: 5, maxMs: 250 };

interface Known {
  readonly state: RunState;
  readonly last: RunEvent;
}

/**
 * What a process needs to know of a session to add to its log. While it stays parked, that follows from the events that
 * opened it and the latest ones, so attaching costs the same however many commands lie between.
 */
async function load(store: Store, head: Head): Promise<Known> {
  const { stream } = head;
  if (head.seq > 2 * edge && head.summary?.parkedUntil !== undefined) {
    const [first, [anchor, ...latest]] = await Promise.all([
      store.read(stream, 0, edge),
      store.read(stream, head.seq - edge),
    ]);
    const start = decodeChain(stream, first.slice(0, edge), { seq: 0, hash: '' });
    const end = anchor ? decodeChain(stream, latest, anchor) : [];
    const opened = start.findIndex(({ type }) => type === 'task.parked');
    const sent = end.findIndex(({ type }) => type === 'task.commandSent');
    const last = end.at(-1);
    if (opened >= 0 && sent >= 0 && last)
      return { state: replay(restore(start.slice(0, opened + 1)), end.slice(sent)), last };
  }
  const events = await readChecked(store, head);
  return { state: restore(events), last: events.at(-1) as RunEvent };
}

/** The session will never take another call. */
export function hasEnded({ position, context }: RunState): boolean {
  return position.is('task', 'settled') || context.task.functionEnd !== null;
}

/** One process's view of a session's log. It holds no lease: an append that another's has overtaken is made again. */
export class SessionLog {
  /** Called whenever this view finds that the session has ended. */
  onEnded: () => void = () => {};
  readonly runId: string;
  readonly #runtime: Runtime;
  #known: Known;
  #turn: Promise<unknown> = Promise.resolve();

  private constructor(runtime: Runtime, runId: string, known: Known) {
    this.#runtime = runtime;
    this.runId = runId;
    this.#known = known;
  }

  static async open(runtime: Runtime, runId: string): Promise<SessionLog> {
    const known = await load(runtime.store, await findRun(runtime.store, runId));
    if (!known.state.plan.request.session)
      throw new CloseoutError('not-allowed', `Run ${runId} is no session, so nothing can attach to it.`);
    const log = new SessionLog(runtime, runId, known);
    log.#tellObservers();
    return log;
  }

  get state(): RunState {
    return this.#known.state;
  }

  get seq(): number {
    return this.#known.last.seq;
  }

  get hasEnded(): boolean {
    return hasEnded(this.state);
  }

  /** The stored events after this one, each checked against its own hash and the one before. */
  readonly eventsAfter = async (seq: number): Promise<RunEvent[]> => {
    const entries = await this.#runtime.store.read(this.runId, Math.max(0, seq - 1));
    const [anchor, ...later] = entries;
    if (anchor === undefined) return [];
    return seq === 0 ? decodeChain(this.runId, entries, { seq, hash: '' }) : decodeChain(this.runId, later, anchor);
  };

  /** Takes in what other processes have logged. */
  catchUp(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#catchUp();
      if (this.hasEnded) this.onEnded();
    });
  }

  /** Waits until the session is parked, and drives it there if nobody does. False if it has ended. */
  whenParked(): Promise<boolean> {
    return this.#inTurn(() => this.#whenParked());
  }

  /** Commits the event that `make` gives, if any, while the session is parked. False if it has ended. */
  append(make: (state: RunState) => NewEvent | undefined): Promise<boolean> {
    return this.#inTurn(async () => {
      while (await this.#whenParked()) {
        const event = make(this.state);
        if (event === undefined) return true;
        const journal = new Journal(this.#runtime, this.state, [this.#known.last]);
        if (!journal.accept(event)) return false;
        const isStored = await journal.commit(false).then(
          () => true,
          (error: unknown) => (isConflict(error) ? false : Promise.reject(error)),
        );
        if (!isStored) continue;
        this.#known = { state: journal.state, last: journal.events.at(-1) as RunEvent };
        this.#tellObservers();
        return true;
      }
      return false;
    });
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#turn.then(work);
    this.#turn = result.catch(() => {});
    return result;
  }

  async #whenParked(): Promise<boolean> {
    const runtime = this.#runtime;
    for (let pauses = 0; !this.hasEnded; pauses++) {
      runtime.assertOpen();
      const head = await findRun(runtime.store, this.runId);
      if (head.seq > this.#known.last.seq) await this.#catchUp();
      const now = Math.max(runtime.clock.now(), this.state.context.now);
      const isParked = now < (scheduleOf(this.state, now, false).parkedUntil ?? 0);
      if (isParked && !head.cancelRequested) return true;
      if (this.hasEnded) break;
      const taken = await takeOver(runtime, head, {});
      if (typeof taken === 'string') await sleep(runtime.clock, backoffMs(waits, pauses));
      else await taken.done.catch((error: unknown) => (isConflict(error) ? undefined : Promise.reject(error)));
    }
    this.onEnded();
    return false;
  }

  async #catchUp(): Promise<void> {
    const { state, last } = this.#known;
    const events = decodeChain(this.runId, await this.#runtime.store.read(this.runId, last.seq), last);
    this.#known = { state: replay(state, events), last: events.at(-1) ?? last };
    if (events.length > 0) this.#tellObservers();
  }

  #tellObservers(): void {
    for (const observer of this.#runtime.options.observers ?? [])
      this.#runtime.guarded(() => observer.parked?.(this.runId, this.eventsAfter));
  }
}
