import type { FileEntry, Handshake, Pin, Report, Staged } from '../events/report.js';
import type { Input, Phase } from '../events/request.js';
import type { Params } from '../events/resource.js';
import type { CallContext, Provider, Secrets } from './provider.js';

/** What the supervisor needs to run a task. */
export interface TaskSpec {
  readonly runId: string;
  /** Run in order until one fails, and then the last if it has `always`. Empty for an interactive task. */
  readonly phases: readonly Phase[];
  readonly deadlineMs: number;
  readonly env: Readonly<Record<string, string>>;
  readonly secrets: Secrets;
  /** Digests of baked assets, by path, to check again before the task's output is accepted. */
  readonly assets: Readonly<Record<string, string>>;
  /** Where the phases and commands start, relative to the workspace. */
  readonly workdir?: string;
  /** The standard input that the phases share. Have all of it before the task starts: `read` throws if it is damaged. */
  readonly stdin?: { readonly bytes: number; read(): AsyncIterable<Uint8Array> };
}

/** A part of a request that a host must state it honours, since one that ignored it would run another task. */
export type HostFeature = 'finally' | 'git' | 'stdin' | 'workdir';

/** A piece of a task's output. */
export interface OutputChunk {
  readonly stream: 'stdout' | 'stderr';
  readonly bytes: Uint8Array;
}

/** The output after a cursor: about 1 MiB at most. */
export interface OutputPage {
  readonly chunks: readonly OutputChunk[];
  readonly cursor: string | null;
}

/** One file on its way out of a host, or why it may not leave. */
export type FileRead =
  | { readonly refused: 'not-found' | 'too-large' | 'not-a-plain-file' }
  | {
      readonly bytes: AsyncIterable<Uint8Array>;
      /** The SHA-256 at the source, in hex. Called once `bytes` has ended. */
      sha256(): string | Promise<string>;
    };

/** What a listing is asked for beside its pattern. A host that gets these also gives modes and kinds. */
export interface FileListOptions {
  /** Follows symlinks that stay inside the workspace on the way to a match. */
  readonly keepLinks: boolean;
  /** Patterns of what to leave out, before the limit is counted. */
  readonly exclude: readonly string[];
}

/** One file of a stream, or the error that kept it alone from being read. */
export type StreamedFile = { readonly path: string } & (FileRead | { readonly error: unknown });

/** The workspace as a tar archive, or why it may not leave. */
export type WorkspaceRead = FileRead & {
  /** The paths of what an archive cannot hold, such as sockets. Called once `bytes` has ended. */
  leftOut?(): readonly string[];
};

/** One command of an interactive task. */
export interface ExecSpec {
  readonly argv: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  /** Relative to the workspace. */
  readonly cwd?: string;
}

/** How a command ended. A command that does not exist exits 127, and one that the deadline cut off has a signal. */
export interface ExecResult {
  readonly exitCode: number | null;
  readonly signal: string | null;
  /** The last 1 MiB of each stream, as UTF-8. All of it is also part of the task's output. */
  readonly stdout: string;
  readonly stderr: string;
  readonly truncated: boolean;
}

/** A started interactive task. The supervisor keeps its deadline as for any other, and `report` and `stop` apply. */
export interface Session {
  /** Commands may overlap. Background children live on until the task ends. Rejects once it has ended. */
  exec(spec: ExecSpec): Promise<ExecResult>;
  /** Writes a file in the workspace, with its folders. It never follows a symlink out. */
  writeFile(path: string, bytes: Uint8Array): Promise<void>;
  /**
   * Ends the task with this exit code, stops its tree and gives the report: a timeout, if the deadline came first. After
   * a failure it is called again, if `report` shows that the task still runs.
   */
  finish(exitCode: number): Promise<Report>;
}

/** One command of a session, as its host gets it. */
export interface CommandSpec extends ExecSpec {
  /** Ends the command, with all that it has started. */
  readonly timeoutMs?: number;
  /** Its whole input, or `open` for one that `write` feeds. It has none by default. */
  readonly stdin?: Uint8Array | 'open';
}

/** A command's output after a cursor, with the task's secrets masked. */
export interface CommandPage extends OutputPage {
  /** `ended` comes only with the last of the output. */
  readonly state: 'not-started' | 'running' | 'ended';
  readonly ending?: { readonly exitCode: number | null; readonly signal: string | null; readonly timedOut: boolean };
  /** The host no longer has some of the output before this page. */
  readonly dropped?: boolean;
}

