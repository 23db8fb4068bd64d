import {
  closeSync,
  constants,
  existsSync,
  fstatSync,
  fsyncSync,
  openSync,
  readlinkSync,
  readSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../util/has-code.js';
import type { TaskPlan } from '../envelope-report.js';
import type { ProcessId } from './processes.js';

/** The files that a supervisor and its readers share. They lie outside the workspace. */
export function controlFiles(
  dir: string,
): Record<'claim' | 'plan' | 'envelope' | 'output' | 'reader' | 'pipes' | 'commands', string> {
  return {
    claim: join(dir, 'claim'),
    plan: join(dir, 'plan.json'),
    envelope: join(dir, 'envelope.json'),
    output: join(dir, 'output'),
    reader: join(dir, 'reader'),
    pipes: join(dir, 'pipes'),
    commands: join(dir, 'commands'),
  };
}

/** Who holds the right to start the task: a supervisor, or a stop that came first. */
export type Claim = ProcessId | 'stop';

/**
 * Stands for a claim that cannot be read, since a task under the same user can wreck the control folder. The task may
 * then have started, and no process is known.
 */
const DAMAGED: Claim = { pid: 0, start: '' };

/** Takes the claim if it is free. A symlink comes into being with its content, exclusively, in one step. */
export function takeClaim(dir: string, claim: Claim): boolean {
  try {
    symlinkSync(JSON.stringify(claim), controlFiles(dir).claim);
    return true;
  } catch (error) {
    // With no folder, the host is being deleted, and nobody can claim it any more.
    if (hasCode(error, 'EEXIST', 'ENOENT')) return false;
    throw error;
  }
}

/** Whether the control folder is complete. Its output folder is the last thing that a create makes. */
export function isWhole(dir: string): boolean {
  return existsSync(controlFiles(dir).output);
}

/** Who holds the claim. It is undefined only while the task can still start. */
export function readClaim(dir: string): Claim | undefined {
  try {
    return JSON.parse(readlinkSync(controlFiles(dir).claim)) ?? DAMAGED;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return isWhole(dir) ? undefined : DAMAGED;
    if (error instanceof SyntaxError || hasCode(error, 'EINVAL', 'ENOTDIR')) return DAMAGED;
    throw error;
  }
}

/** Writes a read-only file that appears whole or not at all, in place of whatever a task may have put there. */
export function publish(path: string, text: string, { durable }: { readonly durable: boolean }): void {
  const draft = `${path}.draft`;
  for (const planted of [draft, path]) rmSync(planted, { force: true, recursive: true });
  const fd = openSync(draft, constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL, 0o400);
  try {
    writeFileSync(fd, text);
    if (durable) fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
  renameSync(draft, path);
}

/** The start of a plain file, or nothing. A task may have left a FIFO, a link or a huge file in its place. */
export function readSmallFile(path: string, maxBytes: number): string | undefined {
  let fd: number;
  try {
    fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ELOOP', 'ENXIO')) return undefined;
    throw error;
  }
  try {
    const stats = fstatSync(fd);
    if (!stats.isFile()) return undefined;
    const buffer = Buffer.alloc(Math.min(stats.size, maxBytes));
    return buffer.toString('utf8', 0, readSync(fd, buffer));
  } finally {
    closeSync(fd);
  }
}

/** What a later reader needs in order to check the envelope and to find the task's processes. */
export interface LocalPlan extends TaskPlan {
  readonly runId: string;
  readonly runner: ProcessId | null;
}
