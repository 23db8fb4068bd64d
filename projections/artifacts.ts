import type { Draft } from 'immer';
import type { MissingReason } from '../events/command.js';
import { isOf } from '../events/event.js';
import { noteError, resolveErrors } from './errors.js';
import type { Projection } from './projection.js';
import type { ArtifactItem, ArtifactsRecord } from './record.js';

function itemOf(path: string, required: boolean, reason: MissingReason | null): ArtifactItem {
  const status = reason === null ? 'pending' : 'missing';
  return { path, required, status, reason, detail: null, bytes: null, sha256: null };
}

function close(artifacts: Draft<ArtifactsRecord>, reason: MissingReason): void {
  for (const item of artifacts.items) {
    if (item.status === 'pending') Object.assign(item, { status: 'missing', reason });
  }
  const complete = artifacts.items.every(({ required, status }) => !required || status === 'collected');
  artifacts.status = complete ? 'complete' : 'missing';
  artifacts.held = false;
}

export const artifactsProjection: Projection<ArtifactsRecord> = {
  initial: ({ request }) => ({
    status: 'pending',
    held: false,
    abandoned: false,
    items: request.artifacts.map(({ path, required }) => itemOf(path, required, null)),
    errors: [],
  }),

  apply(artifacts, event) {
    if (!isOf('artifacts', event)) return;
    switch (event.type) {
      case 'artifacts.callFailed':
        return noteError(artifacts.errors, event.at, event.data.call, event.data.error);
      case 'artifacts.listed':
        artifacts.items = event.data.items.map(({ path, required, reason }) => itemOf(path, required, reason));
        return;
      case 'artifacts.collected':
      case 'artifacts.refused': {
        const { item, ...facts } = event.data;
        const status = event.type === 'artifacts.collected' ? 'collected' : 'missing';
        Object.assign(artifacts.items[item] ?? {}, { status }, facts);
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
        if (artifacts.items.every(({ reason }) => reason !== 'unreachable')) resolveErrors(artifacts.errors, event);
        return;
      case 'artifacts.stopSent':
      case 'artifacts.stopped':
      case 'artifacts.readSent':
        return;
      default:
        event satisfies never;
    }
  },
};
