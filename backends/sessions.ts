import { randomUUID } from 'node:crypto';
import { ProviderError } from '../events/errors.js';
import { messageOf } from '../util/message-of.js';
import type { CommandPage, CommandSpec, ExecResult, Host, OutputChunk, SessionCalls } from './host.js';
import type { CallContext } from './provider.js';

/** How much of each stream a command's result holds. */
const TAIL_BYTES = 2 ** 20;
export const COMMAND_WAIT_MS = 10_000;
/** What closeout's hosts say when they refuse a call because the task is over. */
export const TASK_ENDED = 'The task has ended.';

/** The end of one stream, in bounded memory. */
class Tail {
  #pieces: Uint8Array[] = [];
  #size = 0;
  truncated = false;

  add(bytes: Uint8Array): void {
    this.#pieces.push(bytes);
    this.#size += bytes.length;
    this.truncated ||= this.#size > TAIL_BYTES;
    if (this.#size <= 2 * TAIL_BYTES) return;
    this.#pieces = [Buffer.concat(this.#pieces).subarray(-TAIL_BYTES)];
    this.#size = TAIL_BYTES;
  }

  text(): string {
    const text = Buffer.concat(this.#pieces).subarray(-TAIL_BYTES).toString();
    // The cut may fall inside a character.
    return this.truncated ? text.replace(/^\uFFFD{1,3}/, '') : text;
  }
}

/** Reads a command's pages to its end, and gives its result. `read` sends the command too, for as long as it is asked to. */
export async function resultOfCommand(
  read: (cursor: string | null, mustSend: boolean) => Promise<CommandPage>,
  onOutput?: (chunk: OutputChunk) => unknown,
): Promise<ExecResult & { readonly timedOut: boolean }> {
  const tails = { stdout: new Tail(), stderr: new Tail() };
  let truncated = false;
  for (let page = await read(null, true); ; page = await read(page.cursor, false)) {
    if (page.state === 'not-started') throw new ProviderError('unknown', 'The host does not know the command.');
    truncated ||= page.dropped === true;
    for (const chunk of page.chunks) {
      tails[chunk.stream].add(chunk.bytes);
      await onOutput?.(chunk);
    }
    if (page.state === 'running') continue;
    const { exitCode = null, signal = null, timedOut = false } = page.ending ?? {};
    truncated ||= tails.stdout.truncated || tails.stderr.truncated;
    return { exitCode, signal, timedOut, stdout: tails.stdout.text(), stderr: tails.stderr.text(), truncated };
  }
}

/** A host's `interact`, from its session calls. */
export function interactThrough(calls: SessionCalls): NonNullable<Host['interact']> {
  return async (id, task, opening) => {
    const report = await calls.open(id, { ...task, phases: [] }, opening);
    if (report.state === 'not-started') throw new ProviderError('refused', 'The task was shut out.');
    // The session outlasts the call that opened it, and so that call's signal.
    const never = new AbortController().signal;
    const { params, progress, count } = opening;
    const context: CallContext = { signal: never, unwanted: never, params, progress, count };
    let isFinished = false;
    // A refusal blames the caller, who is not at fault if something else ended the task.
    const sortOut = (error: unknown): never => {
      throw !isFinished && messageOf(error) === TASK_ENDED ? new Error(TASK_ENDED, { cause: error }) : error;
    };
    return {
      async exec(given: CommandSpec): Promise<ExecResult> {
        const commandId = randomUUID();
        const { timedOut, ...result } = await resultOfCommand((cursor, mustSend) =>
          calls.command(
            id,
            { commandId, spec: mustSend ? given : undefined, cursor, waitMs: COMMAND_WAIT_MS },
            context,
          ),
        ).catch(sortOut);
        return result;
      },
      writeFile: (path, bytes) => calls.writeFile(id, path, bytes, context).catch(sortOut),
      finish(exitCode) {
        isFinished = true;
        return calls.finish(id, exitCode, context);
      },
    };
  };
}
