import type { Exit } from '../protocol/status.js';

/**
 * What the runner may say on descriptor 3. It has no word for a timeout, which only the supervisor can know.
 *
 *     phase INDEX
 *     open COMMAND GROUP
 *     close COMMAND exit|signal NUMBER
 *     end ok|integrity|error PHASES COMMANDS
 */
export type RunnerLine =
  | { readonly type: 'phase'; readonly index: number }
  | { readonly type: 'open'; readonly command: number; readonly group: number }
  | { readonly type: 'close'; readonly command: number; readonly exit: Exit }
  | { readonly type: 'end'; readonly status: RunnerStatus; readonly phases: number; readonly commands: number };

export type RunnerStatus = 'ok' | 'integrity' | 'error';

/** Lines are this short, and each needs a phase or command that was asked for, so the whole report is capped. */
const MAX_LINE_BYTES = 48;
const NUMBER = '(?:0|[1-9]\\d{0,8})';
const GRAMMAR = new RegExp(
  `^(?:phase N|open N N|close N (?:exit|signal) N|end (?:ok|integrity|error) N N)$`.replaceAll('N', NUMBER),
);

/** Reads a runner's report. One line that is unparsable or out of place voids all of it. */
export class RunnerReport {
  /** What the supervisor has asked for so far. The runner may speak of nothing else. */
  readonly asked = { phases: 0, commands: 0 };
  #phases = 0;
  #commands = 0;
  readonly #open = new Set<number>();
  #status: RunnerStatus | undefined;
  #partial = '';
  #isVoid = false;

  get isVoid(): boolean {
    return this.#isVoid;
  }

  /** The status of a whole and valid report. Ask once the descriptor has closed. */
  get status(): RunnerStatus | undefined {
    return this.#isVoid || this.#partial !== '' ? undefined : this.#status;
  }

  push(bytes: Uint8Array): RunnerLine[] {
    if (this.#isVoid) return [];
    const texts = (this.#partial + Buffer.from(bytes).toString('latin1')).split('\n');
    this.#partial = texts.pop() ?? '';
    const lines = texts.map(parseLine);
    this.#isVoid = this.#partial.length > MAX_LINE_BYTES || !lines.every((line) => line && this.#accept(line));
    return this.#isVoid ? [] : lines.filter((line) => line !== undefined);
  }

  #accept(line: RunnerLine): boolean {
    if (this.#status !== undefined) return false;
    switch (line.type) {
      case 'phase':
        // Each phase before it was one command, which has closed.
        if (line.index !== this.#commands || this.#open.size > 0) return false;
        return line.index === this.#phases++ && line.index < this.asked.phases;
      case 'open':
        this.#open.add(line.command);
        return line.command === this.#commands++ && line.command < this.asked.commands && this.#phases > 0;
      case 'close':
        return this.#open.delete(line.command);
      case 'end':
        this.#status = line.status;
        return this.#open.size === 0 && line.phases === this.#phases && line.commands === this.#commands;
    }
  }
}

function parseLine(text: string): RunnerLine | undefined {
  if (!GRAMMAR.test(text)) return undefined;
  const [type, first, second, third] = text.split(' ');
  if (type === 'phase') return { type, index: Number(first) };
  if (type === 'open') return { type, command: Number(first), group: Number(second) };
  if (type === 'end') return { type, status: first as RunnerStatus, phases: Number(second), commands: Number(third) };
  const value = Number(third);
  if (second === 'exit' ? value > 255 : value < 1 || value > 127) return undefined;
  const exit = second === 'exit' ? { exitCode: value, signal: null } : { exitCode: null, signal: value };
  return { type: 'close', command: Number(first), exit };
}
