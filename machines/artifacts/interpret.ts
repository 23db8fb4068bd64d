import type { Command, MissingReason, Reply } from '../../events/command.js';
import type { ListedItem, NewEvent } from '../../events/event.js';
import type { FileEntry } from '../../events/report.js';
import type { LoggedRequest } from '../../events/request.js';
import { pathProblem, tidyPath } from '../../util/paths.js';
import type { RunState } from '../state.js';
import { currentItem } from './context.js';

/** One item for each file, however many artifacts it matches, and one for each artifact that gives no file. */
function itemsOf(request: LoggedRequest, matches: readonly (readonly FileEntry[])[]): ListedItem[] {
  const items = new Map<string, ListedItem>();
  let files = 0;
  for (const [spec, { path: pattern, required }] of request.artifacts.entries()) {
    const add = (path: string, reason: MissingReason | null): void => {
      const known = items.get(path);
      const specs = [...(known?.specs ?? []), spec];
      items.set(path, {
        path,
        specs,
        required: required || (known?.required ?? false),
        reason: known?.reason ?? reason,
      });
    };
    const entries = matches[spec] ?? [];
    const added = entries.filter(({ path }) => !items.has(path)).length;
    if (entries.length === 0) add(pattern, 'not-found');
    else if (files + added > request.maxArtifactFiles) add(pattern, 'too-large');
    else {
      files += added;
      for (const { path, plain } of entries) {
        // The listing comes from the host, where the task may have had a hand in it.
        if (pathProblem(path) !== undefined) add(path, 'not-a-plain-file');
        else add(tidyPath(path), plain ? null : 'not-a-plain-file');
      }
    }
  }
  return [...items.values()];
}

function arrived({ plan, context }: RunState, item: number, file: Extract<Reply, { kind: 'file' }>): NewEvent {
  const { bytes, sha256 } = file;
  if (sha256 !== file.sourceSha256) {
    const error = { kind: 'unknown', message: 'the bytes that arrived differ from the hash at the source' } as const;
    return { type: 'artifacts.callFailed', data: { call: 'readFile', error } };
  }
  const expected = context.artifacts.items?.[item]?.specs
    .map((spec) => plan.request.artifacts[spec]?.sha256 ?? sha256)
    .find((digest) => digest !== sha256);
  const detail = expected === undefined ? file.objection : `its SHA-256 is not the expected ${expected}`;
  if (detail !== null) return { type: 'artifacts.refused', data: { item, reason: 'rejected', detail, bytes, sha256 } };
  return { type: 'artifacts.collected', data: { item, bytes, sha256 } };
}

export function interpretForArtifacts(state: RunState, call: Command['call'], reply: Reply): NewEvent | undefined {
  const item = currentItem(state.context.artifacts) ?? -1;
  switch (reply.kind) {
    case 'failed':
      return { type: 'artifacts.callFailed', data: { call, error: reply.error } };
    case 'stopped':
      return { type: 'artifacts.stopped', data: { shutOut: reply.shutOut } };
    case 'files':
      return { type: 'artifacts.listed', data: { items: itemsOf(state.plan.request, reply.matches) } };
    case 'file':
      return arrived(state, item, reply);
    case 'fileRefused':
      return {
        type: 'artifacts.refused',
        data: { item, reason: reply.reason, detail: null, bytes: null, sha256: null },
      };
    default:
      return undefined;
  }
}
