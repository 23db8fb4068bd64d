import { hash } from 'node:crypto';
import { checkedPath } from '../checks.js';
import type { CommandPage, CommandSpec, SessionCalls } from '../host.js';
import type { CallContext } from '../provider.js';
import { malformed, parseCount } from './answer.js';
import type { Payload, ProgramLink } from './link.js';
import { type OutputReader, type Pages, positionOf } from './output.js';
import { commandScript } from './scripts.js';
import { endingOf } from './status.js';
import { MAX_WAIT_MS } from './task.js';

/** A command's id may be any text, so its folder and the end of its processes' mark are made from its hash. */
export function namesOf(commandId: string): { folder: string; mark: number } {
  const folder = hash('sha256', commandId).slice(0, 32);
  return { folder, mark: 1e8 + (Number.parseInt(folder.slice(0, 12), 16) % 9e8) };
}

/** The arguments of `co_verb_command` that describe the command. */
export function described(spec: CommandSpec, mark: number): [digest: string, ...(string | number | Payload)[]] {
  const { env = {}, stdin, timeoutMs = 0 } = spec;
  const script = commandScript({ ...spec, env: Object.fromEntries(Object.entries(env).sort()) });
  const input = stdin instanceof Uint8Array ? stdin : Buffer.alloc(0);
  const source = stdin === 'open' ? 'pipe' : 'file';
  const digest = hash('sha256', JSON.stringify([script, hash('sha256', input), source]));
  const sent = Object.keys(env).length > 0 ? Buffer.from(script) : { text: script };
  return [digest, sent, input, mark, Math.ceil(timeoutMs), source];
}

/** `result` is the text of the command's `result` link, as words: its status, and what ended it. */
export function commandPageOf({ chunks, cursor, droppedBytes, isLast }: Pages, result: readonly string[]): CommandPage {
  const page = { chunks, cursor, dropped: droppedBytes > 0 };
  if (!isLast) return { ...page, state: 'running' };
  const [status, cause] = result;
  const ending = endingOf(parseCount(status));
  // A command that traps the signal and exits 0 has still been cut off.
  const cutOff = cause !== 'exited' && { exitCode: null, signal: ending.signal ?? 'SIGTERM' };
  return { ...page, state: 'ended', ending: { ...ending, ...cutOff, timedOut: cause === 'timed-out' } };
}

/** The session calls that `scripts/commands.sh` answers. How a task starts and ends is each host's own. */
export function commandCalls(
  linkTo: (id: string, context: CallContext) => ProgramLink,
  output: OutputReader,
): Omit<SessionCalls, 'open' | 'finish'> {
  return {
    async command(id, { commandId, spec, cursor, waitMs }, context): Promise<CommandPage> {
      const link = linkTo(id, context);
      const { folder, mark } = namesOf(commandId);
      const position = positionOf(cursor);
      const look = [...position.offsets, Math.min(waitMs, MAX_WAIT_MS)];
      const [first = '', ...lines] = await (spec
        ? link.ask('command', folder, ...described(spec, mark), ...look)
        : link.ask('look', folder, ...look));
      const [state, ...result] = first.split(' ');
      if (state === 'not-started') return { state, chunks: [], cursor };
      if (state !== 'running' && state !== 'ended') throw malformed('it names no state');
      return commandPageOf(await output.read(link, lines, position, state === 'ended'), result);
    },
    async write(id, commandId, bytes, context) {
      await linkTo(id, context).job('input', namesOf(commandId).folder, bytes ?? 'end');
    },
    async kill(id, commandId, context) {
      const { folder, mark } = namesOf(commandId);
      await linkTo(id, context).job('kill', folder, mark);
    },
    async writeFile(id, path, bytes, context) {
      await linkTo(id, context).job('write', bytes, `./${checkedPath(path)}`);
    },
  };
}
