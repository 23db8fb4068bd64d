import { ProviderError } from '../../events/errors.js';
import type { Report } from '../../events/report.js';
import type { OutputPage } from '../host.js';
import { controlFiles, readClaim } from '../supervisor/control.js';
import { isAlive } from '../supervisor/processes.js';
import { announceReader, readSpool } from '../supervisor/spool-reader.js';
import { isDeleting, layoutOf } from './layout.js';
import { readReport } from './report.js';
import { waitFor } from './wait.js';

/** The report, after waiting up to `waitMs` for a running task to end. */
export async function awaitReport(id: string, waitMs: number, signal: AbortSignal): Promise<Report> {
  const { control } = layoutOf(id);
  const look = (): Report | undefined => {
    const report = readReport(control);
    return report.state === 'running' ? undefined : report;
  };
  return (await waitFor(look, { folders: [control], waitMs, signal })) ?? { state: 'running' };
}

/** A delete kills the task before it removes anything, and that death is the loss of the host, not the task's own. */
export function unlessDeleting<Value>(id: string, value: Value): Value {
  if (isDeleting(id)) throw new Error(`${id} is being deleted.`);
  return value;
}

/** The output after a cursor, after waiting up to `waitMs` for some unless the task has ended. */
export async function awaitOutput(
  id: string,
  cursor: string | null,
  waitMs: number,
  signal: AbortSignal,
): Promise<OutputPage> {
  if (cursor !== null && !/^\d{1,15}$/.test(cursor))
    throw new ProviderError('refused', 'That is not an output cursor.');
  const { control } = layoutOf(id);
  const look = async (): Promise<OutputPage | undefined> => {
    // This comes before the read, so that no output is missed that was written just before the end.
    const claim = readClaim(control);
    const hasEnded = claim === 'stop' || (claim !== undefined && !isAlive(claim));
    const { chunks, position, droppedBytes } = await readSpool(controlFiles(control).output, Number(cursor));
    if (droppedBytes === 0) return chunks.length > 0 || hasEnded ? { chunks, cursor: String(position) } : undefined;
    const notice = `\n[closeout: about ${droppedBytes} bytes of output were dropped while nothing read them]\n`;
    return { chunks: [{ stream: 'stderr', bytes: Buffer.from(notice) }], cursor: String(position) };
  };
  await announceReader(control, Number(cursor));
  const page = await waitFor(look, { folders: [control, controlFiles(control).output], waitMs, signal });
  return page && page.chunks.length > 0 ? page : { chunks: [], cursor };
}
