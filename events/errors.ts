/**
 * How a call failed. `refused` (for good) and `try-later` both promise that nothing happened. `stale` means that a
 * delete's revision no longer holds. With `unknown`, the call may have taken effect, or may yet.
 */
export type FailureKind = 'refused' | 'try-later' | 'stale' | 'unknown';

/** What an adapter throws to sort an error. Anything else that it throws counts as `unknown`. */
export class ProviderError extends Error {
  override readonly name = 'ProviderError';
  readonly kind: FailureKind;
  /** The provider gets no call before this much time has passed. */
  readonly retryAfterMs: number | undefined;
  /** The trouble is with this one resource (it is busy, say), so other runs in its scope need not back off. */
  readonly resourceOnly: boolean;

  constructor(
    kind: FailureKind,
    message: string,
    options: { retryAfterMs?: number; resourceOnly?: boolean; cause?: unknown } = {},
  ) {
    super(message, { cause: options.cause });
    this.kind = kind;
    this.retryAfterMs = options.retryAfterMs;
    this.resourceOnly = options.resourceOnly ?? false;
  }
}

/** Why closeout declined to do something. A task that fails is a record, and never one of these. */
export type ErrorCode =
  /** The request or an option is wrong. Nothing was created. */
  | 'bad-request'
  /** An unconfirmed create or the budget keeps the run out. Nothing was created. */
  | 'admission-refused'
  | 'not-found'
  /** A path that was to be read as a file is a folder. */
  | 'is-a-folder'
  /** It is a symlink, lies behind one, or is a special file. */
  | 'not-a-plain-file'
  /** A file is over the limit for reading it. */
  | 'too-large'
  /** The run's state does not allow this now. */
  | 'not-allowed'
  /** Another driver holds the run, or appended first. */
  | 'conflict'
  /** The store is full, read-only, locked or out of reach. */
  | 'store-unavailable'
  /** A newer closeout wrote the store. */
  | 'store-too-new'
  /** Stored data fails its check. */
  | 'damaged'
  /** The controller was closed first. The run stays in the log, for the next one to resume. */
  | 'closed';

/** The error that closeout itself throws. Its message names the cause and what to do next. */
export class CloseoutError extends Error {
  override readonly name = 'CloseoutError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

export function badRequest(message: string, cause?: unknown): CloseoutError {
  return new CloseoutError('bad-request', message, { cause });
}

/** Refuses an option that `what` does not have. A misspelt one would otherwise be dropped, and its protection with it. */
export function refuseUnknown<Options extends object>(
  what: string,
  given: Options | undefined,
  known: readonly (keyof Options & string)[],
): void {
  const unknown = Object.entries(given ?? {}).find(
    ([name, value]) => value !== undefined && !known.some((one) => one === name),
  );
  if (unknown === undefined) return;
  const options = known.length > 0 ? `Its options are ${known.join(', ')}.` : 'It takes none.';
  throw badRequest(`${what} has no option called ${JSON.stringify(unknown[0])}. ${options}`);
}
