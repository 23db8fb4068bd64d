import type { Draft } from 'immer';
import type { MissingReason } from '../events/command.js';
import type { ListedItem } from '../events/event.js';
import { isOf } from '../events/event.js';
import { noteError, resolveErrors } from './errors.js';
import type { Projection } from './projection.js';
import type { ArtifactItem, ArtifactsRecord } from './record.js';

function itemOf(listed: Omit<ListedItem, 'specs'>): ArtifactItem {
  const { path, required, reason, detail = null, mode = null, link = null, realPath = null } = listed;
  const status = reason !== null ? 'missing' : link === null ? 'pending' : 'collected';
  return { path, required, status, reason, detail, bytes: null, sha256: null, mode, link, unchanged: false, realPath };
}

/** Events number the checkpoint as one more item, after the files. */
function itemAt(artifacts: Draft<ArtifactsRecord>, index: number): object {
  return artifacts.items[index] ?? artifacts.checkpoint ?? {};
}

function close(artifacts: Draft<ArtifactsRecord>, reason: MissingReason): void {
  const all = itemsAndCheckpoint(artifacts);
  for (const item of all) {
    if (item.status === 'pending') Object.assign(item, { status: 'missing', reason });
  }
  artifacts.status = all.every(({ required, status }) => !required || status === 'collected') ? 'complete' : 'missing';
  artifacts.held = false;
}

/** The items, and the checkpoint if there is one. */
export function itemsAndCheckpoint({ items, checkpoint }: ArtifactsRecord): readonly ArtifactItem[] {
  return checkpoint === null ? items : [...items, checkpoint];
}

export const artifactsProjection: Projection<ArtifactsRecord> = {
  initial: ({ request }) => ({
    status: 'pending',
    held: false,
    abandoned: false,
    items: request.artifacts.map(({ path, required }) => itemOf({ path, required, reason: null })),
    emptyFolders: [],
    checkpoint: request.checkpoint ? itemOf({ path: '.', required: true, reason: null }) : null,
    errors: [],
  }),

  apply(artifacts, event, { request }) {
    if (event.type === 'task.succeeded' && request.checkpoint?.when === 'failure') artifacts.checkpoint = null;
    if (!isOf('artifacts', event)) return;
    switch (event.type) {
      case 'artifacts.callFailed':
        return noteError(artifacts.errors, event.at, event.data.call, event.data.error);
      case 'artifacts.fileFailed':
        Object.assign(itemAt(artifacts, event.data.item), { detail: event.data.error.message });
        return noteError(artifacts.errors, event.at, event.data.call, event.data.error);
      case 'artifacts.listed':
        artifacts.items = event.data.items.filter(({ checkpoint }) => !checkpoint).map(itemOf);
        artifacts.emptyFolders = [...(event.data.emptyFolders ?? [])];
        return;
      case 'artifacts.collected':
      case 'artifacts.refused': {
        const { item, ...facts } = event.data;
        const status = event.type === 'artifacts.collected' ? 'collected' : 'missing';
        Object.assign(itemAt(artifacts, item), { status, detail: null }, facts);
        return;
      }
      case 'artifacts.gaveUp':
      case 'artifacts.woken':
        artifacts.held = event.type === 'artifacts.gaveUp';
        return;
      case 'artifacts.abandoned':
        artifacts.abandoned = true;
        return close(artifacts, 'unreachable');
      case 'artifacts.completed':
      case 'artifacts.missed':
        close(artifacts, event.data.unsaved);
        if (itemsAndCheckpoint(artifacts).every(({ reason }) => reason !== 'unreachable'))
          resolveErrors(artifacts.errors, event);
        return;
      case 'artifacts.stopSent':
      case 'artifacts.stopped':
      case 'artifacts.readSent':
      case 'artifacts.streamEnded':
        return;
      default:
        event satisfies never;
    }
  },
};
