import { plain } from '../views/plain.js';
import { advised } from './advice.js';

/** Standard output or error. A reader that goes away ends the writing, and never the process. */
export class Sink {
  readonly stream: NodeJS.WriteStream;
  closed = false;
  /** A write failed, as on a full disk. A reader that closed the pipe does not count. */
  lostOutput = false;
  atLineStart = true;
  #written: Promise<void> = Promise.resolve();
  readonly #write: NodeJS.WriteStream['write'];

  constructor(stream: NodeJS.WriteStream) {
    this.stream = stream;
    this.#write = stream.write.bind(stream);
    stream.on('error', () => {});
  }

  /** Resolves once the system has the bytes, so that awaiting it is backpressure. It never rejects. */
  write(data: string | Uint8Array): Promise<void> {
    if (this.closed || data.length === 0) return Promise.resolve();
    this.atLineStart = data.at(-1) === '\n' || data.at(-1) === 0x0a;
    this.#written = new Promise((resolve) => {
      this.#write(data, (error) => {
        if (error) this.#fail(error);
        resolve();
      });
    });
    return this.#written;
  }

  lines(lines: readonly string[]): Promise<void> {
    return this.write(lines.map((line) => `${line}\n`).join(''));
  }

  flush(): Promise<void> {
    return this.#written;
  }

  #fail(error: NodeJS.ErrnoException): void {
    if (this.closed) return;
    this.closed = true;
    // EIO is a terminal that has hung up.
    this.lostOutput = !['EPIPE', 'ECONNRESET', 'EIO'].includes(error.code ?? '');
    if (this.lostOutput) warn(`Cannot write the output: ${error.message}`);
  }
}

export const stdout = new Sink(process.stdout);
export const stderr = new Sink(process.stderr);

/** Keeps standard output for `stdout` alone. What a config or an SDK prints there goes to standard error. */
export function reserveStdout(): void {
  process.stdout.write = process.stderr.write.bind(process.stderr);
}

/** Says one line on standard error. */
export function warn(text: string): void {
  void stderr.lines([`closeout: ${plain(advised(text))}`]);
}

export function printJson(value: unknown): Promise<void> {
  return stdout.lines([JSON.stringify(value, null, 2)]);
}

/** Prints an array an item at a time, so that a long one needs little memory. */
export async function printJsonArray(items: AsyncIterable<unknown>): Promise<void> {
  let before = '[\n';
  for await (const item of items) {
    await stdout.write(before + JSON.stringify(item));
    before = ',\n';
    if (stdout.closed) return;
  }
  await stdout.write(before === '[\n' ? '[]\n' : '\n]\n');
}
