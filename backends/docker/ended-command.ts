import { posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { CommandPage } from '../host.js';
import { malformed } from '../kit/answer.js';
import { commandPageOf } from '../kit/commands.js';
import { MASKED_FILE, pagesOf, parseSecrets, positionOf, type Slice } from '../kit/output.js';
import { lookbackOf } from '../kit/scripts.js';
import { readArchive, readText, statPath } from './archive.js';
import type { Target } from './container.js';
import { MAX_SECRETS_BYTES } from './link.js';
import { CONTROL, KILLED_STATUS, ROOT } from './supervisor.js';

// A container that has ended can run nothing. So this reads a command's folder as the kit's `co_verb_look` would.

/** As in the kit's `output.sh`. */
const ORIGIN = 1e15;
const PAGE_BYTES = 2 ** 20;
/** More than the kit's scripts keep of a command. */
const MAX_FOLDER_BYTES = 2 ** 27;

/** A file of a stream's output, and its offset. */
interface Part {
  readonly folder: string;
  readonly start: number;
  readonly bytes: Buffer;
}

/** What a command has left. `page` gives its output after a cursor. */
export interface EndedCommand {
  readonly digest: string | undefined;
  page(cursor: string | null): CommandPage;
}

/** Undefined if the command never started. */
export async function readEndedCommand(target: Target, name: string): Promise<EndedCommand | undefined> {
  const folder = `${CONTROL}/commands/${name}`;
  if ((await statPath(target, folder))?.kind !== 'folder') return undefined;
  const links = new Map<string, string>();
  const parts: Part[] = [];
  let [size, prefix] = [0, ''];
  for await (const { header, body } of readArchive(target, folder)) {
    const path = posix.relative(folder, header.name);
    if (header.type === 'symlink') links.set(path, header.linkname ?? '');
    if (path === 'final') prefix = 'final/';
    const [, stream, offset] = /^((?:final\/)?std(?:out|err))\/(1\d{15})$/.exec(path) ?? [];
    if (stream === undefined || header.type !== 'file') continue;
    size += header.size ?? 0;
    if (size > MAX_FOLDER_BYTES) throw malformed("a command's output is over 128 MiB");
    parts.push({ folder: stream, start: Number(offset) - ORIGIN, bytes: await buffer(body) });
  }
  if (!links.has('claim')) return undefined;
  parts.sort((one, other) => one.start - other.start);
  const secrets = parseSecrets(await readText(target, `${ROOT}/${MASKED_FILE}`, MAX_SECRETS_BYTES));
  const result = links.get('result') ?? `${KILLED_STATUS} ${links.get('cause') === 'timed-out' ? 'timed-out' : 'lost'}`;
  const slice = (stream: string, offset: number): Slice =>
    sliceOf(
      parts.filter((part) => part.folder === prefix + stream),
      offset,
      lookbackOf(secrets),
    );
  return {
    digest: links.get('digest'),
    page(cursor) {
      const position = positionOf(cursor);
      const [stdout, stderr] = position.offsets;
      const pages = pagesOf(secrets, [slice('stdout', stdout), slice('stderr', stderr)], position, true);
      return commandPageOf(pages, result.split(' '));
    },
  };
}

/** A page from `lookback` bytes before the offset, or from the next part if that one was dropped. It ends at a gap. */
function sliceOf(parts: readonly Part[], offset: number, lookback: number): Slice {
  const endOf = ({ start, bytes }: Part): number => start + bytes.length;
  const runs: { start: number; end: number; pieces: Buffer[] }[] = [];
  for (const part of parts) {
    const last = runs.at(-1);
    if (last?.end === part.start) Object.assign(last, { end: endOf(part), pieces: [...last.pieces, part.bytes] });
    else runs.push({ start: part.start, end: endOf(part), pieces: [part.bytes] });
  }
  const run = runs.find(({ end }) => end > offset) ?? runs.at(-1) ?? { start: offset, end: offset, pieces: [] };
  const start = Math.max(run.start, offset - lookback);
  const bytes = Buffer.concat(run.pieces).subarray(start - run.start, start - run.start + lookback + PAGE_BYTES);
  return { start, bytes, hasMore: start + bytes.length < (runs.at(-1)?.end ?? 0) };
}
