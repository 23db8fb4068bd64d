import { messageOf } from '../../util/message-of.js';

type OnError = (error: unknown) => void;

/** Runs a caller's hook. What it throws, now or through a promise, goes to `onError` and nowhere else. */
export function guarded<Result>(hook: () => Result, onError: OnError): Result | Promise<unknown> | undefined {
  try {
    const result = hook();
    const isThenable = typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
    return isThenable ? Promise.resolve(result).catch(onError) : result;
  } catch (error) {
    onError(error);
    return undefined;
  }
}

function warn(error: unknown): void {
  process.emitWarning(error instanceof Error ? error : messageOf(error));
}

/** The caller's `onError`, made safe to call anywhere. Without one, and for its own errors, there is a process warning. */
export function safeOnError(given: OnError = warn): OnError {
  return (error) => void guarded(() => given(error), warn);
}
