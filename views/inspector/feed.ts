import type { ServerResponse } from 'node:http';
import { createInspector } from '@statelyai/inspect';
import type { AnyActorRef } from 'xstate';
import type { Backlog, Reader, Shown, Step } from './backlog.js';

function snapshotOf({ status, value }: Omit<Step, 'event'>): {
  status: 'active';
  value: Step['value'];
  context: object;
} {
  // The library's type knows only one status, though it passes on any.
  return { status: status as 'active', value, context: {} };
}

/** One page's stream of server-sent events. It reads from the backlog at the page's pace, and queues nothing. */
export class Feed implements Reader {
  readonly #response: ServerResponse;
  readonly #inspector: ReturnType<typeof createInspector>;
  /** The actors that have something which the page has not been sent. */
  readonly #behind: Set<Shown>;
  readonly #sentSeq = new WeakMap<Shown, number>();
  #introduced: { readonly name: string; readonly parentId: string | undefined } | undefined;
  #ending = false;

  constructor(backlog: Backlog, response: ServerResponse) {
    this.#response = response;
    this.#behind = new Set(backlog.actors.values());
    this.#inspector = createInspector({
      send: (message) => {
        // The library names an actor after its machine, which would give every run the same name.
        const named = message.type === '@xstate.actor' ? { ...message, ...this.#introduced } : message;
        response.write(`data: ${JSON.stringify(named)}\n\n`);
      },
    });
    backlog.readers.add(this);
    response.on('close', () => backlog.readers.delete(this));
    response.on('drain', () => this.#send());
    this.#send();
  }

  changed(shown: Shown): void {
    this.#behind.add(shown);
    this.#send();
  }

  forgotten(shown: Shown): void {
    this.#behind.delete(shown);
  }

  /** Ends the stream once the page has been sent everything. */
  end(): void {
    this.#ending = true;
    this.#send();
  }

  #send(): void {
    const response = this.#response;
    if (response.writableEnded || response.destroyed || response.writableNeedDrain) return;
    for (const shown of this.#behind) {
      while (this.#sentSeq.get(shown) !== shown.seq) {
        if (response.writableNeedDrain) return;
        this.#sentSeq.set(shown, this.#sendNext(shown));
      }
      this.#behind.delete(shown);
    }
    if (this.#ending) response.end();
  }

  /** Gives the `seq` that the page has then reached. */
  #sendNext(shown: Shown): number {
    const { sessionId, base } = shown;
    const sent = this.#sentSeq.get(shown);
    if (sent === undefined) {
      const { name, parentId, config } = shown.identity;
      this.#introduced = { name, parentId };
      // Of an actor, the library reads only these two.
      const actor = { sessionId, logic: { config } } as unknown as AnyActorRef;
      this.#inspector.actor(actor, snapshotOf(base));
      return base.seq;
    }
    const step = shown.steps.get(sent + 1);
    if (step === undefined) {
      // The page fell so far behind that the events between are gone.
      this.#inspector.snapshot(sessionId, snapshotOf(base));
      return base.seq;
    }
    this.#inspector.event(sessionId, step.event);
    this.#inspector.snapshot(sessionId, snapshotOf(step), { event: step.event });
    return sent + 1;
  }
}
