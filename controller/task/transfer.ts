import type { FileRead } from '../../backends/host.js';
import type { FileReply, WantedFile } from '../../events/command.js';
import { messageOf } from '../../util/message-of.js';
import { checked } from '../calls/answers.js';
import { Call, CallError } from '../calls/call.js';
import type { Candidate, Validator } from '../runtime/options.js';
import type { DrivenRun } from './driven-run.js';

export type OpenFile = Exclude<FileRead, { refused: string }>;
type Validators = readonly { readonly name: string; readonly validator: Validator }[];

export class TooLarge extends Error {}

/** The limit is kept here too, since a host that breaks it could fill the disk. */
export async function* capped(bytes: AsyncIterable<unknown>, maxBytes: number, call: Call): AsyncIterable<Uint8Array> {
  let seen = 0;
  for await (const given of bytes) {
    call.signal.throwIfAborted();
    const chunk = checked('chunk', given, Call.secretsOf(call));
    seen += chunk.length;
    if (seen > maxBytes) throw new TooLarge(`the file is over ${maxBytes} bytes`);
    yield chunk;
  }
}

/** A host's answer about one file, checked. Its bytes throw `TooLarge` past the limit. */
export function checkedRead(answer: unknown, maxBytes: number, call: Call): FileRead {
  const secrets = Call.secretsOf(call);
  const { refused } = checked('readFile', answer, secrets);
  if (refused !== undefined) return { refused };
  const file = answer as OpenFile;
  return {
    bytes: capped(file.bytes, maxBytes, call),
    sha256: async () => checked('sha256', await file.sha256(), secrets),
  };
}

/** What a validator objects to, or null. If the store failed under it, it never saw the file, and that is thrown. */
async function objectionOf(validator: Validator, file: Candidate): Promise<string | null> {
  const storeErrors: unknown[] = [];
  async function* read(): AsyncIterable<Uint8Array> {
    // A generator that its reader abandons is told to return, or to throw the reader's own error. Neither is the store's.
    const chunks = file.read()[Symbol.asyncIterator]();
    const next = (): Promise<IteratorResult<Uint8Array>> =>
      chunks.next().catch((error: unknown) => {
        storeErrors.push(error);
        throw error;
      });
    try {
      for (let step = await next(); !step.done; step = await next()) yield step.value;
    } finally {
      await chunks.return?.();
    }
  }
  const verdict = await Promise.resolve({ ...file, read })
    .then(validator)
    .catch(messageOf);
  if (storeErrors.length > 0) throw storeErrors[0];
  return verdict === true ? null : typeof verdict === 'string' ? verdict : 'it did not accept the file';
}

export function validatorsOf({ runtime, journal }: DrivenRun, { specs }: WantedFile): Validators {
  return specs
    .flatMap((spec) => journal.state.plan.request.artifacts[spec]?.validator ?? [])
    .map((name) => {
      const validator = runtime.options.validators?.[name];
      if (validator === undefined) throw new CallError('refused', `this controller has no validator called "${name}"`);
      return { name, validator };
    });
}

/** Streams one file into the store, and shows it to its validators. */
export async function storeFile(run: DrivenRun, wanted: WantedFile, read: FileRead, call: Call): Promise<FileReply> {
  const { runId, state } = run.journal;
  const { source } = state.plan.request;
  const { blobs } = run.runtime.store;
  const { path } = wanted;
  if ('refused' in read) return { kind: 'fileRefused', reason: read.refused };
  const validators = validatorsOf(run, wanted);
  const stored = await blobs.put(runId, read.bytes).catch((error: unknown) => {
    if (error instanceof TooLarge) return undefined;
    throw error;
  });
  if (stored === undefined) return { kind: 'fileRefused', reason: 'too-large' };
  call.count('artifact.hash', path);

  const file = { kind: 'file', ...stored, sourceSha256: await read.sha256(), objection: null } as const;
  if (file.sha256 !== file.sourceSha256 || validators.length === 0) return file;
  const candidate: Candidate = {
    runId,
    source,
    path,
    ...stored,
    async *read() {
      yield* blobs.get(runId, stored.sha256);
    },
  };
  for (const { name, validator } of validators) {
    const objection = await objectionOf(validator, candidate);
    if (objection !== null) return { ...file, objection: `${name}: ${run.secrets.redact(objection)}` };
  }
  return file;
}
