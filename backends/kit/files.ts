import { ProviderError } from '../../events/errors.js';
import { pathProblem, tidyPath } from '../../util/paths.js';
import { checkedPath } from '../checks.js';
import { pathPrefixes } from '../file-patterns.js';
import type { FileRead, StreamedFile } from '../host.js';
import type { PathInfo } from '../list-files.js';
import { readInTurn } from '../read-files.js';
import { hashing } from '../tree.js';
import { malformed, parseBlob } from './answer.js';
import type { Link } from './link.js';
import { isClosed, pathList, statPaths } from './listing.js';

type Stats = ReadonlyMap<string, PathInfo>;
type Wanted = { readonly path: string; readonly maxBytes: number };

/** Small files are copied into one, which needs room in the sandbox. A large one is downloaded from where it is. */
const SMALL_BYTES = 2 ** 20;
const BATCH = { bytes: 2 ** 24, files: 10_000 };

function denied(path: string): ProviderError {
  return new ProviderError('refused', `Cannot read ${JSON.stringify(path)}: permission denied.`);
}

/** A file's size, or why it may not leave. */
function judge(
  stats: Stats,
  { path, maxBytes }: Wanted,
): number | Extract<FileRead, { refused: string }> | ProviderError {
  for (const step of ['.', ...pathPrefixes(path)]) {
    const info = stats.get(step);
    if (info?.kind === 'symlink') return { refused: 'not-a-plain-file' };
    if (step !== path && isClosed(info) && !stats.has(path)) return denied(path);
  }
  const info = stats.get(path);
  if (info?.kind !== 'file') return { refused: info ? 'not-a-plain-file' : 'not-found' };
  return info.size > maxBytes ? { refused: 'too-large' } : info.size;
}

async function readJudged(link: Link, stats: Stats, wanted: Wanted): Promise<FileRead> {
  const verdict = judge(stats, wanted);
  if (verdict instanceof ProviderError) throw verdict;
  if (typeof verdict !== 'number') return verdict;
  // One byte over the limit shows a file that has grown past it since.
  const copiedBytes = Math.min(wanted.maxBytes + 1, Number.MAX_SAFE_INTEGER);
  const [form, answer] = await link.job('file', `./${wanted.path}`, copiedBytes);
  if (form === 'missing') return { refused: 'not-found' };
  if (form === 'linked') return { refused: 'not-a-plain-file' };
  if (form === 'denied') throw denied(wanted.path);
  if (form === 'copy') return hashing(link.stream(parseBlob(answer)));
  const sha256 = /^[0-9a-f]{64}/.exec(`${await link.read(parseBlob(answer))}`)?.[0];
  if (sha256 === undefined) throw malformed('it has no hash');
  // A download may follow a link that the task has made since. Its bytes then fail the hash, and are not passed on as whole.
  return { bytes: link.download(`workspace/${wanted.path}`, sha256), sha256: () => sha256 };
}

export async function readFile(link: Link, text: string, maxBytes: number): Promise<FileRead> {
  const path = checkedPath(text);
  return readJudged(link, await statPaths(link, [path]), { path, maxBytes });
}

/** Cuts a stream into pieces of the lengths that its reader asks for. */
class Cutter {
  readonly #source: AsyncIterator<Uint8Array>;
  #rest = Buffer.alloc(0);

  constructor(source: AsyncIterator<Uint8Array>) {
    this.#source = source;
  }

  /** `lengthIn` gives the piece's length once enough has arrived to tell. */
  async take(lengthIn: (arrived: Buffer) => number): Promise<Buffer> {
    let length = lengthIn(this.#rest);
    while (length < 0 || length > this.#rest.length) {
      const step = await this.#source.next();
      if (step.done) throw new Error('The stream of files was cut short.');
      this.#rest = Buffer.concat([this.#rest, step.value]);
      length = lengthIn(this.#rest);
    }
    const piece = this.#rest.subarray(0, length);
    this.#rest = this.#rest.subarray(length);
    return piece;
  }
}

async function* readBatch(link: Link, sizes: ReadonlyMap<string, number>): AsyncGenerator<StreamedFile> {
  const [answer] = await link.job('pack', pathList(sizes.keys()));
  const stream = link.stream(parseBlob(answer));
  try {
    const cutter = new Cutter(stream);
    const lines = `${await cutter.take((arrived) => arrived.indexOf(0) + 1 || -1)}`.split('\n');
    const hashes = new Map(lines.map((line) => [line.slice('  ./'.length + 64), line.slice(0, 64)]));
    for (const [path, size] of sizes) {
      const sha256 = hashes.get(path);
      if (sha256 === undefined) yield { path, error: denied(path) };
      else yield { path, bytes: hashing([await cutter.take(() => size)]).bytes, sha256: () => sha256 };
    }
  } finally {
    await stream.return(undefined);
  }
}

/** Gives the files whose paths are in their one spelling, and takes them out of `limits`. */
export async function* readFiles(link: Link, limits: Map<string, number>): AsyncGenerator<StreamedFile> {
  const wanted = [...limits].flatMap(([path, maxBytes]) =>
    !pathProblem(path) && tidyPath(path) === path ? { path, maxBytes } : [],
  );
  for (const { path } of wanted) limits.delete(path);
  const stats = await statPaths(
    link,
    wanted.map(({ path }) => path),
  );
  const alone: Wanted[] = [];
  let batch = new Map<string, number>();
  let bytes = 0;
  for (const file of wanted) {
    const size = judge(stats, file);
    // sha256sum has no one way to print a name with one of these in it.
    if (typeof size !== 'number' || size > SMALL_BYTES || /[\n\r\\]/.test(file.path)) {
      alone.push(file);
      continue;
    }
    batch.set(file.path, size);
    bytes += size;
    if (bytes < BATCH.bytes && batch.size < BATCH.files) continue;
    yield* readBatch(link, batch);
    [batch, bytes] = [new Map(), 0];
  }
  if (batch.size > 0) yield* readBatch(link, batch);
  yield* readInTurn(alone, (path, maxBytes) => readJudged(link, stats, { path, maxBytes }));
}
