import type { OutputChunk } from '../host.js';
import { pathOf, type Target } from './container.js';
import type { Call, Dialect } from './engine.js';
import { framesOf } from './frames.js';

/** Docker logs a long line in parts of this size, and a last, shorter part. */
const PART_BYTES = 2 ** 14;
/** Docker's `local` log gives the newline after a line's last part in every engine with this API version, or a later. */
const KEEPS_NEWLINES_FROM = 44;
const NEWLINE = Buffer.from('\n');

/**
 * An engine's defaults could choose a remote log, or one that rotates or drops lines. Docker's `json-file` replaces
 * bytes that are not UTF-8, and so any character in which it cuts a long line. Podman's does not, and it has no `local`.
 */
export function logConfigOf({ isPodman }: Dialect, mode: 'blocking' | 'non-blocking'): unknown {
  const Config = { 'max-size': '1000g', mode, ...(mode === 'non-blocking' && { 'max-buffer-size': '1g' }) };
  if (isPodman) return { Type: 'json-file', Config };
  return { Type: 'local', Config: { ...Config, 'max-file': '1', compress: 'false' } };
}

/** The container's log, from its start to its present end. */
export async function* readLog(target: Target, onSocket?: Call['onSocket']): AsyncGenerator<OutputChunk> {
  const { engine, signal } = target;
  const { isPodman, minor } = await engine.dialect(signal);
  const mayDropNewlines = !isPodman && minor < KEEPS_NEWLINES_FROM;
  // A last part can be empty, and the engine sends that one only if it has a timestamp to go with it.
  const query = { stdout: true, stderr: true, timestamps: mayDropNewlines };
  const frames = framesOf(await engine.open('GET', pathOf(target, '/logs'), { query, signal, onSocket }));
  yield* mayDropNewlines ? withNewlines(frames) : frames;
}

/**
 * Takes the timestamps off, and puts back the newline after a line's last part. The unfinished line at the end of a
 * stream looks the same, so the newline waits for the next frame. The supervisor ends each stream with a note.
 */
async function* withNewlines(frames: AsyncIterable<OutputChunk>): AsyncGenerator<OutputChunk> {
  const lacksNewline = { stdout: false, stderr: false };
  for await (const { stream, bytes: stamped } of frames) {
    const bytes = stamped.subarray(stamped.indexOf(0x20) + 1);
    yield { stream, bytes: lacksNewline[stream] ? Buffer.concat([NEWLINE, bytes]) : bytes };
    lacksNewline[stream] = bytes.length < PART_BYTES && bytes.at(-1) !== NEWLINE[0];
  }
}
