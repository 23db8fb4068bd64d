import type { OutputChunk, OutputPage } from '../host.js';
import { createMasker } from '../mask.js';
import { malformed, parseBlob, parseCount } from './answer.js';
import type { ProgramLink } from './link.js';

/** Where the task's secrets are, under the root. */
export const MASKED_FILE = 'control/task/masked.json';
const STREAMS = ['stdout', 'stderr'] as const;
/** How many tasks' secrets are remembered. */
const MAX_REMEMBERED = 256;

/** How far each stream has been read, and whether what was held back at the end has been given. */
export interface Position {
  readonly offsets: readonly [stdout: number, stderr: number];
  readonly isFlushed: boolean;
}

export function positionOf(cursor: string | null): Position {
  const [stdout, stderr, flushed] = (cursor ?? '0 0').split(' ');
  return { offsets: [parseCount(stdout), parseCount(stderr)], isFlushed: flushed !== undefined };
}

/** One answer's pages, masked. */
export interface Pages extends OutputPage {
  readonly droppedBytes: number;
  /** The source has ended, and nothing of it is left to read. */
  readonly isLast: boolean;
}

/** A part of one stream as the sandbox keeps it, and its offset. */
export interface Slice {
  readonly start: number;
  readonly bytes: Uint8Array;
  readonly hasMore: boolean;
}

export function parseSecrets(json: string): readonly string[] {
  const secrets: unknown = JSON.parse(json);
  if (Array.isArray(secrets) && secrets.every((one) => typeof one === 'string')) return secrets;
  throw malformed('the secrets are no list');
}

/**
 * Masks a slice of each stream. A slice begins a little before its cursor, which gives a new masker the state that one
 * which had read everything would have.
 */
export function pagesOf(
  secrets: readonly string[],
  slices: readonly [stdout: Slice, stderr: Slice],
  { offsets, isFlushed }: Position,
  hasEnded: boolean,
): Pages {
  const isLast = hasEnded && slices.every(({ hasMore }) => !hasMore);
  const streams = ([0, 1] as const).map((index) => {
    const [{ start, bytes }, offset] = [slices[index], offsets[index]];
    const masker = createMasker(secrets);
    masker.push(bytes.subarray(0, Math.max(0, offset - start)));
    const fresh = masker.push(bytes.subarray(Math.max(0, offset - start)));
    return {
      chunk: { stream: STREAMS[index], bytes: isLast && !isFlushed ? Buffer.concat([fresh, masker.end()]) : fresh },
      next: Math.max(offset, start + bytes.length),
      dropped: Math.max(0, start - offset),
    };
  });
  return {
    chunks: streams.flatMap(({ chunk }) => (chunk.bytes.length > 0 ? chunk : [])),
    cursor: [...streams.map(({ next }) => next), ...(isLast || isFlushed ? ['flushed'] : [])].join(' '),
    droppedBytes: streams.reduce((sum, { dropped }) => sum + dropped, 0),
    isLast,
  };
}

/**
 * Reads pages of output. The sandbox keeps output as it came, with the task's secrets beside it, so any process can mask
 * it, also after a secret has been rotated.
 */
export class OutputReader {
  readonly #secrets = new Map<string, readonly string[]>();

  async #secretsOf(link: ProgramLink, sha256: string): Promise<readonly string[]> {
    const known = this.#secrets.get(sha256) ?? parseSecrets(`${await link.readWhole(MASKED_FILE, sha256)}`);
    if (this.#secrets.size >= MAX_REMEMBERED) this.#secrets.clear();
    this.#secrets.set(sha256, known);
    return known;
  }

  /** `lines` are those of `co_pages`. */
  async read(link: ProgramLink, lines: readonly string[], position: Position, hasEnded: boolean): Promise<Pages> {
    const [lookback, sha256 = ''] = lines[0]?.split(' ') ?? [];
    const secrets = parseCount(lookback) > 0 ? await this.#secretsOf(link, sha256) : [];
    async function sliceOf(line = ''): Promise<Slice> {
      const [from, blob, more] = line.split(' ');
      return { start: parseCount(from), bytes: await link.read(parseBlob(blob)), hasMore: more === 'more' };
    }
    return pagesOf(secrets, [await sliceOf(lines[1]), await sliceOf(lines[2])], position, hasEnded);
  }

  /** The task's own output. */
  async ofTask(link: ProgramLink, cursor: string | null, waitMs: number): Promise<OutputPage> {
    const position = positionOf(cursor);
    const [state, ...lines] = await link.ask('output', ...position.offsets, waitMs);
    const page = await this.read(link, lines, position, state === 'ended');
    const notice = `\n[closeout: ${page.droppedBytes} bytes of output were not kept]\n`;
    const before: OutputChunk[] = page.droppedBytes > 0 ? [{ stream: 'stderr', bytes: Buffer.from(notice) }] : [];
    return { chunks: [...before, ...page.chunks], cursor: page.cursor };
  }
}
