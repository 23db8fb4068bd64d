import { refuse } from '../checks.js';
import type { OutputPage } from '../host.js';
import { createMasker } from '../mask.js';
import type { Offsets, Output } from './control.js';
import { STREAMS } from './folder.js';

/** How far each stream has been read, and whether what was held back at the end has been given. */
export interface Position {
  readonly offsets: Offsets;
  readonly isFlushed: boolean;
}

export function positionOf(cursor: string | null): Position {
  const [, stdout, stderr, flushed] =
    /^(\d{1,15}) (\d{1,15})( flushed)?$/.exec(cursor ?? '0 0') ?? refuse('That is not an output cursor.');
  return { offsets: [Number(stdout), Number(stderr)], isFlushed: flushed !== undefined };
}

export interface Pages extends OutputPage {
  readonly droppedBytes: number;
  /** The source has ended, and nothing of it is left to read. */
  readonly isLast: boolean;
}

/**
 * Masks a slice of each stream. A slice begins a little before its cursor, which gives a new masker the state that one
 * which had read everything would have.
 */
export function pagesOf({ slices, secrets }: Output, { offsets, isFlushed }: Position, hasEnded: boolean): Pages {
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
