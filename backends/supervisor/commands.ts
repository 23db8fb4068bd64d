import { CommandFiles } from './command-files.js';
import type { Positions, SentCommand } from './messages.js';
import { RunningCommand, type Surroundings } from './running-command.js';
import { GRACE_MS, stopTree, TERMINATED } from './tree.js';

/** A command's mark comes from its name, so that what it left running can be found with nothing remembered. */
function markOf(name: string): number {
  return 1e9 + (Number.parseInt(name.slice(0, 12), 16) % 1e9);
}

/** The commands of an interactive task. Only those that run are in memory. */
export class Commands {
  readonly #controlDir: string;
  readonly #around: Surroundings & { fail(error: unknown): void };
  readonly #running = new Map<string, RunningCommand>();

  constructor(controlDir: string, around: Surroundings & { fail(error: unknown): void }) {
    this.#controlDir = controlDir;
    this.#around = around;
  }

  /** Starts a command, unless its name has been claimed or killed. */
  start(name: string, command: SentCommand): void {
    const files = new CommandFiles(this.#controlDir, name);
    if (!files.takeClaim(command.digest) || files.readResult()) return;
    try {
      const running = new RunningCommand(command, markOf(name), files, this.#around);
      this.#running.set(name, running);
      running.ended.catch(this.#around.fail).finally(() => this.#running.delete(name));
    } catch (error) {
      this.#around.fail(error);
    }
  }

  async news(name: string, positions: Positions, waitMs: number): Promise<void> {
    await this.#running.get(name)?.news(positions, waitMs);
  }

  /** False if the command takes no input. Null ends its input, which may be repeated. */
  async write(name: string, bytes: string | null): Promise<boolean> {
    return (await this.#running.get(name)?.write(bytes)) || bytes === null;
  }

  async kill(name: string): Promise<void> {
    const running = this.#running.get(name);
    if (running && !running.hasExited) return running.stop('killed');
    const files = new CommandFiles(this.#controlDir, name);
    if (files.readClaim() === undefined) files.writeResult({ ...TERMINATED, timedOut: false, hasLost: false });
    else await stopTree(this.#around.runner.scanOf(markOf(name)), GRACE_MS);
  }

  /** Waits for the result of each command that has exited. One whose runner broke never gets any. */
  async settled(): Promise<void> {
    await Promise.allSettled([...this.#running.values()].map(({ hasExited, ended }) => hasExited && ended));
  }
}
