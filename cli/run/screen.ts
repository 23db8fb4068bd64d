import { fstatSync } from 'node:fs';
import type { OutputChunk } from '../../backends/host.js';
import { plain } from '../../views/plain.js';
import { advised } from '../advice.js';
import { type Sink, stderr, stdout } from '../streams.js';
import { colorsOf } from '../text/words.js';

const redrawMs = 200;
const eraseLine = '\r\x1b[K';

/** Shares the terminal between the task's output, closeout's notes, and a status line under both. */
export class Screen {
  /** Whether there is a status line. */
  readonly isLive: boolean;
  readonly #taskOut: Sink;
  readonly #colors = colorsOf(stderr);
  #timer: NodeJS.Timeout | undefined;
  #drawn = '';
  /** The task's output ended in the middle of a line, so a note must start a new one. */
  #midLine = false;
  #waitsForReader = true;
  #release: () => void = () => {};

  constructor({ json = false, quiet = false }) {
    this.#taskOut = json ? stderr : stdout;
    // There is no status line if standard output is piped: a reader such as `tee` may print to this terminal, over it.
    const isPiped = !json && !stdout.stream.isTTY && !fstatSync(1).isFile();
    this.isLive = !quiet && stderr.stream.isTTY === true && process.env.TERM !== 'dumb' && !isPiped;
  }

  /** Keeps the status line up to date until `stop`. */
  show(status: () => string): void {
    if (this.isLive) this.#timer = setInterval(() => this.draw(status()), redrawMs).unref();
  }

  /**
   * Writes a chunk of the task's output. It resolves once the reader has the bytes, so a slow reader slows the copying.
   */
  readonly output = ({ stream, bytes }: OutputChunk): Promise<void> | undefined => {
    const sink = stream === 'stdout' ? this.#taskOut : stderr;
    if (!this.#waitsForReader && sink.stream.writableNeedDrain) return undefined;
    const isShared = sink === stderr || sink.stream.isTTY;
    if (isShared) this.#erase();
    const written = sink.write(bytes);
    if (isShared) this.#midLine = !sink.atLineStart;
    if (!this.#waitsForReader) return undefined;
    return new Promise((resolve) => {
      this.#release = resolve;
      void written.then(resolve);
    });
  };

  /** Stops waiting for the output's reader. After a cancellation, one that has stalled must not hold up the cleanup. */
  stopWaitingForReader(): void {
    this.#waitsForReader = false;
    this.#release();
  }

  note(text: string): void {
    this.#endLine();
    void stderr.lines([this.#colors.dim(`closeout: ${plain(advised(text))}`)]);
  }

  /** Leaves the cursor at the start of an empty line. */
  stop(): void {
    clearInterval(this.#timer);
    if (stderr.stream.isTTY) this.#endLine();
  }

  #endLine(): void {
    this.#erase();
    if (!this.#midLine) return;
    void (stdout.stream.isTTY && !stdout.atLineStart ? stdout : stderr).write('\n');
    this.#midLine = false;
  }

  #erase(): void {
    if (this.#drawn !== '') stderr.stream.write(eraseLine);
    this.#drawn = '';
  }

  draw(status: string): void {
    // A line that wraps could not be erased in one go.
    const text = plain(status).slice(0, (stderr.stream.columns || 80) - 1);
    if (this.#midLine || stderr.closed || text === this.#drawn) return;
    stderr.stream.write(eraseLine + this.#colors.dim(text));
    this.#drawn = text;
  }
}
