import { ProviderError } from '../../events/errors.js';

type Env = Readonly<Record<string, string>>;

const IDENTIFIER = /^[A-Za-z_][A-Za-z0-9_]*$/;
const LAST_SIGNAL = 64;

/** The words as the supervisor's shell reads them back, on one line. */
export function quote(...words: readonly string[]): string {
  if (words.some((word) => word.includes('\0'))) {
    throw new ProviderError('refused', 'A command or variable cannot hold a NUL byte.');
  }
  return words.map((word) => `'${word.replaceAll("'", `'\\''`).replaceAll('\n', `'"$co_newline"'`)}'`).join(' ');
}

export function isIdentifier(name: string): boolean {
  return IDENTIFIER.test(name);
}

/** A command that sets the variables whose names a shell can spell. `export` is built in, so no argv shows a value. */
export function exportsOf(env: Env): string {
  const pairs = Object.entries(env).filter(([name]) => isIdentifier(name));
  return pairs.length === 0 ? ':' : `export ${quote(...pairs.map((pair) => pair.join('=')))}`;
}

/** The command, with the variables that `exportsOf` leaves out, such as `discovery.type`. */
export function withNonShellVariables(env: Env, argv: readonly string[]): readonly string[] {
  const pairs = Object.entries(env).filter(([name]) => !isIdentifier(name));
  return pairs.length === 0 ? argv : ['/usr/bin/env', '--', ...pairs.map((pair) => pair.join('=')), ...argv];
}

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
