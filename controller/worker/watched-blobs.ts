import { CloseoutError } from '../../events/errors.js';
import type { Blobs } from '../../stores/store.js';
import { BlobsUnavailable } from '../runtime/blobs-check.js';

/**
 * The same blobs, whose failures cannot be taken for the database's, since both have one code. `onFailure` also hears of
 * those that only a run's record would show.
 */
export function watchedBlobs(blobs: Blobs, onFailure: (error: BlobsUnavailable) => void): Blobs {
  function fail(cause: unknown): never {
    if (!(cause instanceof CloseoutError) || cause.code !== 'store-unavailable') throw cause;
    const error = new BlobsUnavailable(cause.code, cause.message, { cause });
    onFailure(error);
    throw error;
  }
  const watch = <Result>(call: () => Promise<Result>): Promise<Result> => Promise.resolve().then(call).catch(fail);
  return {
    folder: blobs.folder,
    put: (runId, bytes) => watch(() => blobs.put(runId, bytes)),
    async *get(runId, sha256) {
      try {
        yield* blobs.get(runId, sha256);
      } catch (error) {
        fail(error);
      }
    },
    putOutput: (runId, bytes) => watch(() => blobs.putOutput(runId, bytes)),
    getOutput: (runId) => watch(() => blobs.getOutput(runId)),
    remove: (runId) => watch(() => blobs.remove(runId)),
    check: () => watch(async () => blobs.check?.()),
  };
}
