import type { Phase } from '../../events/request.js';
import type { Offsets } from '../protocol/control.js';

/** A numeric account. Only root can run a task as another one. */
export interface User {
  readonly uid: number;
  readonly gid: number;
}

/** What a supervisor reads on descriptor 3. It holds secrets, so it is never written anywhere else. */
export interface Assignment {
  readonly controlDir: string;
  /** Empty for an interactive task. */
  readonly phases: readonly Phase[];
  readonly deadlineMs: number;
  /** Where a command starts unless it has a `cwd`, relative to the workspace. */
  readonly workdir?: string;
  /** The file that the phases share as their standard input. */
  readonly stdinFile?: string;
  /** The task's whole environment. */
  readonly env: Readonly<Record<string, string>>;
  /** Values to hide in the output. */
  readonly masked: readonly string[];
  /** Files that exist only while the task runs. */
  readonly secretFiles: readonly { readonly path: string; readonly content: string }[];
  readonly assets: Readonly<Record<string, string>>;
  readonly user: User | null;
  /** The folder whose contents are handed to `user`. */
  readonly taskDir: string;
  /** A second such folder, which holds TMPDIR. It is made under the claim, so a delete cannot come before it. */
  readonly tmpParent: string | null;
  /** The folders to make for the task, with their parents. */
  readonly folders: readonly string[];
  /** The folders above which git must not look for a repository. */
  readonly gitBarriers: readonly string[];
  readonly runner: {
    /** The command that puts the runner in a sandbox, if any. */
    readonly wrapper: readonly string[];
    readonly perl: string;
    /** Both as the runner sees them, which differs in a sandbox. */
    readonly workspace: string;
    readonly pipesDir: string;
  };
}

/** One process to start. `cwd` is relative to the workspace, and `env` adds to the task's. */
export interface Command {
  readonly argv: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
}

/** A command of an interactive task, in a form that JSON can hold. */
export interface OrderedCommand extends Command {
  readonly digest: string;
  readonly timeoutMs?: number;
  /** The start of its input, in base64, and whether more may be written. */
  readonly stdin?: { readonly bytes: string; readonly isOpen: boolean };
}

/** What any process may ask of an interactive task. */
export type Order =
  | {
      readonly type: 'command';
      readonly name: string;
      readonly command?: OrderedCommand;
      readonly offsets: Offsets;
      readonly waitMs: number;
    }
  | { readonly type: 'input'; readonly name: string; readonly bytes: string | null }
  | { readonly type: 'kill'; readonly name: string }
  | { readonly type: 'owner' }
  | { readonly type: 'finish'; readonly exitCode: number };

/** An order's answer. Output and results are not in it, since they are read from disk, also after the end. */
export interface Answer {
  /** The task has ended, so the order was not carried out. */
  readonly isLate?: boolean;
  readonly isInputEnded?: boolean;
  readonly error?: string;
  /** Who must own a file that is written for the task. */
  readonly owner?: User | null;
  /** The assets that are read once more because of this `finish`. */
  readonly assets?: readonly string[];
}

/** The supervisor's own exit codes. Neither is 0, which Node also reports for a death by a real-time signal. */
export const ENVELOPE_WRITTEN = 20;
export const CLAIM_LOST = 21;
