import type { Socket } from 'node:net';
import * as z from 'zod';
import { poll } from '../poll.js';
import { type Entry, readText, statPath, writeArchive } from './archive.js';
import { lifecycleOf, needContainer, pathOf, signalContainer, type Target } from './container.js';
import { orNull } from './engine.js';
import { framesOf } from './frames.js';
import { CONTROL, START_SIGNAL, scriptArgv } from './supervisor.js';

/** Two pages of output in base64, after the longest secret. */
const MAX_ANSWER_BYTES = 2 ** 25;
const IDLE_MS = 5 * 60_000;
const KEEP_ALIVE_MS = 30_000;
const CALLS = `${CONTROL}/calls`;
const ANSWER_POLLS = { firstMs: 10, factor: 1.5, maxMs: 500 };

/** The container runs no session's program. */
export class NotRunning extends Error {}

/** Writes into one of the folders that only a session has. */
export async function writeToSession(target: Target, folder: string, entries: readonly Entry[]): Promise<void> {
  if ((await orNull(writeArchive(target, folder, entries))) === null) throw new NotRunning();
}

/** Runs one script at a time in a container, and gives what it printed. No command line shows the script. */
interface Shell {
  readonly isExec: boolean;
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
  const socket: Socket = response.socket
    .on('error', () => {})
    .setKeepAlive(true, KEEP_ALIVE_MS)
    .unref();
  const frames = framesOf(socket);
  const close = (): void => void socket.destroy();
  return {
    isExec: true,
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
async function fileShell(target: Target): Promise<Shell> {
  // Podman makes any folder that an archive is sent to, and only a session's process 1 would answer.
  if ((await statPath(target, `${CONTROL}/task`)) === null) throw new NotRunning();
  let previous = 'none';
  return {
    isExec: false,
    isOpen: () => true,
    close() {},
    async run(target, name, script) {
      const body = Buffer.from(`rm -f ${CALLS}/${name}.sh ${CALLS}/${previous}.answer\n${script}\n`);
      previous = name;
      await writeToSession(target, CALLS, [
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

/** Runs scripts in containers. An exec costs more than a short command does, so a shell stays open for the next. */
export class Shells {
  readonly #idle = new Map<Shell, { readonly id: string; readonly expiry: NodeJS.Timeout }>();

  /** Call it before the task starts, which on Podman is the last chance for an exec. */
  async prepare(target: Target): Promise<void> {
    if (!(await target.engine.dialect(target.signal)).isPodman) return;
    const shell = await execShell(target).catch(() => undefined);
    if (shell) this.#keep(target.id, shell);
  }

  /** `read` throws if the answer is not whole, and then the shell is not used again. */
  async run<Value>(target: Target, name: string, script: string, read: (printed: string) => Value): Promise<Value> {
    const shell =
      this.#take(target.id) ??
      ((await statusIfAlive(target)) === 'stopping' ? await fileShell(target) : await execShell(target));
    try {
      const value = read(await shell.run(target, name, script));
      this.#keep(target.id, shell);
      return value;
    } catch (error) {
      shell.close();
      throw error;
    }
  }

  #keep(id: string, shell: Shell): void {
    const expiry = setTimeout(() => this.#idle.delete(shell) && shell.close(), IDLE_MS).unref();
    this.#idle.set(shell, { id, expiry });
  }

  #take(id: string): Shell | undefined {
    const own = [...this.#idle].flatMap(([shell, idle]) => (idle.id === id && shell.isOpen() ? shell : []));
    const shell = own.find(({ isExec }) => isExec) ?? own[0];
    if (shell === undefined) return undefined;
    clearTimeout(this.#idle.get(shell)?.expiry);
    this.#idle.delete(shell);
    return shell;
  }
}
