// Reads a control folder where the kit's program does not run: on this machine, and in a container that has ended.

import { refuse } from '../checks.js';
import type { CommandState, Offsets, SentCommand, Slice } from './control.js';

export const STREAMS = ['stdout', 'stderr'] as const;
export type Stream = (typeof STREAMS)[number];

/** Each file of a spool is named for its offset plus this, so that the names sort. Format 1 added nothing. */
export const ORIGIN = 1e15;
const PAGE_BYTES = 2 ** 20;

/** A plain file, of which `read` gives less than was asked for if it has since been removed. */
export interface SpoolFile {
  readonly name: string;
  readonly size: number;
  read(from: number, length: number): Uint8Array;
}

export interface Folder {
  /** The text of a symlink. */
  link(name: string): string | undefined;
  /** The files of a folder in this one. */
  spool(name: string): readonly SpoolFile[];
}

/** How far before its cursor a slice begins. The longest form of a secret spells each byte in six. */
export function lookbackOf(secrets: readonly string[]): number {
  return Math.max(0, ...secrets.map((value) => 6 * Buffer.byteLength(value) + 1024));
}

/** A page from `lookback` bytes before the offset, or from the next file if that part was dropped. It ends at a gap. */
export function sliceOf(files: readonly SpoolFile[], offset: number, lookback = 0): Slice {
  const parts = files
    .filter(({ name }) => /^\d{1,16}$/.test(name))
    .map((file) => ({ file, start: Number(file.name) % ORIGIN, end: (Number(file.name) % ORIGIN) + file.size }))
    .sort((one, other) => one.start - other.start);
  const afterGap = parts.findLast(({ start }, index) => {
    const before = parts[index - 1];
    return before === undefined || (before.end < start && before.end <= offset);
  });
  const start = Math.max(afterGap?.start ?? offset, offset - lookback);
  const pieces: Uint8Array[] = [];
  let at = start;
  for (const part of parts) {
    const length = Math.min(part.end, start + lookback + PAGE_BYTES) - at;
    if (part.start > at || length <= 0) continue;
    const piece = part.file.read(at - part.start, length);
    pieces.push(piece);
    at += piece.length;
  }
  return { start, bytes: Buffer.concat(pieces), hasMore: at < (parts.at(-1)?.end ?? 0) };
}

/** What a command's folder shows. It gives nothing if the command has not started. */
export function readCommand(
  folder: Folder,
  sent: SentCommand | undefined,
  offsets: Offsets,
  secrets: readonly string[],
): CommandState | undefined {
  if (folder.link('claim') === undefined) return undefined;
  if (sent && sent.digest !== folder.link('digest')) refuse('Another command has this id.');
  // This comes before the output, so that none is missed that was written just before the end.
  const result = folder.link('result');
  const slice = (index: 0 | 1): Slice => sliceOf(folder.spool(STREAMS[index]), offsets[index], lookbackOf(secrets));
  return { result, secrets, slices: [slice(0), slice(1)] };
}
