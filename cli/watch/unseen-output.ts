import { gapNote } from '../../controller/task/kept-output.js';

/**
 * What a follower has not printed of a kept output, and how far into the task's output that takes it. Past its cap, the
 * kept output is a head, a note of the bytes that were dropped, and a tail that moves on.
 */
export function unseenOutput(kept: Uint8Array, maxBytes: number, seen: number): { bytes: Uint8Array; seen: number } {
  const headBytes = Math.floor(maxBytes / 2);
  const noteBytes = Math.max(0, kept.length - maxBytes);
  const dropped = Number(/\d+/.exec(Buffer.from(kept.subarray(headBytes, headBytes + noteBytes)).toString()) ?? 0);
  const missed = headBytes + dropped - Math.max(seen, headBytes);
  const bytes = Buffer.concat([
    kept.subarray(seen, headBytes),
    missed > 0 ? gapNote(missed) : Buffer.of(),
    kept.subarray(headBytes + noteBytes + Math.max(0, -missed)),
  ]);
  return { bytes, seen: Math.max(seen, kept.length - noteBytes + dropped) };
}
