import { spawnSync } from 'node:child_process';
import { fstatSync } from 'node:fs';
import { addAbortSignal } from 'node:stream';
import { isatty } from 'node:tty';
import type { RunFlags } from '../flags/run.js';
import { warn } from '../streams.js';

/** The ioctl that counts the bytes that wait in a pipe or socket. Node cannot make it. */
const FIONREAD = process.platform === 'linux' ? 0x541b : 0x4004667f;
const HAS_BYTES = `my $count = pack 'i', 0; ioctl STDIN, ${FIONREAD}, $count; print unpack 'i', $count`;

/** This process's standard input, for `--stdin`. An abort ends the wait for it. */
export async function* ownStdin(signal: AbortSignal): AsyncGenerator<Uint8Array> {
  if (isatty(0)) warn("reading the task's standard input from this terminal; end it with Ctrl-D");
  yield* addAbortSignal(signal, process.stdin);
}

/**
 * A warning if input waits that the task did not get. It reads nothing, since the input may be for a later command. A
 * pipe with nothing in it, as CI systems hand over, gets no warning. Ask late, when a slow writer has had its time.
 */
export function unreadStdin({ stdin }: RunFlags): string[] {
  return !stdin && hasInput() ? ['standard input was not passed to the task; --stdin passes it on'] : [];
}

function hasInput(): boolean {
  const stats = fstatSync(0);
  if (!stats.isFIFO() && !stats.isSocket()) return stats.isFile() && stats.size > 0;
  const { stdout } = spawnSync('perl', ['-e', HAS_BYTES], { stdio: ['inherit', 'pipe', 'ignore'], encoding: 'utf8' });
  return Number(stdout) > 0;
}
