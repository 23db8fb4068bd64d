import { ProviderError } from '../../events/errors.js';
import type { CommandPage } from '../host.js';

/** How a process ended: exactly one of the two is a number. */
export interface Exit {
  readonly exitCode: number | null;
  readonly signal: number | null;
}

export const TERMINATED: Exit = { exitCode: null, signal: 15 };
export const KILLED: Exit = { exitCode: null, signal: 9 };
const LAST_SIGNAL = 64;

/** A shell gives 128 + n for a death by signal n, and cannot tell that from an exit with the same number. */
export function exitOfStatus(status: number): Exit {
  const signal = status - 128;
  return signal >= 1 && signal <= LAST_SIGNAL ? { exitCode: null, signal } : { exitCode: status, signal: null };
}

const LINUX_SIGNALS =
  'HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS';

/** For a sandbox's signals, whatever system the controller runs on. */
export function linuxSignalName(number: number): string {
  return `SIG${LINUX_SIGNALS.split(' ')[number - 1] ?? number}`;
}

/** What ended a command. `lost` means that whatever ran it has gone. */
export type CommandCause = 'exited' | 'killed' | 'timed-out' | 'task-ended' | 'lost';

/**
 * A command's result is `STATUS CAUSE`, and then `incomplete` if some output could not be written. The status is a
 * shell's. A supervisor that can tell an exit from a signal writes `exit-CODE` or the signal's name instead.
 */
export type ResultText = `${number | `exit-${number}` | `SIG${string}`} ${CommandCause}${'' | ' incomplete'}`;

export function parseResult(text: string): NonNullable<CommandPage['ending']> & { readonly hasLostOutput: boolean } {
  const [, status, code, name, cause, incomplete] =
    /^(?:(\d{1,3})|exit-(\d{1,3})|(SIG\w+)) ([a-z-]+)( incomplete)?$/.exec(text) ?? [];
  if (cause === undefined)
    throw new ProviderError('unknown', "A command's result is malformed.", { resourceOnly: true });
  const shellSignal = status === undefined ? null : exitOfStatus(Number(status)).signal;
  const signal = shellSignal === null ? (name ?? null) : linuxSignalName(shellSignal);
  const facts = { timedOut: cause === 'timed-out', hasLostOutput: incomplete !== undefined };
  // A command that traps the signal and exits 0 has still been cut off.
  if (cause !== 'exited') return { exitCode: null, signal: signal ?? 'SIGTERM', ...facts };
  return { exitCode: name === undefined ? Number(status ?? code) : null, signal, ...facts };
}
