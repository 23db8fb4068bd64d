import { hash } from 'node:crypto';
import { endingOf } from '../docker/shell.js';
import type { CommandPage, CommandSpec, SessionCalls } from '../host.js';
import type { CallContext } from '../provider.js';
import { malformed, parseCount } from './answer.js';
import type { Link, Payload } from './link.js';
import { type OutputReader, positionOf } from './output.js';
import { checkedPath, commandScript } from './scripts.js';
import { finishTask, MAX_WAIT_MS, startTask } from './task.js';

/** A command's id may be any text, so its folder and the end of its processes' mark are made from its hash. */
function namesOf(commandId: string): { folder: string; mark: number } {
  const folder = hash('sha256', commandId).slice(0, 32);
  return { folder, mark: 1e8 + (Number.parseInt(folder.slice(0, 12), 16) % 9e8) };
}

/** The arguments of `co_verb_command` that describe the command. */
function described(spec: CommandSpec, mark: number): (string | number | Payload)[] {
  const { env = {}, stdin, timeoutMs = 0 } = spec;
  const script = commandScript({ ...spec, env: Object.fromEntries(Object.entries(env).sort()) });
  const input = stdin instanceof Uint8Array ? stdin : Buffer.alloc(0);
  const source = stdin === 'open' ? 'pipe' : 'file';
  const digest = hash('sha256', JSON.stringify([script, hash('sha256', input), source]));
  const sent = Object.keys(env).length > 0 ? Buffer.from(script) : { text: script };
  return [digest, sent, input, mark, Math.ceil(timeoutMs), source];
}

export function sessionCalls(linkTo: (id: string, context: CallContext) => Link, output: OutputReader): SessionCalls {
  return {
    open: async (id, task, context) => startTask(linkTo(id, context), task),

    async command(id, { commandId, spec, cursor, waitMs }, context): Promise<CommandPage> {
      const link = linkTo(id, context);
      const { folder, mark } = namesOf(commandId);
      const position = positionOf(cursor);
      const look = [...position.offsets, Math.min(waitMs, MAX_WAIT_MS)];
      const [first = '', ...lines] = await (spec
        ? link.ask('command', folder, ...described(spec, mark), ...look)
        : link.ask('look', folder, ...look));
      const [state, status, cause] = first.split(' ');
      if (state === 'not-started') return { state, chunks: [], cursor };
      if (state !== 'running' && state !== 'ended') throw malformed('it names no state');
      const {
        chunks,
        cursor: next,
        droppedBytes,
        isLast,
      } = await output.read(link, lines, position, state === 'ended');
      const page = { chunks, cursor: next, dropped: droppedBytes > 0 };
      if (!isLast) return { ...page, state: 'running' };
      const ending = endingOf(parseCount(status));
      // A command that traps the signal and exits 0 has still been cut off.
      const cutOff = cause !== 'exited' && { exitCode: null, signal: ending.signal ?? 'SIGTERM' };
      return { ...page, state, ending: { ...ending, ...cutOff, timedOut: cause === 'timed-out' } };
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
    finish: async (id, exitCode, context) => finishTask(linkTo(id, context), exitCode),
  };
}
