import type { Report } from '../../events/report.js';
import type { CommandSpec, OutputPage, TaskSpec } from '../host.js';

/** How far standard output and standard error have been read. */
export type Offsets = readonly [stdout: number, stderr: number];

/** A part of one stream as a host keeps it, and its offset. */
export interface Slice {
  readonly start: number;
  readonly bytes: Uint8Array;
  readonly hasMore: boolean;
}

/** What a host has kept of both streams, from a little before some offsets on. */
export interface Output {
  readonly slices: readonly [stdout: Slice, stderr: Slice];
  /** What is still to be masked in them. */
  readonly secrets: readonly string[];
}

export interface SentCommand extends CommandSpec {
  /** Stands for all that the command is, so that another with its name is refused. */
  readonly digest: string;
}

export interface CommandState extends Output {
  /** Once it has ended, the text that `status.ts` reads. */
  readonly result: string | undefined;
}

/**
 * The verbs for the commands of a session, which is a task with no phases. A command's `name` is 32 hex digits. Unless
 * the session runs they throw `NoSession`, except that a command which has started can still be read.
 */
export interface CommandControl {
  /**
   * Starts `sent` unless the name is taken, and waits up to `waitMs` for output after the offsets, or for the end. It
   * gives nothing for a command that has not started.
   */
  command(
    name: string,
    sent: SentCommand | undefined,
    offsets: Offsets,
    waitMs: number,
  ): Promise<CommandState | undefined>;
  /** Null ends the input. */
  input(name: string, bytes: Uint8Array | null): Promise<void>;
  kill(name: string): Promise<void>;
  write(path: string, bytes: Uint8Array): Promise<void>;
}

/**
 * The protocol's verbs, as one host carries them to one task's supervisor, for the length of one call.
 * docs/protocol.md says what each verb leaves in the control folder.
 */
export interface Control extends CommandControl {
  /** Starts the task unless its claim is taken. It need not wait for the end. */
  start(task: TaskSpec): Promise<Report>;
  /** `waitMs` may be infinite. */
  report(waitMs: number): Promise<Report>;
  output(cursor: string | null, waitMs: number): Promise<OutputPage>;
  /** Ends a session, or throws `NoSession`. It need not wait for the end. */
  finish(exitCode: number): Promise<Report>;
  stop(unstartedOnly: boolean): Promise<'shut-out' | 'started'>;
}
