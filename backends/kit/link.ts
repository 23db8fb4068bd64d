import { createHash, hash } from 'node:crypto';
import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ProviderError } from '../../events/errors.js';
import { backoffMs } from '../../util/backoff.js';
import { messageOf } from '../../util/message-of.js';
import type { CallContext, Provider } from '../provider.js';
import { hashing } from '../tree.js';
import { type Answer, type Blob, linesOf, malformed, needAnswer, newName, STATUS } from './answer.js';
import type { SandboxCalls } from './calls.js';
import { INSTALL, LAUNCH, PROGRAM, PROGRAM_NAME, PROGRAM_SHA256 } from './program.js';

/** Bytes for a verb. Only a little `text` goes in the command line, which other users of a machine can see. */
export type Payload = { readonly text: string } | Uint8Array | AsyncIterable<Uint8Array>;
export type Argument = string | number | Payload;
/** What commands and their output need of a link. A container has a link of its own. */
export type ProgramLink = Pick<Link, 'ask' | 'job' | 'read' | 'readWhole'>;

/** The longest that one verb waits in the sandbox. */
export const MAX_WAIT_MS = 10_000;
const RETRIES = { tries: 4, firstMs: 50, factor: 3, maxMs: 1000 };
const MAX_TEXT_BYTES = 6144;
const PART_BYTES = 2 ** 23;
const MAX_BLOB_BYTES = 2 ** 28;

const isSorted = (error: unknown): boolean =>
  Object(error).name === 'ProviderError' && Object(error).kind !== 'unknown';

/** Bytes that an adapter can read again, if it repeats its upload. */
function replayable(bytes: Uint8Array): AsyncIterable<Uint8Array> {
  return {
    async *[Symbol.asyncIterator]() {
      yield bytes;
    },
  };
}

async function* partsOf(source: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let pieces: Uint8Array[] = [];
  let size = 0;
  for await (const piece of source) {
    pieces.push(piece);
    for (size += piece.length; size > PART_BYTES; size -= PART_BYTES) {
      const all = Buffer.concat(pieces);
      yield all.subarray(0, PART_BYTES);
      pieces = [all.subarray(PART_BYTES)];
    }
  }
  yield Buffer.concat(pieces);
}

export function rootOf(calls: SandboxCalls, id: string): string {
  const root = calls.root?.(id) ?? `/tmp/closeout-${hash('sha256', id).slice(0, 16)}`;
  if (/^\/.*[^/]/s.test(root)) return posix.resolve(root);
  throw new ProviderError('refused', `The root ${JSON.stringify(root)} is no absolute path below /.`);
}

/** The way to the program in one sandbox, for the length of one call to the host. */
export class Link {
  readonly root: string;
  readonly context: CallContext;
  readonly #provider: Provider;
  readonly #calls: SandboxCalls;
  readonly #id: string;
  /** A verb may have reached the sandbox, so from here on no failure may promise that nothing happened. */
  #mayHaveActed = false;
  #hasSeenProgram = false;

  constructor(provider: Provider, calls: SandboxCalls, id: string, context: CallContext) {
    this.root = rootOf(calls, id);
    this.context = context;
    this.#provider = provider;
    this.#calls = calls;
    this.#id = id;
  }

  /** Runs a verb that is quick, and safe to repeat. It gives the lines of the answer. */
  ask(verb: string, ...args: readonly Argument[]): Promise<string[]> {
    return this.#call([verb], args);
  }

  /** Runs a verb exactly once, however long it takes and however often its call is repeated. */
  job(verb: string, ...args: readonly Argument[]): Promise<string[]> {
    return this.#call(['job', verb], args);
  }

  async #call(verb: readonly string[], args: readonly Argument[]): Promise<string[]> {
    const canResend = args.every((arg) => !(Symbol.asyncIterator in Object(arg)));
    for (let sends = 1; ; sends++) {
      const words: string[] = [];
      for (const arg of args) words.push(typeof arg === 'object' ? await this.#send(arg) : String(arg));
      const answer = await this.#answer([...verb, ...words]);
      if (answer.status !== STATUS.badUpload || !canResend || sends === RETRIES.tries) return linesOf(answer);
    }
  }

