import type { Socket } from 'node:net';
import { z } from 'zod';
import { poll } from '../poll.js';
import { readText, writeArchive } from './archive.js';
import { lifecycleOf, needContainer, pathOf, signalContainer, type Target } from './container.js';
import { orNull } from './engine.js';
import { framesOf } from './frames.js';
import { CONTROL, START_SIGNAL, scriptArgv } from './supervisor.js';

/** Two pages of output in base64, after the longest secret. */
const MAX_ANSWER_BYTES = 2 ** 25;
const IDLE_MS = 5000;
const CALLS = `${CONTROL}/calls`;
const ANSWER_POLLS = { firstMs: 10, factor: 1.5, maxMs: 500 };

/** The container runs no task: it has ended, or its task has not begun. */
export class NotRunning extends Error {}

/** Runs one script at a time in a container, and gives what it printed. No command line shows the script. */
interface Shell {
  run(target: Target, name: string, script: string): Promise<string>;
  isOpen(): boolean;
  close(): void;
}

/** One exec, which reads scripts on its standard input. */
async function execShell(target: Target): Promise<Shell> {
  const { engine, signal } = target;
  const json = { Cmd: scriptArgv('shell'), AttachStdin: true, AttachStdout: true, AttachStderr: true };
  const { Id } = await engine.json('POST', pathOf(target, '/exec'), z.object({ Id: z.string() }), { json, signal });
  const headers = { connection: 'Upgrade', upgrade: 'tcp' };
  const response = await engine.open('POST', `/exec/${Id}/start`, { json: { Detach: false }, headers, signal });
  if (response.statusCode !== 101) {
    response.destroy();
    throw new Error('An interactive task needs a connection to the engine that can be upgraded.');
  }
  const socket: Socket = response.socket.on('error', () => {});
  const frames = framesOf(socket);
  const close = (): void => void socket.destroy();
  return {
    isOpen: () => socket.readable,
    close,
    async run({ signal }, name, script) {
      signal.throwIfAborted();
      signal.addEventListener('abort', close);
      const last = `@end ${name}\n`;
      let [printed, tail] = ['', ''];
      try {
        socket.ref().write(`${script}\nprintf '${last}'\n`);
        while (tail !== last && printed.length <= MAX_ANSWER_BYTES) {
          const frame = await frames.next();
          if (frame.done) break;
          const piece = Buffer.from(frame.value.bytes).toString('latin1');
          printed += piece;
          tail = (tail + piece).slice(-last.length);
        }
        return printed;
      } finally {
        signal.removeEventListener('abort', close);
        socket.unref();
      }
    },
  };
}

/** Podman refuses an exec while its stop timer runs. So the script goes in as a file, and process 1 is told to run it. */
function fileShell(): Shell {
  let previous = 'none';
  return {
    isOpen: () => true,
    close() {},
    async run(target, name, script) {
      const body = Buffer.from(`rm -f ${CALLS}/${name}.sh ${CALLS}/${previous}.answer\n${script}\n`);
      previous = name;
      await writeArchive(target, CALLS, [
        { header: { name: `${name}.sh`, mode: 0o644 }, body },
        { header: { name: `${name}.ready` } },
      ]);
      await signalContainer(target, START_SIGNAL);
      async function look(): Promise<string | undefined> {
        const answer = await orNull(readText(target, `${CALLS}/${name}.answer`, MAX_ANSWER_BYTES));
        if (answer === null) await statusIfAlive(target);
        return answer ?? undefined;
      }
      return poll(look, ANSWER_POLLS, target.signal);
    },
  };
}

export async function statusIfAlive(target: Target): Promise<string> {
  const { Status } = (await needContainer(target)).State;
  if (lifecycleOf(Status) !== 'alive') throw new NotRunning();
  return Status;
}

/** Runs scripts in containers. An exec costs more than a short command does, so a shell stays open a while for the next. */
export class Shells {
  readonly #idle = new Set<{ readonly id: string; readonly shell: Shell; readonly expiry: NodeJS.Timeout }>();

  /** `read` throws if the answer is not whole, and then the shell is not used again. */
  async run<Value>(target: Target, name: string, script: string, read: (printed: string) => Value): Promise<Value> {
    const shell =
      this.#take(target.id) ?? ((await statusIfAlive(target)) === 'stopping' ? fileShell() : await execShell(target));
    try {
      const value = read(await shell.run(target, name, script));
      const expiry = setTimeout(() => this.#idle.delete(entry) && shell.close(), IDLE_MS).unref();
      const entry = { id: target.id, shell, expiry };
      this.#idle.add(entry);
      return value;
    } catch (error) {
      shell.close();
      throw error;
    }
  }

  #take(id: string): Shell | undefined {
    for (const entry of this.#idle) {
      if (entry.id !== id || !entry.shell.isOpen()) continue;
      clearTimeout(entry.expiry);
      this.#idle.delete(entry);
      return entry.shell;
    }
    return undefined;
  }
}
