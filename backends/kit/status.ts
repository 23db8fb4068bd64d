const LAST_SIGNAL = 64;

/** A shell gives 128 + n for a death by signal n, and cannot tell that from an exit with the same number. */
export function endingOf(status: number): { exitCode: number; signal: string | null } {
  const number = status - 128;
  return { exitCode: status, signal: number >= 1 && number <= LAST_SIGNAL ? signalName(number) : null };
}

// The numbers are Linux's, whatever system the controller runs on.
const SIGNAL_NAMES =
  'HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS';

export function signalName(number: number): string {
  return `SIG${SIGNAL_NAMES.split(' ')[number - 1] ?? number}`;
}
