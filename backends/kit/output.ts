import type { OutputChunk, OutputPage } from '../host.js';
import { createMasker } from '../mask.js';
import { malformed, parseBlob, parseCount } from './answer.js';
import type { Link } from './link.js';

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

/**
 * Reads pages of output. The sandbox keeps output as it came, with the task's secrets beside it, so any process can mask
 * it, also after a secret has been rotated. A page begins a little before its cursor, which gives a new masker the state
 * that one which had read everything would have.
 */
export class OutputReader {
  readonly #secrets = new Map<string, readonly string[]>();

  async #secretsOf(link: Link, sha256: string): Promise<readonly string[]> {
    const known =
      this.#secrets.get(sha256) ?? JSON.parse(`${await link.readWhole('control/task/masked.json', sha256)}`);
    if (!Array.isArray(known) || known.some((one) => typeof one !== 'string'))
      throw malformed('the secrets are no list');
    if (this.#secrets.size >= MAX_REMEMBERED) this.#secrets.clear();
    this.#secrets.set(sha256, known);
    return known;
  }

  /** `lines` are those of `co_pages`. */
  async read(
    link: Link,
    lines: readonly string[],
    { offsets, isFlushed }: Position,
    hasEnded: boolean,
  ): Promise<Pages> {
    const [lookback, sha256 = ''] = lines[0]?.split(' ') ?? [];
    const secrets = parseCount(lookback) > 0 ? await this.#secretsOf(link, sha256) : [];
    const streams = [];
    for (const [index, stream] of STREAMS.entries()) {
      const [from, blob, more] = lines[index + 1]?.split(' ') ?? [];
      const [start, offset = 0] = [parseCount(from), offsets[index]];
      const bytes = await link.read(parseBlob(blob));
      const masker = createMasker(secrets);
      masker.push(bytes.subarray(0, Math.max(0, offset - start)));
      const fresh = masker.push(bytes.subarray(Math.max(0, offset - start)));
      const next = Math.max(offset, start + bytes.length);
      streams.push({ stream, masker, fresh, next, dropped: Math.max(0, start - offset), hasMore: more === 'more' });
    }
    const isLast = hasEnded && streams.every(({ hasMore }) => !hasMore);
    const chunks = streams.flatMap(({ stream, masker, fresh }): OutputChunk[] => {
      const bytes = isLast && !isFlushed ? Buffer.concat([fresh, masker.end()]) : fresh;
      return bytes.length > 0 ? [{ stream, bytes }] : [];
    });
    return {
      chunks,
      cursor: [...streams.map(({ next }) => next), ...(isLast || isFlushed ? ['flushed'] : [])].join(' '),
      droppedBytes: streams.reduce((sum, { dropped }) => sum + dropped, 0),
      isLast,
    };
  }

  /** The task's own output. */
  async ofTask(link: Link, cursor: string | null, waitMs: number): Promise<OutputPage> {
    const position = positionOf(cursor);
    const [state, ...lines] = await link.ask('output', ...position.offsets, waitMs);
    const page = await this.read(link, lines, position, state === 'ended');
    const notice = `\n[closeout: ${page.droppedBytes} bytes of output were not kept]\n`;
    const before: OutputChunk[] = page.droppedBytes > 0 ? [{ stream: 'stderr', bytes: Buffer.from(notice) }] : [];
    return { chunks: [...before, ...page.chunks], cursor: page.cursor };
  }
}
