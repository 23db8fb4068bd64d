import { constants } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { refuse } from '../checks.js';
import type { OutputPage } from '../host.js';
import { sliceOf } from '../protocol/folder.js';
import { controlFiles, readClaim } from '../supervisor/control-folder.js';
import { parseFrames } from '../supervisor/frames.js';
import { isAlive } from '../supervisor/processes.js';
import { spoolFiles } from '../supervisor/spool.js';
import { waitFor } from './wait.js';

/** The output after a cursor, after waiting up to `waitMs` for some unless the task has ended. */
export async function awaitOutput(
  controlDir: string,
  cursor: string | null,
  waitMs: number,
  signal: AbortSignal,
): Promise<OutputPage> {
  if (cursor !== null && !/^\d{1,15}$/.test(cursor)) refuse('That is not an output cursor.');
  const position = Number(cursor);
  const { output, reader } = controlFiles(controlDir);
  const look = (): OutputPage | undefined => {
    // This comes before the read, so that no output is missed that was written just before the end.
    const claim = readClaim(controlDir);
    const hasEnded = claim === 'stop' || (claim !== undefined && !isAlive(claim));
    const { start, bytes } = sliceOf(spoolFiles(output), position);
    if (start > position) {
      const notice = `\n[closeout: about ${start - position} bytes of output were dropped while nothing read them]\n`;
      return { chunks: [{ stream: 'stderr', bytes: Buffer.from(notice) }], cursor: String(start) };
    }
    const { chunks, length } = parseFrames(bytes);
    return chunks.length > 0 || hasEnded ? { chunks, cursor: String(position + length) } : undefined;
  };
  await announceReader(reader, position);
  const page = await waitFor(look, { folders: [controlDir, output], waitMs, signal });
  return page && page.chunks.length > 0 ? page : { chunks: [], cursor };
}

/** Tells the supervisor that a reader lives, and still needs everything from this position on. */
async function announceReader(path: string, position: number): Promise<void> {
  const flag = constants.O_WRONLY | constants.O_CREAT | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  // A fixed width replaces the last position in one write. If it fails, reading still works, with gaps.
  await writeFile(path, String(position).padStart(16, '0'), { flag }).catch(() => {});
}
