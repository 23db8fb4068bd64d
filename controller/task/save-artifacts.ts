import { createHash } from 'node:crypto';
import { constants, createWriteStream } from 'node:fs';
import { access, lstat, mkdir, mkdtemp, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { badRequest, CloseoutError } from '../../events/errors.js';
import type { ArtifactItem, RunRecord } from '../../projections/record.js';
import type { Blobs } from '../../stores/store.js';
import { messageOf } from '../../util/message-of.js';

/** Refuses a folder that could not be written, while nothing has been created yet. */
export async function checkFolder(out: string): Promise<void> {
  if (typeof out !== 'string' || out === '') throw badRequest('Name a folder for the artifacts.');
  let nearest = resolve(out);
  while (!(await stat(nearest).catch(() => undefined))) nearest = dirname(nearest);
  const isWritable = await access(nearest, constants.W_OK).then(
    () => true,
    () => false,
  );
  if (isWritable && (await stat(nearest)).isDirectory()) return;
  throw badRequest(
    `Artifacts cannot go to ${JSON.stringify(out)}: ${JSON.stringify(nearest)} is not a writable folder.`,
  );
}

/** A symlink already in the folder would let a task's choice of path write outside it. */
async function checkPlace(root: string, path: string, checked: Set<string>): Promise<void> {
  const parts = path.split('/');
  for (let depth = 1; depth <= parts.length; depth++) {
    const place = join(root, ...parts.slice(0, depth));
    if (checked.has(place)) continue;
    const found = await lstat(place).catch(() => undefined);
    if (found === undefined) return;
    const isParent = depth < parts.length;
    if (found.isDirectory() !== isParent) throw new Error(`${JSON.stringify(place)} is in the way`);
    if (isParent) checked.add(place);
  }
}

async function copyChecked(blobs: Blobs, runId: string, { path, sha256 }: ArtifactItem, to: string): Promise<void> {
  const hash = createHash('sha256');
  async function* hashed(): AsyncIterable<Uint8Array> {
    for await (const chunk of blobs.get(runId, sha256 ?? '')) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline(hashed(), createWriteStream(to, { flags: 'wx' }));
  if (hash.digest('hex') !== sha256)
    throw new CloseoutError('damaged', `the stored bytes of ${JSON.stringify(path)} have changed`);
}

/** Copies a run's collected files into a folder. Every file is checked before any is put in place. */
export async function saveArtifacts(blobs: Blobs, { runId, artifacts }: RunRecord, out: string): Promise<string[]> {
  const items = artifacts.items.filter(({ status }) => status === 'collected');
  if (items.length === 0) return [];
  const root = resolve(out);
  let staging: string | undefined;
  try {
    await mkdir(root, { recursive: true });
    staging = await mkdtemp(join(root, '.closeout-'));
    const checked = new Set<string>();
    for (const [index, item] of items.entries()) {
      await checkPlace(root, item.path, checked);
      await copyChecked(blobs, runId, item, join(staging, String(index)));
    }
    for (const folder of new Set(items.map(({ path }) => dirname(join(root, path)))))
      await mkdir(folder, { recursive: true });
    for (const [index, { path }] of items.entries()) await rename(join(staging, String(index)), join(root, path));
    return items.map(({ path }) => path);
  } catch (error) {
    const code = error instanceof CloseoutError ? error.code : 'store-unavailable';
    const advice =
      code === 'not-found' ? 'They may have been pruned.' : `Try again with "closeout artifacts ${runId} --out DIR".`;
    const cause = messageOf(error).replace(/\.$/, '');
    throw new CloseoutError(code, `The artifacts of run ${runId} were not copied: ${cause}. ${advice}`, {
      cause: error,
    });
  } finally {
    if (staging !== undefined) await rm(staging, { recursive: true, force: true });
  }
}