/** An interactive task that belongs to its host, so that any process can make any of these calls, and repeat it. */
export interface SessionCalls {
  /** Starts the task, which has no phases, at most once. It does not wait for the end. */
  open(id: string, task: TaskSpec, context: CallContext): Promise<Report>;
  /**
   * Reads a command, and may wait up to `waitMs` for output or its end. With `spec` it first starts the command, unless
   * this id has been started. It refuses an id that another command has, and a new command once the task has ended.
   */
  command(
    id: string,
    options: {
      readonly commandId: string;
      readonly spec?: CommandSpec;
      readonly cursor: string | null;
      readonly waitMs: number;
    },
    context: CallContext,
  ): Promise<CommandPage>;
  /** Adds to the input of a command whose `stdin` is `open`. Null ends that input. */
  write(id: string, commandId: string, bytes: Uint8Array | null, context: CallContext): Promise<void>;
  /** Ends a command and all that it has started. One that has not started by then never does. */
  kill(id: string, commandId: string, context: CallContext): Promise<void>;
  /** As a `Session`'s. */
  writeFile(id: string, path: string, bytes: Uint8Array, context: CallContext): Promise<void>;
  /** As a `Session`'s. The first exit code that arrives stands. */
  finish(id: string, exitCode: number, context: CallContext): Promise<Report>;
}

/** The provider whose resource also runs the task. Every call may come from another process than `create` did. */
export interface Host extends Provider {
  /** What this host's handshake is known to say. A request whose pin disagrees is refused. */
  readonly pin?: Pin;
  /** `output` has the task's secrets masked already, so a driver that does not know them can still copy it. */
  readonly masksOutput?: boolean;
  /** A request that needs a feature which is not named here is refused. */
  readonly features?: readonly HostFeature[];
  /** `wanted` names the tools and assets to report on. */
  handshake(id: string, wanted: Pin, context: CallContext): Promise<Handshake>;
  /**
   * Copies the inputs in. It must be safe to repeat, and must not bring a deleted host back. A host that tells
   * `onStaged` of each file lets the record mark the artifacts that the task left unchanged.
   */
  stage(
    id: string,
    input: Input | null,
    context: CallContext,
    onStaged?: (path: string, sha256: string) => void,
  ): Promise<Staged>;
  /** Starts the task under the supervisor, at most once, and waits. An abort ends the wait, never the task. */
  execute(id: string, task: TaskSpec, context: CallContext): Promise<Report>;
  /** Starts an interactive task in place of `execute`, where the host supports them. */
  interact?(id: string, task: TaskSpec, context: CallContext): Promise<Session>;
  /** The workspace's absolute path, as a task sees it. */
  workspacePath?(id: string, params: Params): string;
  /** For interactive tasks that outlive the process that started them. */
  readonly sessions?: SessionCalls;
  /** While the task runs, it may wait up to `waitMs` for the end. It throws if the host is gone. */
  report(id: string, options: { readonly waitMs: number }, context: CallContext): Promise<Report>;
  /** Gives no chunks only when there is no more so far. It may wait up to `waitMs` for some. */
  output(
    id: string,
    options: { readonly cursor: string | null; readonly waitMs: number },
    context: CallContext,
  ): Promise<OutputPage>;
  /**
   * Races the supervisor for one exclusive claim. If `stop` wins, now or earlier, the task can never start:
   * `shut-out`. Otherwise the answer is `started`, once the task's whole tree is gone; with `unstartedOnly`, a task
   * that has started is left to run.
   */
  stop(id: string, options: { readonly unstartedOnly: boolean }, context: CallContext): Promise<'shut-out' | 'started'>;
  /** Expands a file, folder or glob (dot files too), following no symlink. It may stop after `limit + 1` entries. */
  listFiles(
    id: string,
    pattern: string,
    limit: number,
    context: CallContext,
    options?: FileListOptions,
  ): Promise<readonly FileEntry[]>;
  readFile(id: string, path: string, maxBytes: number, context: CallContext): Promise<FileRead>;
  /**
   * Reads many files in one stream, in any order, each as `readFile` would. The caller may leave a file's bytes unread,
   * and asks again for any file that does not come.
   */
  readFiles?(
    id: string,
    wanted: readonly { readonly path: string; readonly maxBytes: number }[],
    context: CallContext,
  ): AsyncIterable<StreamedFile>;
  /** Reads the whole workspace, with its modes and links, for a checkpoint. The task has ended. */
  readWorkspace?(id: string, context: CallContext): Promise<WorkspaceRead>;
  /**
   * As `stage`, from a checkpoint's tar archive. The controller has checked that every entry stays inside the
   * workspace, and that none lies behind a symlink.
   */
  writeWorkspace?(
    id: string,
    archive: AsyncIterable<Uint8Array>,
    context: CallContext,
    onStaged?: (path: string, sha256: string) => void,
  ): Promise<Staged>;
}
