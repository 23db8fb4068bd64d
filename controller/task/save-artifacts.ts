import { closeSync, constants, fchmodSync, lstatSync, openSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { access, mkdir, mkdtemp, rm, stat } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { pathPrefixes } from '../../backends/file-patterns.js';
import { createPacer } from '../../backends/tree.js';
import { badRequest, CloseoutError } from '../../events/errors.js';
import type { ArtifactItem, ArtifactsRecord, RunRecord } from '../../projections/record.js';
import type { Blobs } from '../../stores/store.js';
import { eachAtMost } from '../../util/each-at-most.js';
import { messageOf } from '../../util/message-of.js';
import { storedBytes } from './stored-bytes.js';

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

const copiesAtOnce = 16;

/** A symlink already in the folder would let a task's choice of path write outside it. */
export function checkPlace(root: string, path: string, isFolder: boolean, known: Map<string, boolean>): void {
  for (const step of pathPrefixes(path)) {
    const mustBeFolder = isFolder || step !== path;
    const place = join(root, step);
    // Where nothing is yet, the first path to need the place decides, so no file goes through a link of this copy either.
    const holdsFolder = known.get(step) ?? lstatSync(place, { throwIfNoEntry: false })?.isDirectory() ?? mustBeFolder;
    if (holdsFolder !== mustBeFolder) throw new Error(`${JSON.stringify(place)} is in the way`);
    known.set(step, holdsFolder);
  }
}

async function copyChecked(blobs: Blobs, runId: string, item: ArtifactItem, to: string): Promise<void> {
  const { path, sha256, mode, link } = item;
  if (link !== null) return symlinkSync(link, to);
  const file = openSync(to, 'wx', mode ?? 0o666);
  try {
    for await (const piece of storedBytes(blobs, runId, sha256 ?? '', JSON.stringify(path))) writeFileSync(file, piece);
    // The umask has taken bits away.
    if (mode !== null) fchmodSync(file, mode);
  } finally {
    closeSync(file);
  }
}

/** Each collected item by the path at which it is written. One behind a saved link goes where that link leads. */
function placesOf({ items, emptyFolders }: ArtifactsRecord): { files: Map<string, ArtifactItem>; folders: string[] } {
  const collected = items.filter(({ status }) => status === 'collected');
  const links = new Map(collected.flatMap(({ path, link, realPath }) => (link === null ? [] : [[path, realPath]])));
  function placeOf(path: string, hops = 0): string {
    const link = pathPrefixes(dirname(path)).find((step) => links.get(step));
    return link === undefined || hops > 40
      ? path
      : placeOf(join(links.get(link) ?? '', path.slice(link.length)), hops + 1);
  }
  // Where a file is saved under both of its paths, the item that has the real one wins.
  const moved = collected.map((item) => [placeOf(item.path), item] as const);
  const files = new Map([...moved, ...moved.filter(([place, { path }]) => place === path)]);
  for (const [place, item] of files) {
    if (item.link === null || place === item.path) continue;
    files.set(place, { ...item, link: relative(`/${dirname(place)}`, `/${item.realPath}`) || '.' });
  }
  return { files, folders: emptyFolders.map((path) => placeOf(path)) };
}

/** Copies a run's collected files into a folder. Every file is checked before any is put in place. */
export async function saveArtifacts(blobs: Blobs, { runId, artifacts }: RunRecord, out: string): Promise<string[]> {
  const { files, folders } = placesOf(artifacts);
  if (files.size === 0) return [];
  const root = resolve(out);
  let staging: string | undefined;
  try {
    await mkdir(root, { recursive: true });
    const known = new Map<string, boolean>();
    for (const path of files.keys()) checkPlace(root, path, false, known);
    for (const path of folders) checkPlace(root, path, true, known);
    const drafts = await mkdtemp(join(root, '.closeout-'));
    staging = drafts;
    const copies = [...files].map(([path, item], index) => ({
      item,
      draft: join(drafts, String(index)),
      to: join(root, path),
    }));
    const pace = createPacer();
    await eachAtMost(copiesAtOnce, copies, ({ item, draft }) => copyChecked(blobs, runId, item, draft).then(pace));
    // Every folder is made before any link, which on a disk that ignores case could otherwise stand in for one.
    for (const [path, isFolder] of known) if (isFolder) await mkdir(join(root, path), { recursive: true });
    for (const { draft, to } of copies) {
      renameSync(draft, to);
      await pace();
    }
    return artifacts.items.flatMap(({ path, status }) => (status === 'collected' ? path : []));
  } catch (error) {
    const code = error instanceof CloseoutError ? error.code : 'store-unavailable';
    const advice = code === 'not-found' ? '' : ` Try again with "closeout artifacts ${runId} --out DIR".`;
    const cause = messageOf(error).replace(/\.$/, '');
    throw new CloseoutError(code, `The artifacts of run ${runId} were not copied: ${cause}.${advice}`, {
      cause: error,
    });
  } finally {
    if (staging !== undefined) await rm(staging, { recursive: true, force: true });
  }
}
