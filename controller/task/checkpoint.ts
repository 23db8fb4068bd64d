import type { Host } from '../../backends/host.js';
import { packed, tarEntriesOf, treeOf } from '../../backends/tar.js';
import type { OnStaged } from '../../backends/tree.js';
import type { FileReply } from '../../events/command.js';
import { badRequest, CloseoutError } from '../../events/errors.js';
import type { Staged } from '../../events/report.js';
import type { Store } from '../../stores/store.js';
import { messageOf } from '../../util/message-of.js';
import { ask, checked } from '../calls/answers.js';
import { type Call, CallError, timeoutMsOf } from '../calls/call.js';
import { findRun, readRecord } from '../log/history.js';
import type { DrivenRun } from './driven-run.js';
import { storedBytes } from './stored-bytes.js';
import { checkedRead, storeFile } from './transfer.js';

const namesShown = 10;

/** Streams the workspace's archive into the store. */
export async function saveCheckpoint(
  run: DrivenRun,
  host: Host,
  id: string,
  maxBytes: number,
  call: Call,
): Promise<FileReply> {
  if (host.readWorkspace === undefined)
    throw new CallError('refused', "this controller's host cannot save a checkpoint");
  const answer = await host.readWorkspace(id, call);
  const reply = await storeFile(run, { path: '.', maxBytes, specs: [] }, checkedRead(answer, maxBytes, call), call);
  const paths = reply.kind === 'file' ? checked('leftOut', answer.leftOut?.() ?? [], run.secrets) : [];
  if (reply.kind !== 'file' || paths.length === 0) return reply;
  const names = paths.slice(0, namesShown).map((path) => run.secrets.maskName(path).slice(0, 200));
  const more = paths.length > namesShown ? ` and ${paths.length - namesShown} more` : '';
  return { ...reply, leftOut: `without what an archive cannot hold: ${names.join(', ')}${more}` };
}

/** The hash of a run's checkpoint, whose bytes are still stored. */
export async function findCheckpoint(store: Store, runId: string): Promise<string> {
  try {
    const { checkpoint } = (await readRecord(store, await findRun(store, runId))).artifacts;
    if (checkpoint === null) throw badRequest('It saved none. Run it with --checkpoint always.');
    const { status, reason, sha256 } = checkpoint;
    if (status === 'pending') throw badRequest('It is not saved yet. Wait for that run to end.');
    if (status === 'missing' || sha256 === null) throw badRequest(`It is missing (${reason}).`);
    for await (const _ of store.blobs.get(runId, sha256)) break;
    return sha256;
  } catch (error) {
    if (!(error instanceof CloseoutError) || !['bad-request', 'not-found'].includes(error.code)) throw error;
    throw badRequest(`Cannot start from the checkpoint of run ${runId}. ${error.message}`, error);
  }
}

export interface Target {
  readonly host: Host;
  readonly id: string;
  readonly call: Call;
}

/** Fills the workspace from a stored archive. It is made anew from checked entries, so no host has to trust it. */
export function stageArchive(
  { host, id, call }: Target,
  open: () => Promise<AsyncIterable<Uint8Array>>,
  onStaged: OnStaged,
): Promise<Staged> {
  async function write(): Promise<Staged> {
    const bytes = await open();
    if (host.writeWorkspace) return host.writeWorkspace(id, packed(tarEntriesOf(treeOf(bytes))), call, onStaged);
    const { withUnpacked } = await import('../../backends/captured-input.js');
    return withUnpacked(bytes, call.signal, (input) => host.stage(id, input, call, onStaged));
  }
  const timeoutMs = timeoutMsOf(host, host.writeWorkspace ? 'writeWorkspace' : 'stage');
  return ask(host, 'stage', call, write, timeoutMs).catch((error: unknown) => {
    const isFinal = error instanceof CloseoutError && error.code !== 'store-unavailable';
    throw isFinal ? new CallError('refused', messageOf(error)) : error;
  });
}

export function restoreCheckpoint(
  { runtime: { store } }: DrivenRun,
  target: Target,
  fromRun: string,
  onStaged: OnStaged,
): Promise<Staged> {
  const open = async (): Promise<AsyncIterable<Uint8Array>> =>
    storedBytes(store.blobs, fromRun, await findCheckpoint(store, fromRun), 'the checkpoint');
  return stageArchive(target, open, onStaged);
}
