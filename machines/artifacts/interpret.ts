import type { Command, Failure, FileReply, Reply } from '../../events/command.js';
import type { NewEvent } from '../../events/event.js';
import type { RunState } from '../state.js';
import { currentItem } from './context.js';
import { listed } from './items.js';

const corrupt: Failure = { kind: 'unknown', message: 'the bytes that arrived differ from the hash at the source' };

function transferred({ plan, context }: RunState, call: Command['call'], item: number, reply: FileReply): NewEvent {
  if (reply.kind === 'fileRefused') {
    return { type: 'artifacts.refused', data: { item, reason: reply.reason, detail: null, bytes: null, sha256: null } };
  }
  if (reply.kind === 'failed' || reply.sha256 !== reply.sourceSha256) {
    const error = reply.kind === 'failed' ? reply.error : corrupt;
    if (call === 'readFiles') return { type: 'artifacts.fileFailed', data: { item, call, error } };
    return { type: 'artifacts.callFailed', data: { call, error } };
  }
  const { bytes, sha256, leftOut } = reply;
  const { path = '', specs = [] } = context.artifacts.items?.[item] ?? {};
  const expected = specs.map((spec) => plan.request.artifacts[spec]?.sha256 ?? sha256).find((one) => one !== sha256);
  const detail = expected === undefined ? reply.objection : `its SHA-256 is not the expected ${expected}`;
  if (detail !== null) return { type: 'artifacts.refused', data: { item, reason: 'rejected', detail, bytes, sha256 } };
  const unchanged = context.artifacts.existing[path] === sha256;
  return {
    type: 'artifacts.collected',
    data: { item, bytes, sha256, ...(unchanged && { unchanged }), ...(leftOut && { detail: leftOut }) },
  };
}

export function interpretForArtifacts(state: RunState, call: Command['call'], reply: Reply): NewEvent | undefined {
  switch (reply.kind) {
    case 'failed':
      return { type: 'artifacts.callFailed', data: { call, error: reply.error } };
    case 'stopped':
      return { type: 'artifacts.stopped', data: { shutOut: reply.shutOut } };
    case 'files':
      return { type: 'artifacts.listed', data: listed(state, reply.matches) };
    case 'file':
    case 'fileRefused':
      return transferred(state, call, currentItem(state.context.artifacts) ?? -1, reply);
    case 'entry':
      return transferred(state, call, reply.item, reply.reply);
    case 'streamEnded':
      return { type: 'artifacts.streamEnded', data: {} };
    default:
      return undefined;
  }
}
