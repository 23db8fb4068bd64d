import type { Host } from '../../backends/host.js';
import type { HostCall, Reply } from '../../events/command.js';
import { ProviderError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import type { Call } from '../calls/call.js';
import type { Candidate, Validator } from '../runtime/options.js';
import type { DrivenRun } from './driven-run.js';

class TooLarge extends Error {}

/** The limit is kept here too, since a host that breaks it could fill the disk. */
export async function* capped(
  bytes: AsyncIterable<Uint8Array>,
  maxBytes: number,
  signal: AbortSignal,
): AsyncIterable<Uint8Array> {
  let seen = 0;
  for await (const chunk of bytes) {
    signal.throwIfAborted();
    seen += chunk.length;
    if (seen > maxBytes) throw new TooLarge(`the file is over ${maxBytes} bytes`);
    yield chunk;
  }
}

async function objectionOf(validator: Validator, name: string, file: Candidate): Promise<string | null> {
  try {
    const verdict = await validator(file);
    return verdict === true ? null : `${name}: ${typeof verdict === 'string' ? verdict : 'it did not accept the file'}`;
  } catch (error) {
    return `${name}: ${messageOf(error)}`;
  }
}

/** Streams one file from the host into the store, and shows it to its validators. */
export async function transfer(
  { runtime, journal, secrets }: DrivenRun,
  host: Host,
  { id, path, maxBytes, specs }: Extract<HostCall, { call: 'readFile' }>,
  call: Call,
): Promise<Reply> {
  const { runId } = journal;
  const { artifacts, source } = journal.state.plan.request;
  const { blobs } = runtime.store;
  const validators = specs
    .flatMap((spec) => artifacts[spec]?.validator ?? [])
    .map((name) => {
      const validator = runtime.options.validators?.[name];
      if (validator === undefined)
        throw new ProviderError('refused', `this controller has no validator called "${name}"`);
      return { name, validator };
    });

  const read = await host.readFile(id, path, maxBytes, call);
  if ('refused' in read) return { kind: 'fileRefused', reason: read.refused };
  const stored = await blobs.put(runId, capped(read.bytes, maxBytes, call.signal)).catch((error: unknown) => {
    if (error instanceof TooLarge) return undefined;
    throw error;
  });
  if (stored === undefined) return { kind: 'fileRefused', reason: 'too-large' };
  call.count('artifact.hash', path);

  const file = { kind: 'file', ...stored, sourceSha256: await read.sha256(), objection: null } as const;
  if (file.sha256 !== file.sourceSha256) return file;
  const candidate: Candidate = { runId, source, path, ...stored, read: () => blobs.get(runId, stored.sha256) };
  for (const { name, validator } of validators) {
    const objection = await objectionOf(validator, name, candidate);
    if (objection !== null) return { ...file, objection: secrets.redact(objection) };
  }
  return file;
}
