import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { OutputChunk, OutputPage } from '../host.js';
import { positionOf } from '../protocol/pages.js';
import { lifecycleOf, needContainer, type Target } from './container.js';
import { NoteSplitter } from './frames.js';
import { readLog } from './log.js';

const MIN_PAUSE_MS = 200;
/** After a read of the whole log, the next waits this many times as long, so that polling takes a fixed share of time. */
const PAUSE_FACTOR = 4;
const KEEP_MS = 30_000;
const PAGE_BYTES = 2 ** 20;
/** A log that has grown by this much since the last read is probably being written right now. */
const BUSY_BYTES = 2 ** 16;

/** How many bytes of each stream the caller already has. */
type Position = Record<OutputChunk['stream'], number>;

/** One read of the log, from its start to its present end. */
interface Pass {
  readonly chunks: AsyncGenerator<OutputChunk>;
  readonly abort: AbortController;
  socket?: Socket;
  costMs: number;
}

/** What a page leaves for the next one: a pass that is under way, or when the next pass is worth its cost. */
interface ReadState {
  readonly pass?: Pass;
  readonly notBefore: number;
  readonly expiry: NodeJS.Timeout;
}

/**
 * Pages through the engine's log, which can only be read from its start. A cursor works in any process. Within one,
 * the response stays open from page to page, so that a long log is not read again for each.
 */
export class LogReader {
  readonly #readStates = new Map<string, ReadState>();

  async read(target: Target, cursor: string | null, waitMs: number): Promise<OutputPage> {
    const [stdout, stderr] = positionOf(cursor).offsets;
    const position = { stdout, stderr };
    const keyOf = (): string => `${target.id} ${position.stdout}:${position.stderr}`;
    const until = performance.now() + waitMs;
    let { pass, notBefore = 0 } = this.#take(keyOf()) ?? {};
    const chunks: OutputChunk[] = [];
    for (let isLast = false; !isLast && chunks.length === 0; ) {
      const isFresh = pass === undefined;
      let ended = false;
      if (!pass) {
        ended = await pause(target, Math.min(notBefore, until));
        pass = openPass(target, { ...position }, ended);
      }
      const exhausted = await fill(pass, chunks, target.signal);
      isLast = isFresh && (ended || performance.now() >= until);
      if (!exhausted) break;
      notBefore = performance.now() + Math.max(MIN_PAUSE_MS, pass.costMs * PAUSE_FACTOR);
      pass = undefined;
    }
    for (const { stream, bytes } of chunks) position[stream] += bytes.length;
    this.#keep(keyOf(), pass, notBefore);
    return { chunks: joined(chunks), cursor: `${position.stdout} ${position.stderr}` };
  }

  #take(key: string): ReadState | undefined {
    const readState = this.#readStates.get(key);
    this.#readStates.delete(key);
    clearTimeout(readState?.expiry);
    readState?.pass?.socket?.ref();
    return readState;
  }

  #keep(key: string, pass: Pass | undefined, notBefore: number): void {
    const drop = (): void => this.#take(key)?.pass?.abort.abort();
    drop();
    pass?.socket?.unref();
    this.#readStates.set(key, { pass, notBefore, expiry: setTimeout(drop, KEEP_MS).unref() });
  }
}

/** The engine sends a frame for each line, and a page of short lines would be a million chunks. */
function joined(chunks: readonly OutputChunk[]): OutputChunk[] {
  const runs: { stream: OutputChunk['stream']; pieces: Uint8Array[] }[] = [];
  for (const { stream, bytes } of chunks) {
    const last = runs.at(-1);
    if (last?.stream === stream) last.pieces.push(bytes);
    else runs.push({ stream, pieces: [bytes] });
  }
  return runs.map(({ stream, pieces }) => ({ stream, bytes: Buffer.concat(pieces) }));
}

/** Waits until that time, unless the container ends first. Tells whether it has ended. */
async function pause(target: Target, until: number): Promise<boolean> {
  for (;;) {
    const ended = lifecycleOf((await needContainer(target)).State.Status) === 'ended';
    const leftMs = until - performance.now();
    if (ended || leftMs <= 0) return ended;
    await sleep(Math.min(leftMs, MIN_PAUSE_MS), undefined, { signal: target.signal });
  }
}

/** Moves up to a page from the pass. Tells whether the pass has reached its end. */
async function fill(pass: Pass, chunks: OutputChunk[], signal: AbortSignal): Promise<boolean> {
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
function openPass(target: Target, skip: Position, ended: boolean): Pass {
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
    let last: OutputChunk | undefined;
    for await (const frame of readLog({ ...target, signal: abort.signal }, onSocket)) {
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
