import type { CommandControl, SentCommand } from '../protocol/control.js';
import { malformed } from './answer.js';
import { type Argument, MAX_WAIT_MS, type ProgramLink } from './link.js';
import type { OutputReader } from './output.js';
import { commandScript } from './scripts.js';

/** What the mark of a command's processes has after the task's own. */
function markOf(name: string): number {
  return 1e8 + (Number.parseInt(name.slice(0, 12), 16) % 9e8);
}

/** The arguments of `co_verb_command` that describe the command. */
function described(name: string, sent: SentCommand): Argument[] {
  const { digest, env = {}, stdin, timeoutMs = 0 } = sent;
  const text = commandScript(sent);
  const script = Object.keys(env).length > 0 ? Buffer.from(text) : { text };
  const input = stdin instanceof Uint8Array ? stdin : Buffer.alloc(0);
  return [digest, script, input, markOf(name), Math.ceil(timeoutMs), stdin === 'open' ? 'pipe' : 'file'];
}

/** The verbs that `scripts/commands.sh` answers. */
export function commandControl(link: ProgramLink, output: OutputReader): CommandControl {
  return {
    async command(name, sent, offsets, waitMs) {
      const look = [...offsets, Math.min(waitMs, MAX_WAIT_MS)];
      const [first = '', ...lines] = await (sent
        ? link.ask('command', name, ...described(name, sent), ...look)
        : link.ask('look', name, ...look));
      if (first === 'not-started') return undefined;
      const result = /^ended (.+)/.exec(first)?.[1];
      if (first !== 'running' && result === undefined) throw malformed('it names no state');
      return { result, ...(await output.read(link, lines)) };
    },
    async input(name, bytes) {
      await link.job('input', name, bytes ?? 'end');
    },
    async kill(name) {
      await link.job('kill', name, markOf(name));
    },
    async write(path, bytes) {
      await link.job('write', bytes, `./${path}`);
    },
  };
}
