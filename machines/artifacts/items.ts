import type { EventData, ListedItem } from '../../events/event.js';
import type { FileEntry } from '../../events/report.js';
import type { ArtifactSpec, LoggedRequest } from '../../events/request.js';
import { isLinkInside, pathProblem, tidyPath } from '../../util/paths.js';
import type { RunState } from '../state.js';

type Verdict = Omit<ListedItem, 'path' | 'specs' | 'required'>;

/** Whether the run has to save its workspace. It is settled once the task has an outcome. */
export function wantsCheckpoint(state: RunState): boolean {
  const { plan, position } = state;
  const when = plan.request.checkpoint?.when;
  return when === 'always' || (when === 'failure' && position.value.task !== 'succeeded');
}

/** The listing comes from the host, where the task may have had a hand in it, so its paths and links are checked. */
function verdictOf(entry: FileEntry, spec: ArtifactSpec, { keepLinks }: LoggedRequest): Verdict {
  const { path, plain, kind, mode, link, realPath } = entry;
  const notPlain = (detail: string): Verdict => ({ reason: 'not-a-plain-file', detail });
  if (pathProblem(path) ?? pathProblem(realPath ?? path)) return { reason: 'not-a-plain-file' };
  if (kind === 'unreadable-folder') return { reason: 'unreadable', detail: 'the task left this folder closed' };
  if (kind === 'special') return notPlain('it is a pipe, a socket or a device');
  if (!keepLinks && (kind === 'link' || realPath !== undefined)) {
    return notPlain('it is a symlink, or lies behind one. --keep-links saves those that stay inside the workspace');
  }
  if (plain) {
    return { reason: null, ...(mode !== undefined && { mode: mode & 0o777 }), ...(realPath && { realPath }) };
  }
  if (kind === undefined) return { reason: 'not-a-plain-file' };
  if (kind !== 'link' || link === undefined || !isLinkInside(path, link)) {
    return notPlain('it is a symlink, or lies behind one, that leads out of the workspace');
  }
  const mustBeChecked = spec.sha256 !== null || (spec.validator !== null && spec.path === path);
  if (mustBeChecked) return { reason: 'rejected', detail: 'it is a symlink, which has no bytes to check' };
  return { reason: null, link, ...(realPath && { realPath }) };
}

/** One item for each file, however many artifacts it matches, and one for each artifact that gives no file. */
export function listed(state: RunState, matches: readonly (readonly FileEntry[])[]): EventData['artifacts.listed'] {
  const { request } = state.plan;
  const items = new Map<string, ListedItem>();
  const emptyFolders = new Set<string>();
  let count = 0;
  for (const [index, spec] of request.artifacts.entries()) {
    const add = (path: string, verdict: Verdict): void => {
      const known = items.get(path);
      const required = spec.required || (known?.required ?? false);
      items.set(path, {
        ...(known?.reason ? known : verdict),
        path,
        specs: [...(known?.specs ?? []), index],
        required,
      });
    };
    const entries = matches[index] ?? [];
    const added = entries.filter(({ path }) => !items.has(path) && !emptyFolders.has(path)).length;
    if (count + added > request.maxArtifactFiles) {
      add(spec.path, { reason: 'too-large' });
      continue;
    }
    count += added;
    // An artifact with nothing in it is missing, so that a build which wrote nothing does not pass.
    if (entries.every(({ kind }) => kind === 'empty-folder')) add(spec.path, { reason: 'not-found' });
    for (const entry of entries) {
      const isSafe = pathProblem(entry.path) === undefined;
      if (entry.kind === 'empty-folder' && isSafe) emptyFolders.add(tidyPath(entry.path));
      else add(isSafe ? tidyPath(entry.path) : entry.path, verdictOf(entry, spec, request));
    }
  }
  const checkpoint: ListedItem = { path: '.', specs: [], required: true, reason: null, checkpoint: true };
  const folders = [...emptyFolders].filter((path) => !items.has(path));
  return {
    items: [...items.values(), ...(wantsCheckpoint(state) ? [checkpoint] : [])],
    ...(folders.length > 0 && { emptyFolders: folders }),
  };
}
