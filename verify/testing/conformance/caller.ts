import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type { CallContext, Intent, ProviderTraits } from '../../../backends/provider.js';
import { isProviderError, timeoutMsOf } from '../../../controller/calls/call.js';
import type { FailureKind } from '../../../events/errors.js';
import type { Params } from '../../../events/resource.js';
import { messageOf } from '../../../util/message-of.js';
import type { Disruption, ProviderCheckOptions } from './options.js';

/** When the suite's resources expire. */
export const LIFETIME_MS = 60 * 60_000;

/** A call that threw, or did not answer in time. */
export class CallFailed extends Error {
  readonly kind: FailureKind;

  constructor(call: string, cause: unknown) {
    const kind = isProviderError(cause) ? cause.kind : 'unknown';
    super(`${call} failed as "${kind}": ${messageOf(cause)}`, { cause });
    this.kind = kind;
  }
}

/** A call's answer or its failure, for a rule that judges both. */
export async function settle<T>(call: Promise<T>): Promise<T | CallFailed> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof CallFailed) return error;
    throw error;
  }
}

/** Calls an adapter as the controller would: with a context, a time limit, and fresh names under one owner. */
export class Caller {
  /** Unique to this check, so that it touches nothing else in the scope. */
  readonly owner = `conformance-${randomUUID().slice(0, 8)}`;
  readonly params: Params;
  readonly patienceMs: number;
  readonly sleep: (ms: number) => Promise<unknown>;
  readonly #traits: ProviderTraits;
  readonly #options: ProviderCheckOptions;
  #disrupted = false;

  constructor(traits: ProviderTraits, options: ProviderCheckOptions) {
    this.#traits = traits;
    this.#options = options;
    this.params = options.params ?? {};
    this.patienceMs = options.patienceMs ?? 30_000;
    this.sleep = (ms) => options.sleep?.(ms) ?? delay(ms);
  }

  intent(): Intent {
    const run = randomUUID();
    const expiresAt = (this.#options.now?.() ?? Date.now()) + LIFETIME_MS;
    return {
      name: `closeout-${run.slice(0, 8)}-check`,
      labels: { owner: this.owner, run, expiry: String(Math.ceil(expiresAt / 1000)) },
      idempotencyKey: randomUUID(),
      expiresAt,
      dependencies: this.#options.dependencies ?? {},
    };
  }

  /** Makes one call. A healthy API may answer "try later", so that is retried, unless the suite caused the failure. */
  async call<T>(name: string, send: (context: CallContext) => T | Promise<T>, abort?: AbortSignal): Promise<T> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#timed(name, send, abort);
      } catch (error) {
        const later = isProviderError(error) && error.kind === 'try-later';
        const waitMs = (later ? error.retryAfterMs : undefined) ?? 100 * tries;
        const spent = tries >= (this.#traits.tries ?? 5) || waitMs > this.patienceMs;
        if (!later || spent || this.#disrupted || name === 'execute') throw new CallFailed(name, error);
        await this.sleep(waitMs);
      }
    }
  }

  /** Reads until the answer will do or the time is up, and gives the last answer. */
  async until<T>(read: () => Promise<T>, done: (value: T) => boolean, withinMs = this.patienceMs): Promise<T> {
    // Only time spent sleeping counts towards the limit, so that a slow machine does not fail the rule.
    for (let sleptMs = 0; ; ) {
      const value = await read();
      if (done(value) || sleptMs >= withinMs) return value;
      const stepMs = Math.min(10 + Math.ceil(sleptMs / 4), withinMs - sleptMs);
      await this.sleep(stepMs);
      sleptMs += stepMs;
    }
  }

  async during<T>(disruption: Disruption, work: () => Promise<T>): Promise<T> {
    this.#disrupted = true;
    try {
      await disruption.start();
      return await work();
    } finally {
      this.#disrupted = false;
      await disruption.end();
    }
  }

  async #timed<T>(name: string, send: (context: CallContext) => T | Promise<T>, abort?: AbortSignal): Promise<T> {
    const limitMs = timeoutMsOf(this.#traits, name);
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(new Error(`no answer in ${limitMs} ms`)), limitMs);
    const signal = abort ? AbortSignal.any([limit.signal, abort]) : limit.signal;
    const context = { signal, unwanted: new AbortController().signal, params: this.params, progress() {}, count() {} };
    try {
      return await new Promise<T>((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        Promise.resolve(send(context)).then(resolve, reject);
      });
    } finally {
      clearTimeout(timer);
    }
  }
}
