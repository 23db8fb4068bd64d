import type { CallContext, ProviderTraits } from '../../backends/provider.js';
import type { Failure } from '../../events/command.js';
import { type FailureKind, ProviderError } from '../../events/errors.js';
import type { Params } from '../../events/resource.js';
import type { Clock } from '../../util/clock.js';
import { messageOf } from '../../util/message-of.js';

const defaultTimeoutsMs: Readonly<Record<string, number>> = {
  stage: 600_000,
  readFile: 600_000,
  readWorkspace: 1_800_000,
  writeWorkspace: 1_800_000,
};

export function timeoutMsOf(provider: ProviderTraits, call: string): number {
  return provider.timeoutsMs?.[call] ?? defaultTimeoutsMs[call] ?? 60_000;
}

/** A failure in closeout's own words. Unlike an adapter's text, it is logged even where a secret is not known. */
export class CallError extends ProviderError {}

/** What keeps a run's secrets out of the log. */
export interface Redactor {
  /** Keeps the secrets that a resource gives the task, and masks them from then on. They have not been checked. */
  grant(resource: string, secrets: unknown): void;
  /** An adapter's free text, masked and capped. It is withheld if it may quote a secret that is not known. */
  redact(text: string): string;
  /** Text with every known secret masked. */
  mask(text: string): string;
  /** As `mask`, for a name or a path. It passes over secrets so short that innocent names would match them. */
  maskName(name: string): string;
}

/** Where a call's progress and counts go. */
export interface CallHooks {
  progress(text: string): void;
  count(operation: string, subject: string): void;
}

/** The hooks of a call that belongs to no run. */
export const unwatched: CallHooks = { progress() {}, count() {} };

/** One call to a provider. Its signals are made on first use, since most adapters' calls end without needing them. */
export class Call implements CallContext {
  readonly params: Params;
  readonly progress: CallHooks['progress'];
  readonly count: CallHooks['count'];
  readonly #secrets: Redactor;
  readonly #clock: Clock;
  readonly #ended = new AbortController();
  readonly #unwanted = new AbortController();
  #giveUp: ((error: Error) => void) | undefined;
  #abandoned: Error | undefined;

  constructor(clock: Clock, params: Params, hooks: CallHooks, secrets: Redactor) {
    this.#secrets = secrets;
    this.#clock = clock;
    this.params = params;
    this.progress = (text) => hooks.progress(secrets.redact(messageOf(text)));
    this.count = hooks.count;
  }

  /** Adapters get the call as their context, so the secrets are no property of it. */
  static secretsOf(call: Call): Redactor {
    return call.#secrets;
  }

  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  get unwanted(): AbortSignal {
    return this.#unwanted.signal;
  }

  markUnwanted(): void {
    this.#unwanted.abort();
  }

  /** Stops waiting for the reply. */
  abandon(why: string): void {
    this.#abandoned ??= new CallError('unknown', why);
    this.#giveUp?.(this.#abandoned);
    this.#ended.abort(this.#abandoned);
  }

  /** Waits for `work`, but never longer than this: SDK calls are known to outlive their own timeout and signal. */
  within<Result>(timeoutMs: number, work: () => Result | Promise<Result>): Promise<Result> {
    if (this.#abandoned) return Promise.reject(this.#abandoned);
    const cancel = this.#clock.after(timeoutMs, () => this.abandon(`no answer within ${timeoutMs / 1000} s`));
    return new Promise<Result>((resolve, reject) => {
      const giveUp = (error: unknown): void => {
        cancel();
        reject(error);
      };
      this.#giveUp = giveUp;
      try {
        Promise.resolve(work()).then((result) => {
          cancel();
          resolve(result);
        }, giveUp);
      } catch (error) {
        giveUp(error);
      }
    });
  }
}

const kinds: readonly unknown[] = ['refused', 'try-later', 'stale', 'unknown'] satisfies FailureKind[];

/** By name and not by class, since an adapter may bring its own copy of the package. */
export function isProviderError(error: unknown): error is ProviderError {
  return error instanceof Error && error.name === 'ProviderError' && kinds.includes((error as ProviderError).kind);
}

/** What an adapter threw, fit for the log. Anything that it did not sort is unknown. */
export function failureOf(error: unknown, secrets: Redactor): Failure {
  const message = error instanceof CallError ? secrets.mask(error.message) : secrets.redact(messageOf(error));
  if (!isProviderError(error)) return { kind: 'unknown', message };
  const { kind, retryAfterMs = 0 } = error;
  // A garbled header must not put a resource out of reach for good.
  return retryAfterMs > 0
    ? { kind, message, retryAfterMs: Math.min(Math.ceil(retryAfterMs), 86_400_000) }
    : { kind, message };
}
