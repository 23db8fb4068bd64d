import { shellQuote } from '../../../util/shell-quote.js';

/** A task that the suite runs on a host, as plain data. It does these things in the order of the fields. */
export interface Probe {
  readonly name: 'succeeds' | 'fails' | 'killed' | 'lingers' | 'command';
  /** It exits 9 unless each variable has this value. */
  readonly expectsEnv?: Readonly<Record<string, string>>;
  /** It exits 9 unless each variable names a file with this text. */
  readonly expectsFiles?: Readonly<Record<string, string>>;
  /** It makes these folders, and goes on if it may not. */
  readonly folders?: readonly string[];
  /** By path. Text is appended, so that a second start shows. */
  readonly files: Readonly<Record<string, string | { readonly symlink: string }>>;
  /** A file that a background child keeps growing. A simulated host can ignore it. */
  readonly heartbeat?: string;
  /** For each of these files it prints a line, `PATH: yes` if it is executable and `PATH: no` if not. */
  readonly showsExecutable?: readonly string[];
  readonly stdout: string;
  readonly stderr: string;
  readonly durationMs: number;
  /** It dies of this signal, and has no exit code. */
  readonly signal: 'SIGKILL' | null;
  readonly exitCode: number | null;
}

export const MARK = { path: 'out/result.txt', text: 'written once\n' };
export const HEARTBEAT = 'heartbeat.txt';
export const ENV = { PROBE_PLAIN: `it's "plain" $HOME é` };
export const SECRET_ENV = { PROBE_SECRET: 'probe secret $(in) a variable' };
export const SECRET_FILE = { name: 'PROBE_FILE', content: 'probe secret\nin a file' };

const plain = { files: { [MARK.path]: MARK.text }, stdout: '', stderr: '', durationMs: 0, signal: null, exitCode: 0 };

export const idle: Probe = { ...plain, name: 'succeeds', files: {} };

export const succeeds: Probe = {
  ...plain,
  name: 'succeeds',
  expectsEnv: { ...ENV, ...SECRET_ENV },
  expectsFiles: { [SECRET_FILE.name]: SECRET_FILE.content },
};

export const fails: Probe = {
  ...plain,
  name: 'fails',
  files: {
    ...plain.files,
    'out/.hidden': 'dot\n',
    'out/deep/résumé 1.txt': 'é\n',
    'link.txt': { symlink: MARK.path },
    linked: { symlink: 'out' },
  },
  stdout: 'to stdout é\n',
  stderr: 'to stderr\n',
  exitCode: 3,
};

/** The files that `fails` writes, without its symlinks. */
export const plainFiles = Object.entries(fails.files).flatMap(([path, text]) =>
  typeof text === 'string' ? [{ path, text }] : [],
);

export const killed: Probe = { ...plain, name: 'killed', signal: 'SIGKILL', exitCode: null };

export function lingers(durationMs: number): Probe {
  return { ...plain, name: 'lingers', heartbeat: HEARTBEAT, stdout: 'started\n', durationMs };
}

export const command: Probe = { ...plain, name: 'command', stdout: 'out\n', stderr: 'err\n', exitCode: 4 };

/** The probe as a script that needs only `sh`, `cat`, `ln`, `mkdir` and `sleep`. */
export function shellArgv(probe: Probe): string[] {
  const seconds = Math.ceil(probe.durationMs / 1000);
  const lines: string[] = [];
  for (const [name, value] of Object.entries(probe.expectsEnv ?? {})) {
    lines.push(`[ "$${name}" = ${shellQuote(value)} ] || exit 9`);
  }
  for (const [name, text] of Object.entries(probe.expectsFiles ?? {})) {
    lines.push(`[ "$(cat "$${name}")" = ${shellQuote(text)} ] || exit 9`);
  }
  for (const path of probe.folders ?? []) lines.push(`mkdir -p ${shellQuote(path)}`);
  for (const [path, file] of Object.entries(probe.files)) {
    if (path.includes('/')) lines.push(`mkdir -p ${shellQuote(path.slice(0, path.lastIndexOf('/')))}`);
    if (typeof file === 'string') lines.push(`printf %s ${shellQuote(file)} >> ${shellQuote(path)}`);
    else lines.push(`ln -s ${shellQuote(file.symlink)} ${shellQuote(path)}`);
  }
  if (probe.heartbeat) {
    // The background loop is bounded, so that it ends even on a host that fails to stop it.
    const beat = `echo >> ${shellQuote(probe.heartbeat)} && sleep 0.1`;
    lines.push(`(i=0; while [ $i -lt ${seconds * 10} ] && ${beat}; do i=$((i + 1)); done) &`);
  }
  for (const path of (probe.showsExecutable ?? []).map((one) => shellQuote(one))) {
    lines.push(`if [ -x ${path} ]; then echo ${path}: yes; else echo ${path}: no; fi`);
  }
  lines.push(`printf %s ${shellQuote(probe.stdout)}`, `printf %s ${shellQuote(probe.stderr)} >&2`);
  if (seconds > 0) lines.push(`sleep ${seconds}`);
  // Process 1 of a container cannot kill itself, so it goes on to the exit code that stands for SIGKILL.
  if (probe.signal) lines.push('kill -KILL $$');
  lines.push(`exit ${probe.exitCode ?? 137}`);
  return ['sh', '-c', lines.join('\n')];
}
