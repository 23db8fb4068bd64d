/** What a host says of itself before it gets any input. */
export interface Handshake {
  readonly runtimeId: string;
  readonly tools: Readonly<Record<string, string>>;
  /** The SHA-256 of each baked asset, in hex, by its path on the host. */
  readonly assets: Readonly<Record<string, string>>;
}

/** The parts of a handshake that must match. */
export type Pin = Partial<Handshake>;

/** How a task's process ended, as its supervisor saw it. */
export interface ProcessResult {
  /** Null if there is none. A missing code is never 0. */
  readonly exitCode: number | null;
  /** A name such as `SIGKILL`, or `SIG35` for a signal that has none. */
  readonly signal: string | null;
  /** On the host's monotonic clock. */
  readonly durationMs: number;
  /** The supervisor stopped the task at its deadline. */
  readonly timedOut?: boolean;
  readonly outOfMemory?: boolean;
  /** A pinned asset no longer had its digest. */
  readonly integrityFailed?: boolean;
  /** The phases that began, in order. The task ended in the last one. */
  readonly phases?: readonly { readonly name: string; readonly durationMs: number }[];
  /**
   * The phase that failed, if the `finally` phase began after it. The exit code or signal is then that phase's, and the
   * task has not timed out, even if the deadline cut `finally` off.
   */
  readonly failedPhase?: string;
  /** What an interactive task's function threw. */
  readonly thrown?: string;
  /** `best-effort` where the platform cannot promise that no child survives. That is the default. */
  readonly containment?: 'complete' | 'best-effort';
}

/** What a host knows of its task. `invalid` is final: the supervisor died, or its report failed the check. */
export type Report =
  | { readonly state: 'not-started' }
  | { readonly state: 'running' }
  | { readonly state: 'ended'; readonly result: ProcessResult }
  | {
      readonly state: 'invalid';
      readonly detail: string;
      /** The platform's own record shows that it ended the task, with all its processes. So the run can be retried. */
      readonly lost?: boolean;
    };

/** What was copied into a host. */
export interface Staged {
  /** SHA-256, in hex, over the paths, modes and bytes. */
  readonly digest: string;
  readonly files: number;
  readonly bytes: number;
}

/** One match of an artifact's path or glob. A folder is listed only if it is empty or unreadable. */
export interface FileEntry {
  /** Relative to the workspace, with `/` between its parts. */
  readonly path: string;
  /** False for a symlink, a special file, and anything under a symlink. */
  readonly plain: boolean;
  readonly bytes: number;
  // The rest is given only to a caller that passes a listing's options.
  /** A plain file's permission bits. */
  readonly mode?: number;
  /** What it is, if it is not plain. A `link` is one that may be kept, and an `outside-link` one that may not. */
  readonly kind?: 'link' | 'outside-link' | 'special' | 'empty-folder' | 'unreadable-folder';
  /** Where a `link` points: a relative path, with `..` only at its start. */
  readonly link?: string;
  /** The path that it comes to once every symlink is followed, if that is another. */
  readonly realPath?: string;
}

/** Each way in which a handshake, or another pin, contradicts a pin. */
export function pinMismatches(pin: Pin, actual: Pin, { partial = false } = {}): string[] {
  const pairs: [string, string | undefined, string | undefined][] = [['runtime', pin.runtimeId, actual.runtimeId]];
  for (const [name, version] of Object.entries(pin.tools ?? {})) {
    pairs.push([`tool ${name}`, version, actual.tools?.[name]]);
  }
  for (const [path, digest] of Object.entries(pin.assets ?? {})) {
    pairs.push([`asset ${path}`, digest, actual.assets?.[path]]);
  }
  return pairs
    .filter(([, wanted, found]) => wanted !== undefined && wanted !== found && !(partial && found === undefined))
    .map(([what, wanted, found]) => `${what} is ${found ?? 'missing'}, but ${wanted} is pinned`);
}
