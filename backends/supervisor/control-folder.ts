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
import type { TaskPlan } from '../protocol/envelope.js';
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

export function claimText(claim: Claim): string {
  return claim === 'stop' ? claim : `${claim.pid}:${claim.start}`;
}

function parseClaim(text: string): Claim {
  const [, pid, start] = /^(\d+):(.+)$/.exec(text) ?? [];
  if (start !== undefined) return { pid: Number(pid), start };
  // Format 1 wrote the claim as JSON.
  return text === 'stop' ? text : (JSON.parse(text) ?? DAMAGED);
}

/** Takes the claim if it is free. A symlink comes into being with its content, exclusively, in one step. */
export function takeClaim(dir: string, claim: Claim): boolean {
  try {
    symlinkSync(claimText(claim), controlFiles(dir).claim);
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
    return parseClaim(readlinkSync(controlFiles(dir).claim));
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

/** A part of a plain file, or no bytes. A task may have left a FIFO, a link or a huge file in its place. */
export function readPart(path: string, from: number, maxBytes: number): Buffer {
  let fd: number;
  try {
    fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ELOOP', 'ENXIO')) return Buffer.alloc(0);
    throw error;
  }
  try {
    const stats = fstatSync(fd);
    if (!stats.isFile()) return Buffer.alloc(0);
    const buffer = Buffer.allocUnsafe(Math.min(stats.size, maxBytes));
    return buffer.subarray(0, readSync(fd, buffer, { position: from }));
  } finally {
    closeSync(fd);
  }
}

/** What a later reader needs in order to check the envelope, to give orders, and to find the task's processes. */
export interface LocalPlan extends TaskPlan {
  /** It has no phases. No task of format 1 has this. */
  readonly takesCommands?: boolean;
  readonly runner: ProcessId | null;
}
