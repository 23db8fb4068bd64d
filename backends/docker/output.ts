import { setTimeout as sleep } from 'node:timers/promises';
import type { OutputChunk, OutputPage } from '../host.js';
import { lifeOf, needContainer, type Target } from './container.js';
import { fill, openPass, type Pass } from './log-pass.js';

const MIN_PAUSE_MS = 200;
/** After a read of the whole log, the next waits this many times as long, so that polling takes a fixed share of time. */
const PAUSE_FACTOR = 4;
const KEEP_MS = 30_000;

/** What a page leaves for the next one: a pass that is under way, or when the next pass is worth its cost. */
interface Bookmark {
  readonly pass?: Pass;
  readonly notBefore: number;
  readonly expiry: NodeJS.Timeout;
}

/**
 * Pages through the engine's log, which can only be read from its start. A cursor works in any process. Within one,
 * the response stays open from page to page, so that a long log is not read again for each.
 */
export class OutputReader {
  readonly #bookmarks = new Map<string, Bookmark>();

  async read(target: Target, cursor: string | null, waitMs: number): Promise<OutputPage> {
    const [stdout = 0, stderr = 0] = cursor?.split(':').map(Number) ?? [];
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
    return { chunks: joined(chunks), cursor: `${position.stdout}:${position.stderr}` };
  }

  #take(key: string): Bookmark | undefined {
    const bookmark = this.#bookmarks.get(key);
    this.#bookmarks.delete(key);
    clearTimeout(bookmark?.expiry);
    bookmark?.pass?.socket?.ref();
    return bookmark;
  }

  #keep(key: string, pass: Pass | undefined, notBefore: number): void {
    const drop = (): void => this.#take(key)?.pass?.abort.abort();
    drop();
    pass?.socket?.unref();
    this.#bookmarks.set(key, { pass, notBefore, expiry: setTimeout(drop, KEEP_MS).unref() });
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
    const ended = lifeOf((await needContainer(target)).State.Status) === 'ended';
    const leftMs = until - performance.now();
    if (ended || leftMs <= 0) return ended;
    await sleep(Math.min(leftMs, MIN_PAUSE_MS), undefined, { signal: target.signal });
  }
}
