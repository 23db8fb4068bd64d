import type { Phase } from '../../events/request.js';

/** A numeric account. Only root can run a task as another one. */
export interface User {
  readonly uid: number;
  readonly gid: number;
}

/** The first line on the supervisor's socket. It holds secrets, so it is never written anywhere else. */
export interface Assignment {
  readonly runId: string;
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

/** How a process ended: exactly one of the two is a number. */
export interface Exit {
  readonly exitCode: number | null;
  readonly signal: number | null;
}

/** What an interactive task sends after the assignment, as JSON lines. */
export type Order =
  | { readonly type: 'exec'; readonly id: number; readonly command: Command }
  | { readonly type: 'finish'; readonly exitCode: number };

export interface ExecAnswer extends Exit {
  readonly type: 'exited';
  readonly id: number;
  readonly stdout: string;
  readonly stderr: string;
  readonly truncated: boolean;
}

/** What the supervisor sends back. An `exec` that comes too late gets no answer. */
export type Answer = { readonly type: 'started' } | ExecAnswer;

/** The supervisor's own exit codes. Neither is 0, which Node also reports for a death by a real-time signal. */
export const ENVELOPE_WRITTEN = 20;
export const CLAIM_LOST = 21;
