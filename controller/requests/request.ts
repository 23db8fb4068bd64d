import type { ExecResult, ExecSpec, OutputChunk } from '../../backends/host.js';
import type { FileEntry, Pin } from '../../events/report.js';
import type { Phase } from '../../events/request.js';
import type { Params } from '../../events/resource.js';

/** How to start a command. */
export interface SpawnOptions extends Omit<ExecSpec, 'argv'> {
  /** Sending the same id again, from any process, runs nothing twice and gives the same result. Random by default. */
  readonly id?: string;
}

/** How to run a command. */
export interface ExecOptions extends SpawnOptions {
  /** Its input, which is none by default. A stream is passed on as it comes, so its command cannot have an `id`. */
  readonly stdin?: string | Uint8Array | AsyncIterable<string | Uint8Array>;
  /** Ends the command with all that it has started, and sets the result's `timedOut`. */
  readonly timeoutMs?: number;
  /** Ends the command too. That is a result, with a signal. */
  readonly signal?: AbortSignal;
  /** Gets the command's output as it comes. Reading waits for a promise that it returns. */
  onOutput?(chunk: OutputChunk): unknown;
}

/** How a command ended, with the end of its output. */
export interface CommandResult extends ExecResult {
  readonly timedOut: boolean;
  /** The host dropped some output before it was read, so even `onOutput` did not get all of it. */
  readonly lostOutput?: true;
}

/** A command that nobody has to wait for, such as a server. */
export interface RunningCommand {
  readonly id: string;
  /** Its output from the start, until it ends, less any that the host no longer keeps. */
  output(): AsyncIterable<OutputChunk>;
  write(content: string | Uint8Array): Promise<void>;
  endInput(): Promise<void>;
  /** Ends it, with all that it has started. */
  kill(): Promise<void>;
  wait(): Promise<CommandResult>;
}

/** What an interactive task works with. A path is relative to the workspace, or absolute and inside it. */
export interface Sandbox {
  readonly runId: string;
  /** The workspace's absolute path, as commands see it. It is `.` where the host does not say. */
  readonly root: string;
  /** Aborts once the task is known to have ended: at the deadline, on a cancel, or with its host. */
  readonly signal: AbortSignal;
  /** Runs one command, which is logged first and never runs twice. A non-zero exit is a value; a broken host throws. */
  exec(argv: readonly string[], options?: ExecOptions): Promise<CommandResult>;
  /** Starts a command whose input stays open, and does not wait for it. */
  spawn(argv: readonly string[], options?: SpawnOptions): Promise<RunningCommand>;
  /** The command with this id, whichever process sent it. It throws `not-found` if the host has none. */
  command(id: string): Promise<RunningCommand>;
  readFile(path: string): Promise<Buffer>;
  writeFile(path: string, content: string | Uint8Array): Promise<void>;
  /** The files that a path, folder or glob names. By default, all of them. */
  listFiles(pattern?: string): Promise<FileEntry[]>;
}

/** An interactive task. It fails if it throws, or returns false, a non-zero number or a failed command's result. */
// biome-ignore lint/suspicious/noConfusingVoidType: a function with no return statement is a valid task
export type TaskFunction = (sandbox: Sandbox) => Promise<number | boolean | ExecResult | void>;

/** A file, folder or glob to save from the workspace. */
export interface ArtifactRequest {
  readonly path: string;
  /** Default true. */
  readonly required?: boolean;
  /** The limit for each file. By default, the request's `maxArtifactBytes`. */
  readonly maxBytes?: number;
  readonly sha256?: string;
  /** The name of one of the controller's `validators`. */
  readonly validator?: string;
}

/** What to run. Give exactly one of `argv`, `phases` and `task`. It is logged, so pass secrets by name. */
export interface RunRequest<Name extends string = string> {
  /** The same id with the same request joins the existing run. Random by default. */
  readonly id?: string;
  readonly argv?: readonly string[];
  /** Named commands, run in order under the one deadline until one fails. */
  readonly phases?: readonly Phase[];
  readonly task?: TaskFunction;
  /** A last phase that runs also after a failed one, within the same deadline. A string is a shell command. */
  readonly finally?: string | readonly string[];
  /** The folder of the workspace in which the task starts. Artifacts' paths stay relative to the workspace. */
  readonly workdir?: string;
  /**
   * The standard input that the phases share: text, bytes, a stream, or true for this process's own. It is read to its
   * end before the run is logged, and kept with the run's stored bytes. At most 1 GiB.
   */
  readonly stdin?: string | Uint8Array | AsyncIterable<string | Uint8Array> | boolean;
  readonly backend?: string;
  /** Default 30 minutes. */
  readonly deadlineMs?: number;
  /** When the resources expire. Default 15 minutes more than the deadline. */
  readonly lifetimeMs?: number;
  /** The folder to copy in, or null for none. By default, the current folder if it is in a git work tree. */
  readonly input?: {
    readonly dir?: string;
    readonly include?: readonly string[];
    readonly exclude?: readonly string[];
    /** Gives the task a private, whole git repository, with its submodules. */
    readonly git?: boolean;
    /** Starts from that run's checkpoint, in place of a folder. */
    readonly fromRun?: string;
  } | null;
  /** A string that starts with `!` leaves the files that it matches out of the others. */
  readonly artifacts?: readonly (string | ArtifactRequest)[];
  /** Saves a symlink that stays inside the workspace as a link, and reads paths through it. By default it is refused. */
  readonly keepLinks?: boolean;
  /** Saves the whole workspace for another run to start from: always, or unless the task succeeds. */
  readonly checkpoint?: 'always' | 'failure';
  /** Default 8 GiB. */
  readonly maxCheckpointBytes?: number;
  /** For each file. Default 512 MiB. */
  readonly maxArtifactBytes?: number;
  /** Default 2 GiB, or the largest limit for one file if that is more. */
  readonly maxArtifactTotalBytes?: number;
  /** Default 10,000. */
  readonly maxArtifactFiles?: number;
  /** How much output is kept, half from the head and half from the tail. Default 8 MiB; 0 keeps none. */
  readonly maxOutputBytes?: number;
  readonly env?: Readonly<Record<string, string>>;
  /** The names of variables whose values the task gets and the log does not. */
  readonly secrets?: readonly string[];
  /** What the host's handshake must say. */
  readonly pin?: Pin;
  readonly params?: { readonly [N in Name | 'host']?: Params };
  /**
   * The backend's optional resources that this run needs. Any name compiles, so that a plain `RunRequest` fits every
   * controller. One that the backend lacks is refused before anything is created.
   */
  readonly with?: readonly (Name | (string & {}))[];
  readonly tags?: Readonly<Record<string, string>>;
  /** What the run is about, such as a commit. */
  readonly source?: string | null;
  /** Run once more if the platform failed and everything is verified gone. */
  readonly retry?: boolean;
}

/** What to acquire from a backend with no host. The deadline runs from when every resource exists. */
export interface AcquireRequest<Name extends string = string>
  extends Pick<
    RunRequest<Name>,
    'id' | 'backend' | 'deadlineMs' | 'lifetimeMs' | 'params' | 'with' | 'tags' | 'source'
  > {}

/** What session to open. It is a run's request with no command. */
export interface OpenRequest<Name extends string = string>
  extends Omit<RunRequest<Name>, 'argv' | 'phases' | 'task' | 'finally' | 'stdin' | 'retry'> {
  /** Ends the session as `cancelled`, with the reason `idle`, once it has had no call for this long. */
  readonly idleMs?: number;
}
