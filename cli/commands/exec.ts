import { maxInputBytes } from '../../controller/requests/parse-command.js';
import { ProviderError } from '../../events/errors.js';
import { badUsage } from '../failures.js';
import type { RunFlags } from '../flags/run.js';
import { envOf } from '../run/env.js';
import { ownStdin, unreadStdin } from '../run/stdin.js';
import { inSession } from '../sessions/attach.js';
import { streamed } from '../sessions/streamed.js';
import { catchInterrupts } from '../signals.js';
import { warn } from '../streams.js';

interface ExecFlags extends RunFlags {
  readonly commandId?: string;
  readonly timeout?: number;
}

/** The input is part of what an id stands for, so it is all read before the command is sent. */
async function whole(input: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const pieces: Uint8Array[] = [];
  let bytes = 0;
  for await (const piece of input) {
    bytes += piece.length;
    if (bytes > maxInputBytes) throw badUsage('With --command-id, the input may be 64 MiB at most. Leave the id out.');
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}

export function exec(flags: ExecFlags, prefix: string, argv: readonly string[]): Promise<number> {
  if (argv.length === 0) throw badUsage(`Give a command, as in: closeout exec ${prefix} -- ls -l`);
  const { commandId: id, timeout: timeoutMs, workdir: cwd } = flags;
  return inSession(flags, prefix, async (session) => {
    const input = flags.stdin ? ownStdin(new AbortController().signal) : undefined;
    const stdin = input && id !== undefined ? await whole(input) : input;
    const { signal, secondInterrupt } = catchInterrupts();
    void secondInterrupt.then(() => {
      warn(`The command may still be running. "closeout cancel ${session.runId}" ends the whole session.`);
      process.exit(125);
    });
    const exitCode = await streamed(session, argv, { id, timeoutMs, cwd, env: envOf(flags), stdin, signal }).catch(
      (error: unknown) => {
        if (id === undefined || !(error instanceof ProviderError)) throw error;
        const advice =
          error.kind === 'refused'
            ? 'An id stands for one command, with its folder, variables and input.'
            : 'It is safe to send it again with the same --command-id.';
        throw new Error(`${error.message.replace(/\.$/, '')}. ${advice}`, { cause: error });
      },
    );
    for (const text of unreadStdin(flags)) warn(text);
    return exitCode;
  });
}
