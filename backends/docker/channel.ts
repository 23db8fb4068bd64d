import type { Socket } from 'node:net';
import { pathOf, type Target } from './container.js';
import { framesOf, type Note, notesOf } from './frames.js';

/** The supervisor's standard input, with the notes that come back. */
export class Channel {
  readonly #listeners = new Set<(note: Note | null) => void>();
  #open = true;

  private constructor(private readonly socket: Socket) {
    void this.#listen();
  }

  /** Attaches to the container. Podman allows this only before the stop request that starts the task. */
  static async open(target: Target): Promise<Channel> {
    const response = await target.engine.open('POST', pathOf(target, '/attach'), {
      query: { stream: true, stdin: true, stdout: true, stderr: true },
      headers: { connection: 'Upgrade', upgrade: 'tcp' },
      signal: target.signal,
    });
    if (response.statusCode === 101) return new Channel(response.socket);
    response.destroy();
    throw new Error('An interactive task needs a connection to the engine that can be upgraded.');
  }

  get isOpen(): boolean {
    return this.#open;
  }

  send(line: string): void {
    if (this.#open) this.socket.write(`${line}\n`);
  }

  /**
   * Sends a line, and waits until `answer` makes something of a note. Null if the channel closes first, or if the task
   * kills the processes that serve it.
   */
  ask<T>(line: string, answer: (note: Note) => T | undefined): Promise<T | null> {
    if (!this.#open) return Promise.resolve(null);
    return new Promise((resolve) => {
      const listener = (note: Note | null): void => {
        const value = note === null || note.note === 'lost' ? null : answer(note);
        if (value === undefined) return;
        this.#listeners.delete(listener);
        resolve(value);
      };
      this.#listeners.add(listener);
      this.send(line);
    });
  }

  close(): void {
    this.socket.destroy();
  }

  async #listen(): Promise<void> {
    try {
      for await (const note of notesOf(framesOf(this.socket))) for (const listener of this.#listeners) listener(note);
    } catch {
      // Whoever waits asks the engine what became of the container.
    }
    this.#open = false;
    this.close();
    for (const listener of this.#listeners) listener(null);
  }
}
