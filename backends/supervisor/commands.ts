import { hash } from 'node:crypto';
import type { Offsets } from '../protocol/control.js';
import type { ResultText } from '../protocol/status.js';
import { CommandFolder } from './command-folder.js';
import type { OrderedCommand } from './messages.js';
import { RunningCommand, type Surroundings } from './running-command.js';
import { GRACE_MS, stopTree } from './tree.js';

/** `claim` is the text of the supervisor's own claim. */
type Around = Surroundings & { readonly claim: string; fail(error: unknown): void };

/**
 * A command's mark comes from its folder, so that what it left running can be found with nothing remembered, and is
 * not taken for a command of the same name in a task that runs inside this one.
 */
function markOf({ path }: CommandFolder): number {
  return 1e9 + (Number.parseInt(hash('sha256', path).slice(0, 12), 16) % 1e9);
}

/** The commands of an interactive task. Only those that run are in memory. */
export class Commands {
  readonly #controlDir: string;
  readonly #around: Around;
  readonly #running = new Map<string, RunningCommand>();

  constructor(controlDir: string, around: Around) {
    this.#controlDir = controlDir;
    this.#around = around;
  }

  /** Starts a command, unless its name has been claimed or killed. */
  start(name: string, command: OrderedCommand): void {
    const folder = new CommandFolder(this.#controlDir, name);
    if (folder.link('claim') !== undefined) return;
    folder.writeOnce('digest', command.digest);
    folder.writeOnce('claim', this.#around.claim);
    if (folder.link('cause') === 'killed') return folder.writeOnce('result', 'SIGTERM killed' satisfies ResultText);
    try {
      const running = new RunningCommand(command, markOf(folder), folder, this.#around);
      this.#running.set(name, running);
      running.ended.catch(this.#around.fail).finally(() => this.#running.delete(name));
    } catch (error) {
      this.#around.fail(error);
    }
  }

  async news(name: string, offsets: Offsets, waitMs: number): Promise<void> {
    await this.#running.get(name)?.news(offsets, waitMs);
  }

  /** False if the command takes no input. Null ends its input, which may be repeated. */
  async input(name: string, bytes: string | null): Promise<boolean> {
    return (await this.#running.get(name)?.write(bytes)) || bytes === null;
  }

  async kill(name: string): Promise<void> {
    const running = this.#running.get(name);
    if (running && !running.hasExited) return running.stop('killed');
    const folder = new CommandFolder(this.#controlDir, name);
    if (folder.link('claim') === undefined) folder.writeOnce('cause', 'killed');
    else await stopTree(this.#around.runner.scanOf(markOf(folder)), GRACE_MS);
  }

  /** Waits for the result of each command that has exited. One whose runner broke never gets any. */
  async settled(): Promise<void> {
    await Promise.allSettled([...this.#running.values()].map(({ hasExited, ended }) => hasExited && ended));
  }
}
