// Node cannot call prctl, and it reports a child that a real-time signal killed as exit 0. Perl does both right,
// starts in a few milliseconds, and comes with macOS and most Linux systems. The two scripts load no module.

import { readScript } from '../read-script.js';
import type { User } from './messages.js';

const SYSCALLS_BY_ARCH: Readonly<Record<string, readonly [prctl: number, capset: number, prlimit: number]>> = {
  x64: [157, 126, 302],
  arm64: [167, 91, 261],
  riscv64: [167, 91, 261],
  loong64: [167, 91, 261],
  ppc64: [171, 184, 325],
  arm: [172, 185, 369],
  ia32: [172, 185, 340],
  s390x: [172, 185, 334],
};

/** The numbers of three Linux system calls, or 0 where there are none. */
const [PRCTL, CAPSET, PRLIMIT] = (process.platform === 'linux' && SYSCALLS_BY_ARCH[process.arch]) || [0, 0, 0];

const LAUNCHER = readScript(new URL('./launcher.pl', import.meta.url));
const RUNNER = readScript(new URL('./runner.pl', import.meta.url));

/** Perl's arguments for `launcher.pl`, which becomes this command. */
export function launcherArgs(command: readonly string[]): string[] {
  return ['-e', LAUNCHER, String(PRCTL), ...command];
}

/** Perl's arguments for `runner.pl`. With a user, the runner starts the task's commands as that user. */
export function runnerArgs(user: User | null): string[] {
  return ['-e', RUNNER, ...[PRCTL, CAPSET, PRLIMIT, ...(user ? [user.uid, user.gid] : [])].map(String)];
}