  async #answer(words: readonly string[]): Promise<Answer> {
    const call = newName();
    const argv = [LAUNCH, 'closeout', `${this.root}/${PROGRAM_NAME}`, this.root, call, ...words];
    for (let isInstalled = false; ; ) {
      const answer = await this.#retried(() => this.#run(argv, call));
      this.#hasSeenProgram ||= answer.status !== STATUS.notInstalled;
      if (answer.status === STATUS.notInstalled && !isInstalled) {
        // The job's claim has gone with the program, so nothing would keep it from running twice.
        if (this.#hasSeenProgram && words[0] === 'job') {
          throw new ProviderError('unknown', `The sandbox has lost ${this.root}.`, { resourceOnly: true });
        }
        await this.#install();
        isInstalled = true;
      } else if (answer.status !== STATUS.pending) return answer;
    }
  }

  async #run(argv: readonly string[], call: string): Promise<Answer> {
    const actedBefore = this.#mayHaveActed;
    this.#mayHaveActed = true;
    const result = await this.#calls.run(this.#id, ['sh', '-c', ...argv], this.context).catch((error: unknown) => {
      if (isSorted(error)) this.#mayHaveActed = actedBefore;
      throw error;
    });
    const said = Buffer.from(result.stderr).subarray(-1000).toString().trim();
    return needAnswer(result.stdout, call, result.exitCode === 0 ? said : `${said} (exit ${result.exitCode})`.trim());
  }

  /** Repeats a call that broke, since every one is safe to repeat. An error that the adapter has sorted is final. */
  async #retried<Result>(send: () => Promise<Result>): Promise<Result> {
    const { signal } = this.context;
    for (let pauses = 0; ; pauses++) {
      signal.throwIfAborted();
      try {
        return await send();
      } catch (cause) {
        if (isSorted(cause) && this.#mayHaveActed) {
          const { retryAfterMs } = cause as ProviderError;
          throw new ProviderError('unknown', messageOf(cause), { cause, retryAfterMs });
        }
        if (isSorted(cause) || pauses + 1 === RETRIES.tries) throw cause;
      }
      await sleep(backoffMs(RETRIES, pauses), undefined, { signal });
    }
  }

  async #install(): Promise<void> {
    const { context, root } = this;
    // Making folders could bring back a host that is only a folder.
    if ((await this.#provider.inspect(this.#id, context)) === null) {
      throw new ProviderError('unknown', 'The provider does not show this sandbox.', { resourceOnly: true });
    }
    const { user } = this.#calls;
    const name = (typeof user === 'function' ? user(context.params) : user) ?? 'nobody';
    const { status, body } = await this.#retried(async () => {
      const call = newName();
      const draft = `${root}/control/inbox/${call}`;
      await this.#run([INSTALL, 'closeout', root, call], call);
      await this.#calls.upload(this.#id, draft, replayable(PROGRAM), context);
      return this.#run([INSTALL, 'closeout', root, call, draft, PROGRAM_SHA256, name, PROGRAM_NAME], call);
    });
    if (status !== STATUS.done) throw new ProviderError(status === STATUS.refused ? 'refused' : 'unknown', body);
  }

  /** Gives the word by which the program finds the payload. */
  async #send(payload: Payload): Promise<string> {
    const given = 'text' in payload ? Buffer.from(payload.text) : payload;
    if (given instanceof Uint8Array && given.length <= ('text' in payload ? MAX_TEXT_BYTES : 0)) {
      return `inline:${Buffer.from(given).toString('base64')}`;
    }
    const name = `upload-${newName()}`;
    const digest = createHash('sha256');
    let index = 1_000_000;
    for await (const part of partsOf(given instanceof Uint8Array ? replayable(given) : given)) {
      const path = `${this.root}/control/inbox/${name}.${index++}`;
      digest.update(part);
      await this.#retried(() => this.#calls.upload(this.#id, path, replayable(part), this.context));
    }
    return `${name}:${digest.digest('hex')}`;
  }

  /** A file of the sandbox, by its path under the root. It throws at its end unless it has the hash that the sandbox gave. */
  async *download(path: string, sha256?: string): AsyncGenerator<Uint8Array> {
    const given = await this.#calls.download(this.#id, `${this.root}/${path}`, this.context);
    const read = hashing(given instanceof Uint8Array ? [given] : given);
    yield* read.bytes;
    if (sha256 === undefined || read.sha256() === sha256) return;
    throw new ProviderError('unknown', 'A download differs from its hash in the sandbox.', { resourceOnly: true });
  }

  async *stream(blob: Blob): AsyncGenerator<Uint8Array> {
    if ('bytes' in blob) return yield blob.bytes;
    try {
      yield* this.download(`control/outbox/${blob.name}`, blob.sha256);
    } finally {
      await this.#forget(blob.name);
    }
  }

  async read(blob: Blob): Promise<Buffer> {
    if ('bytes' in blob) return blob.bytes;
    return this.readWhole(`control/outbox/${blob.name}`, blob.sha256).finally(() => this.#forget(blob.name));
  }

  readWhole(path: string, sha256: string): Promise<Buffer> {
    return this.#retried(async () => {
      const pieces: Uint8Array[] = [];
      let size = 0;
      for await (const piece of this.download(path, sha256)) {
        size += piece.length;
        if (size > MAX_BLOB_BYTES) throw malformed('it is over 256 MiB');
        pieces.push(piece);
      }
      return Buffer.concat(pieces);
    });
  }

  /** What stays behind only takes room, and goes with the sandbox. */
  async #forget(name: string): Promise<void> {
    await this.ask('forget', name).catch(() => {});
  }
}
