import { constants } from 'node:fs';
import { open, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode } from '../../util/has-code.js';
import type { OutputChunk } from '../host.js';
import { controlFiles } from './control.js';
import { HEADER_BYTES, STREAMS, type Stream } from './spool.js';

const PAGE_BYTES = 2 ** 20;
const NO_SURPRISES = constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** Tells the supervisor that a reader lives, and still needs everything from this position on. */
export async function announceReader(controlDir: string, position: number): Promise<void> {
  const flag = constants.O_WRONLY | constants.O_CREAT | NO_SURPRISES;
  // A fixed width replaces the last position in one write. If it fails, reading still works, with gaps.
  await writeFile(controlFiles(controlDir).reader, String(position).padStart(16, '0'), { flag }).catch(() => {});
}

export interface SpoolPage {
  readonly chunks: readonly OutputChunk[];
  /** Where the next page begins. */
  readonly position: number;
  /** A page that passes over a gap has no chunks. */
  readonly droppedBytes: number;
  readonly mayHaveMore: boolean;
}

/** The output in a spool's folder, from a position on. */
export async function readSpool(dir: string, position: number): Promise<SpoolPage> {
  const starts = (await readdir(dir).catch(ifMissing<string[]>([]))).map(Number).sort((a, b) => a - b);
  const start = starts.findLast((candidate) => candidate <= position);
  const data = start === undefined ? undefined : await readPage(join(dir, String(start)), position - start);
  const { chunks, length } = parseFrames(data ?? Buffer.alloc(0));
  // The listing came first, so if it shows a later segment, the one just read was already whole.
  const next = starts.find((candidate) => candidate > position);
  if (length === 0 && next !== undefined)
    return { chunks, position: next, droppedBytes: next - position, mayHaveMore: true };
  const mayHaveMore = next !== undefined || (length > 0 && data?.length === PAGE_BYTES);
  return { chunks, position: position + length, droppedBytes: 0, mayHaveMore };
}

async function readPage(path: string, offset: number): Promise<Buffer | undefined> {
  const file = await open(path, constants.O_RDONLY | NO_SURPRISES).catch(ifMissing(undefined));
  if (!file) return undefined;
  try {
    const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(PAGE_BYTES, (await file.stat()).size - offset)));
    return buffer.subarray(0, (await file.read(buffer, 0, buffer.length, offset)).bytesRead);
  } finally {
    await file.close();
  }
}

/** Takes the whole frames. Neighbours of one stream are joined in place, over the headers between them. */
function parseFrames(data: Buffer): { chunks: OutputChunk[]; length: number } {
  const runs: { stream: Stream; start: number; end: number }[] = [];
  let length = 0;
  while (length + HEADER_BYTES <= data.length) {
    const stream = STREAMS[data.readUInt8(length)];
    const start = length + HEADER_BYTES;
    const end = start + data.readUInt32BE(length + 1);
    if (stream === undefined || end > data.length) break;
    const last = runs.at(-1);
    if (last?.stream === stream) last.end += data.copy(data, last.end, start, end);
    else runs.push({ stream, start, end });
    length = end;
  }
  return { chunks: runs.map(({ stream, start, end }) => ({ stream, bytes: data.subarray(start, end) })), length };
}

function ifMissing<Value>(value: Value): (error: unknown) => Value {
  return (error) => {
    if (hasCode(error, 'ENOENT')) return value;
    throw error;
  };
}
