import { CloseoutError } from '../../events/errors.js';
import type { Blobs } from '../../stores/store.js';
import { messageOf } from '../../util/message-of.js';
import { unlessAborted } from '../../util/unless-aborted.js';

/** The place for bytes has failed. Unlike other errors with this code, it says nothing about the log. */
export class BlobsUnavailable extends CloseoutError {}

/** Throws if a run's bytes could not be kept. A run that is cancelled has none, so an abort ends the wait. */
export async function checkBlobs(blobs: Blobs, signal?: AbortSignal): Promise<void> {
  if (blobs.check === undefined || signal?.aborted) return;
  try {
    const checking = Promise.resolve(blobs.check());
    await (signal ? unlessAborted(checking, signal) : checking);
  } catch (cause) {
    if (!signal?.aborted) throw new BlobsUnavailable('store-unavailable', messageOf(cause), { cause });
  }
}
