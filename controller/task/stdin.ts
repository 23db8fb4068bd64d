import { createHash } from 'node:crypto';
import type { TaskSpec } from '../../backends/host.js';
import { hashing } from '../../backends/tree.js';
import { badRequest, CloseoutError } from '../../events/errors.js';
import { limits } from '../../events/limits.js';
import type { LoggedRequest } from '../../events/request.js';
import type { Store } from '../../stores/store.js';
import { messageOf } from '../../util/message-of.js';
import type { RunRequest } from '../requests/request.js';

/** What the log holds of a task's standard input. */
type Digest = NonNullable<LoggedRequest['stdin']>;

/** The bytes of a request's `stdin`. An abort ends the wait for a stream, and its reason is thrown. */
export async function* givenStdin(given: RunRequest['stdin'], signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  let total = 0;
  try {
    for await (const piece of piecesOf(given, signal)) {
      const bytes = typeof piece === 'string' ? Buffer.from(piece) : piece;
      if (!(bytes instanceof Uint8Array)) throw new Error('it gave something other than text or bytes');
      total += bytes.length;
      if (total > limits.stdinBytes) throw new Error('it is over the limit of 1 GiB. Pass large data as an input file');
      yield bytes;
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw badRequest(`Cannot take the standard input: ${messageOf(error).replace(/\.$/, '')}.`, error);
  }
}

async function* piecesOf(given: RunRequest['stdin'], signal?: AbortSignal): AsyncGenerator<unknown> {
  if (!given) return;
  if (typeof given === 'string' || given instanceof Uint8Array) return yield given;
  const pieces = (given === true ? process.stdin : given)[Symbol.asyncIterator]();
  let abort = (): void => {};
  const onAbort = (): void => abort();
  signal?.addEventListener('abort', onAbort);
  try {
    for (;;) {
      signal?.throwIfAborted();
      const next = await new Promise<IteratorResult<unknown>>((resolve, reject) => {
        abort = reject;
        pieces.next().then(resolve, reject);
      });
      if (next.done) return;
      yield next.value;
    }
  } finally {
    signal?.removeEventListener('abort', onAbort);
    // A stream that waits for data answers this only once it has some.
    pieces.return?.().catch(() => {});
  }
}

export async function digestOf(source: AsyncIterable<Uint8Array>): Promise<Digest> {
  const hash = createHash('sha256');
  let bytes = 0;
  for await (const piece of source) {
    hash.update(piece);
    bytes += piece.length;
  }
  return { sha256: hash.digest('hex'), bytes };
}

/** A run's standard input, from its stored bytes. A read throws unless they are the ones that the log names. */
export function storedStdin(
  { blobs }: Store,
  runId: string,
  { sha256, bytes }: Digest,
): NonNullable<TaskSpec['stdin']> {
  return {
    bytes,
    async *read() {
      const read = hashing(blobs.get(runId, sha256));
      try {
        yield* read.bytes;
      } catch (cause) {
        if (!(cause instanceof CloseoutError) || cause.code !== 'not-found') throw cause;
        const why = 'It was pruned, or the process that logged the run keeps its stored bytes elsewhere (--blobs).';
        throw new CloseoutError('not-found', `The standard input of run ${runId} is missing. ${why}`, { cause });
      }
      if (read.sha256() === sha256) return;
      throw new CloseoutError('damaged', `The standard input of run ${runId} does not match its hash.`);
    },
  };
}
