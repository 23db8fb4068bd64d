import { CloseoutError } from '../events/errors.js';
import type { Blobs, Entry, Head, Store } from './store.js';

/** A store that can take over another's history. */
export interface CopyTarget extends Store {
  /** Takes this owner id. The answer is false, and nothing changes, if the store has streams under another. */
  adoptOwner(owner: string): Promise<boolean>;
}

/** What one call of `copyStore` added to the target. */
export interface Copied {
  readonly streams: number;
  readonly entries: number;
}

/** How many streams are copied at once. Their appends share commits. */
const concurrency = 64;

/**
 * Copies a history: the owner id, each entry byte for byte, summaries, cancel notes, artifacts and output. It only
 * reads `from`. After an interruption, call it again.
 */
export async function copyStore(from: Store, to: CopyTarget): Promise<Copied> {
  const heads = await idleHeads(from);
  const [headless] = await from.headless();
  if (headless !== undefined) throw damaged(`${headless} has events and no head`);
  if (!(await to.adoptOwner(await from.owner()))) {
    throw new CloseoutError('not-allowed', 'The target holds another history. Copy into an empty database or schema.');
  }
  const copied = { streams: 0, entries: 0 };
  for (let start = 0; start < heads.length; start += concurrency) {
    const group = heads.slice(start, start + concurrency);
    const missing = await all(group.map((head) => prepare(from, to, head)));
    // The appends are made in one tick and in order, so the target lists the runs as the source does.
    await all(missing.map(({ head, entries }) => finish(to, head, entries)));
    copied.streams += missing.filter(({ entries }) => entries.length > 0).length;
    copied.entries += missing.reduce((count, { entries }) => count + entries.length, 0);
  }
  const after = await idleHeads(from);
  if (after.length !== heads.length || after.some((head, index) => head.hash !== heads[index]?.hash)) {
    throw new CloseoutError('conflict', 'The source changed during the copy. Stop what uses it, and copy again.');
  }
  return copied;
}

/** Every head, oldest first. */
async function idleHeads(store: Store): Promise<Head[]> {
  const heads: Head[] = [];
  for (;;) {
    const page = await store.heads({ of: 'streams', after: heads.at(-1)?.stream, limit: 1000 });
    if (page.length === 0) return heads.reverse();
    const live = page.find(({ lease }) => lease && !lease.expired);
    if (live) {
      throw new CloseoutError(
        'not-allowed',
        `${live.stream} has a live driver. Let it end or stop it, and copy again.`,
      );
    }
    heads.push(...page);
  }
}

/** Finds the entries that the target lacks. Bytes go first, so that a stream that is in the target is there whole. */
async function prepare(from: Store, to: Store, head: Head): Promise<{ head: Head; entries: readonly Entry[] }> {
  const { stream } = head;
  const there = await to.head(stream);
  if (there?.hash === head.hash) return { head, entries: [] };
  const entries = (await from.read(stream)).filter(({ seq }) => seq <= head.seq);
  // The target makes its head from the entries, which would hide a removed tail for good.
  if (entries.length !== head.seq || entries.at(-1)?.hash !== head.hash) {
    throw damaged(`the events of ${stream} do not match its head`);
  }
  if (there && there.hash !== entries[there.seq - 1]?.hash) throw diverged(stream);
  if (head.summary) await copyBytes(from.blobs, to.blobs, stream, entries);
  return { head, entries: entries.slice(there?.seq ?? 0) };
}

async function finish(to: Store, { stream, summary, cancelRequested }: Head, entries: readonly Entry[]): Promise<void> {
  if (entries.length > 0) {
    const { status } = await to.append({ stream, entries, summary, lease: null });
    if (status !== 'committed') throw diverged(stream);
  }
  if (cancelRequested) await to.requestCancel(stream);
}

async function copyBytes(from: Blobs, to: Blobs, runId: string, entries: readonly Entry[]): Promise<void> {
  for (const sha256 of new Set(entries.flatMap(hashesIn))) {
    try {
      const stored = await to.put(runId, from.get(runId, sha256));
      if (stored.sha256 !== sha256) throw damaged(`the artifact ${sha256} of ${runId} does not match its hash`);
    } catch (error) {
      const pruned = error instanceof CloseoutError && error.code === 'not-found';
      if (!pruned) throw error;
    }
  }
  const output = await from.getOutput(runId);
  if (output) await to.putOutput(runId, output);
}

function hashesIn({ body }: Entry): string[] {
  try {
    const { sha256, request, capturedInput } = JSON.parse(body).data;
    return [sha256, request?.stdin?.sha256, capturedInput?.sha256].filter((hash) => typeof hash === 'string');
  } catch {
    // A damaged body is copied as it is, and an audit finds it in the target too.
    return [];
  }
}

/** Like `Promise.all`, but nothing is still writing when it throws. */
async function all<T>(promises: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}

function damaged(what: string): CloseoutError {
  return new CloseoutError('damaged', `The source is damaged: ${what}. Run \`closeout audit\` on it.`);
}

function diverged(stream: string): CloseoutError {
  const advice = 'Keep using the target, or copy into an empty database or schema.';
  return new CloseoutError('conflict', `${stream} has events in the target that the source lacks. ${advice}`);
}
