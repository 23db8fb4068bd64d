import { closeSync, constants, openSync, readSync, rmSync } from 'node:fs';
import { Socket, type SocketConstructorOpts } from 'node:net';
import { hasCode } from '../../util/has-code.js';
import type { Masker } from '../mask.js';

/** A pipe holds at most this much, so after so many bytes a drain is only chasing a writer that lives on. */
const MAX_PIPE_BYTES = 2 ** 20;
const ROOM_POLL_MS = 5;
/** Every read is used up before the next one, so all pipes share this. */
const buffer = Buffer.allocUnsafe(65_536);

interface Sink {
  deliver(bytes: Uint8Array): void;
  hasRoom(): boolean;
  onClose(): void;
}

/** The reading end of one FIFO. It masks what it reads, and pauses while the sink has no room. */
export class Pipe {
  readonly fd: number;
  readonly #path: string;
  readonly #masker: Masker;
  readonly #sink: Sink;
  readonly #socket: Socket;
  /**
   * A writing end that is held open until the command has its own. With no writer, a read would see the end of the
   * output.
   */
  #placeholder: number | undefined;

  constructor(path: string, masker: Masker, sink: Sink) {
    this.#path = path;
    this.#masker = masker;
    this.#sink = sink;
    this.fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    this.#placeholder = openSync(path, constants.O_WRONLY);
    // With `onread` the socket buffers nothing, so `drain` can read the descriptor without reordering output.
    const onread = { buffer, callback: (length: number): boolean => this.#onRead(length) };
    this.#socket = new Socket({ fd: this.fd, readable: true, writable: false, onread } as SocketConstructorOpts);
    for (const event of ['end', 'error']) this.#socket.on(event, () => this.close());
    this.#socket.resume();
  }

  drain(): void {
    if (this.#placeholder !== undefined) {
      closeSync(this.#placeholder);
      this.#placeholder = undefined;
      rmSync(this.#path, { force: true, recursive: true });
    }
    try {
      for (let total = 0; total <= MAX_PIPE_BYTES && !this.#socket.destroyed; ) {
        const length = readSync(this.fd, buffer);
        if (length === 0) this.close();
        else this.#sink.deliver(this.#masker.push(buffer.subarray(0, length)));
        total += length;
      }
    } catch (error) {
      if (!hasCode(error, 'EAGAIN')) throw error;
    }
  }

  close(): void {
    this.#socket.destroy();
    this.#sink.deliver(this.#masker.end());
    this.#sink.onClose();
  }

  #onRead(length: number): boolean {
    this.#sink.deliver(this.#masker.push(buffer.subarray(0, length)));
    if (this.#sink.hasRoom()) return true;
    const timer = setInterval(() => {
      if (!this.#sink.hasRoom()) return;
      clearInterval(timer);
      this.#socket.resume();
    }, ROOM_POLL_MS);
    return false;
  }
}
