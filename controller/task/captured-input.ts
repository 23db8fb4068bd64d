import { realpath } from 'node:fs/promises';
import type { OnStaged } from '../../backends/tree.js';
import { workTreeTop } from '../../backends/work-tree-top.js';
import { CloseoutError } from '../../events/errors.js';
import type { Staged } from '../../events/report.js';
import type { Input, Plan } from '../../events/request.js';
import type { Blobs } from '../../stores/store.js';
import { stageArchive, type Target } from './checkpoint.js';
import type { DrivenRun } from './driven-run.js';
import { storedBytes } from './stored-bytes.js';

export type Captured = NonNullable<Plan['capturedInput']>;

/** Stores the input as it is now. Null if that is nothing, so that such a run needs no shared place for bytes. */
export async function capture(
  blobs: Blobs,
  runId: string,
  input: Input,
  signal?: AbortSignal,
): Promise<Captured | null> {
  if (input.gitOnly && workTreeTop(await realpath(input.dir)) === undefined) return null;
  const { archiveOf } = await import('../../backends/captured-input.js');
  const skip = blobs.folder === undefined || blobs.folder === input.dir ? [] : [blobs.folder];
  const { sha256, bytes } = await blobs.put(runId, archiveOf(input, skip, signal));
  return { sha256, bytes };
}

/** A run's captured input. A read throws unless the bytes are the ones that the log names. */
export async function* capturedBytes(blobs: Blobs, runId: string, { sha256 }: Captured): AsyncGenerator<Uint8Array> {
  try {
    yield* storedBytes(blobs, runId, sha256, 'the input');
  } catch (cause) {
    if (!(cause instanceof CloseoutError) || cause.code !== 'not-found') throw cause;
    const advice = 'Give producers and workers the same place for stored bytes (--blobs).';
    throw new CloseoutError('not-found', `The captured input of run ${runId} is missing. ${advice}`, { cause });
  }
}

/** Fills the workspace with the input as it was when the run was enqueued. */
export function stageCaptured(
  { runtime, journal }: DrivenRun,
  target: Target,
  captured: Captured,
  onStaged: OnStaged,
): Promise<Staged> {
  return stageArchive(target, async () => capturedBytes(runtime.store.blobs, journal.runId, captured), onStaged);
}
