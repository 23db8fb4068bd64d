import type { Socket } from 'node:net';
import type { OutputChunk } from '../host.js';
import { pathOf, type Target } from './container.js';
import { framesOf, NoteSplitter } from './frames.js';

const PAGE_BYTES = 2 ** 20;
/** A log that has grown by this much since the last read is probably being written right now. */
const BUSY_BYTES = 2 ** 16;

/** How much of each stream has been given out. */
type Position = Record<OutputChunk['stream'], number>;

/** One read of the log, from its start to its present end. */
export interface Pass {
  readonly chunks: AsyncGenerator<OutputChunk>;
  readonly abort: AbortController;
  socket?: Socket;
  costMs: number;
}

/** Moves up to a page from the pass. Tells whether the pass has reached its end. */
export async function fill(pass: Pass, chunks: OutputChunk[], signal: AbortSignal): Promise<boolean> {
  const abort = (): void => pass.abort.abort();
  const began = performance.now();
  signal.throwIfAborted();
  signal.addEventListener('abort', abort);
  try {
    for (let size = 0; size < PAGE_BYTES; ) {
      const next = await pass.chunks.next();
      if (next.done) return true;
      chunks.push(next.value);
      size += next.value.bytes.length;
    }
    return false;
  } finally {
    signal.removeEventListener('abort', abort);
    pass.costMs += performance.now() - began;
  }
}

/** Reads the log afresh, and gives what lies beyond `skip`. */
export function openPass(target: Target, skip: Position, ended: boolean): Pass {
  const abort = new AbortController();
  const splitter = new NoteSplitter();
  let freshBytes = 0;

  function* unseen(parts: Iterable<OutputChunk | { note: string }>): Generator<OutputChunk> {
    for (const part of parts) {
      if ('note' in part) continue;
      const bytes = part.bytes.subarray(skip[part.stream]);
      skip[part.stream] -= part.bytes.length - bytes.length;
      freshBytes += bytes.length;
      if (bytes.length > 0) yield { stream: part.stream, bytes };
    }
  }

  async function* chunks(): AsyncGenerator<OutputChunk> {
    const onSocket = (socket: Socket): void => {
      pass.socket = socket;
    };
    const call = { query: { stdout: true, stderr: true }, signal: abort.signal, onSocket };
    let last: OutputChunk | undefined;
    for await (const frame of framesOf(await target.engine.open('GET', pathOf(target, '/logs'), call))) {
      if (last) yield* unseen(splitter.push(last));
      last = frame;
    }
    // Podman gives a line that is half written as if it were whole. The next pass gets it right.
    if (last && (ended || freshBytes < BUSY_BYTES)) yield* unseen(splitter.push(last));
    if (ended) yield* unseen(splitter.end());
  }

  const pass: Pass = { chunks: chunks(), abort, costMs: 0 };
  return pass;
}
