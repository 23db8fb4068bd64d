import type { Pin } from '../../events/report.js';
import type { Params } from '../../events/resource.js';
import type { CallContext } from '../provider.js';

/** How a short command ended. */
export interface RunResult {
  readonly exitCode: number | null;
  readonly stdout: Uint8Array;
  readonly stderr: Uint8Array;
}

/**
 * What the kit needs to reach a sandbox. All three calls must act as the same user. Any of them may lose its answer, be
 * repeated or be cut short. Throw a `ProviderError` where you know that nothing happened.
 */
export interface SandboxCalls {
  /** Runs a command with no shell around it and no input. It takes 30 s at most, and prints less than 64 KiB. */
  run(id: string, argv: readonly string[], context: CallContext): Promise<RunResult>;
  /** Writes a file of up to 8 MiB. Its folder exists. */
  upload(id: string, path: string, bytes: AsyncIterable<Uint8Array>, context: CallContext): Promise<unknown>;
  download(
    id: string,
    path: string,
    context: CallContext,
  ): AsyncIterable<Uint8Array> | Promise<AsyncIterable<Uint8Array> | Uint8Array>;
  /** An absolute path, under which goes all that the kit writes. Default: a folder of its own in `/tmp`. */
  root?(id: string): string;
  /** The task's user, where `run` acts as root. Default `nobody`. With `root`, the task can forge its own report. */
  readonly user?: string | ((params: Params) => string | undefined);
  /** What every handshake is known to say. Its `runtimeId` is otherwise `linux-` and the machine's architecture. */
  readonly pin?: Pin;
}
