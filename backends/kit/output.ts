import type { OutputChunk, OutputPage } from '../host.js';
import type { Output, Slice } from '../protocol/control.js';
import { pagesOf, positionOf } from '../protocol/pages.js';
import { malformed, parseBlob, parseCount } from './answer.js';
import { MAX_WAIT_MS, type ProgramLink } from './link.js';

/** Where the task's secrets are, under the root. */
export const MASKED_FILE = 'control/task/masked.json';
/** How many tasks' secrets are remembered. */
const MAX_REMEMBERED = 256;

export function parseSecrets(json: string): readonly string[] {
  const secrets: unknown = JSON.parse(json);
  if (Array.isArray(secrets) && secrets.every((one) => typeof one === 'string')) return secrets;
  throw malformed('the secrets are no list');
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
  async read(link: ProgramLink, lines: readonly string[]): Promise<Output> {
    const [lookback, sha256 = ''] = lines[0]?.split(' ') ?? [];
    const secrets = parseCount(lookback) > 0 ? await this.#secretsOf(link, sha256) : [];
    async function sliceOf(line = ''): Promise<Slice> {
      const [from, blob, more] = line.split(' ');
      return { start: parseCount(from), bytes: await link.read(parseBlob(blob)), hasMore: more === 'more' };
    }
    return { secrets, slices: [await sliceOf(lines[1]), await sliceOf(lines[2])] };
  }

  /** The task's own output. */
  async ofTask(link: ProgramLink, cursor: string | null, waitMs: number): Promise<OutputPage> {
    const position = positionOf(cursor);
    const [state, ...lines] = await link.ask('output', ...position.offsets, Math.min(waitMs, MAX_WAIT_MS));
    const page = pagesOf(await this.read(link, lines), position, state === 'ended');
    const notice = `\n[closeout: ${page.droppedBytes} bytes of output were not kept]\n`;
    const before: OutputChunk[] = page.droppedBytes > 0 ? [{ stream: 'stderr', bytes: Buffer.from(notice) }] : [];
    return { chunks: [...before, ...page.chunks], cursor: page.cursor };
  }
}
