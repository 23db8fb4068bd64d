import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { chmod, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { ProviderError } from '../../events/errors.js';
import { maskText } from '../mask.js';
import { controlFiles, readClaim } from '../supervisor/control-folder.js';
import { type Assignment, CLAIM_LOST, ENVELOPE_WRITTEN } from '../supervisor/messages.js';
import { launcherArgs } from '../supervisor/perl.js';
import { SYSTEM_PATH } from './programs.js';

/** A supervisor that this process started. */
export interface Launched {
  /** Settles once it runs the task, or has gone. It rejects as `gone` does. */
  started(): Promise<void>;
  /** Settles once it has gone. It rejects if it broke before it could claim. */
  readonly gone: Promise<'concluded' | 'claim-lost' | 'died'>;
  /** Closes all that this process holds of the supervisor, which goes on. */
  release(): void;
}

/** Copies the task's standard input into the control folder. Each try has a file of its own, since two may overlap. */
export async function withStdin(
  assignment: Assignment,
  bytes: AsyncIterable<Uint8Array>,
  signal: AbortSignal,
): Promise<Assignment> {
  const stdinFile = join(assignment.controlDir, `stdin-${randomUUID()}`);
  await writeFile(stdinFile, bytes, { flag: 'wx', signal });
  // A task with a user of its own must be able to open `/dev/stdin`. The folder keeps everyone else out.
  await chmod(stdinFile, 0o444);
  return { ...assignment, stdinFile };
}

/** Starts a supervisor in a session of its own, where neither Ctrl-C nor this process's death reaches it. */
export function launch(assignment: Assignment): Launched {
  const script = createRequire(import.meta.url).resolve('#supervisor');
  const child = spawn(assignment.runner.perl, launcherArgs([process.execPath, script]), {
    cwd: '/',
    detached: true,
    env: { PATH: SYSTEM_PATH },
    stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
  });
  const stderr = child.stderr as Socket;
  const socket = child.stdio[3] as Socket;
  let errorText = '';
  const exited = new Promise<number | null>((resolve, reject) => {
    child.on('error', (error) => reject(new ProviderError('refused', `Cannot start the supervisor: ${error.message}`)));
    child.on('close', resolve);
  });
  stderr.setEncoding('utf8').on('data', (text: string) => {
    errorText += text;
  });
  // An error on the socket is ignored, since the supervisor's exit code tells what became of it.
  socket.on('error', () => {});
  const hungUp = new Promise((resolve) => socket.on('close', resolve));
  socket.resume().end(JSON.stringify(assignment));

  const gone = exited.then((code) => {
    if (code === ENVELOPE_WRITTEN) return 'concluded';
    if (code === CLAIM_LOST) return 'claim-lost';
    const claim = readClaim(assignment.controlDir);
    if (claim === undefined && errorText !== '') {
      throw new Error(`The supervisor failed: ${maskText(errorText, assignment.masked).trim().slice(0, 2000)}`);
    }
    // A supervisor that died wrote no envelope, so one that is there comes from the task.
    if (claim !== 'stop' && claim?.pid === child.pid) {
      rmSync(controlFiles(assignment.controlDir).envelope, { force: true, recursive: true });
    }
    return 'died';
  });
  // Nobody is waiting any more after an abort.
  gone.catch(() => {});
  return {
    async started() {
      await Promise.race([hungUp, gone]);
      const claim = readClaim(assignment.controlDir);
      if (claim === 'stop' || claim?.pid !== child.pid) await gone;
    },
    gone,
    release() {
      child.unref();
      for (const stream of [socket, stderr]) stream.destroy();
    },
  };
}
