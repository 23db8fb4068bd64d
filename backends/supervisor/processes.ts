import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { hasCode } from '../../util/has-code.js';

/** Identifies one process for all time: a pid is used again, but not with the same start time. */
export interface ProcessId {
  readonly pid: number;
  readonly start: string;
}

export interface ProcessRow extends ProcessId {
  readonly parent: number;
  readonly group: number;
}

const isLinux = process.platform === 'linux';
let bootId: string | undefined;

/** Every live process. Zombies count as dead. */
export function processTable(): ProcessRow[] {
  if (!isLinux) return rowsFromPs(['-A']);
  return readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? (rowFromProc(Number(name)) ?? []) : []));
}

export function identify(pid: number): ProcessId | undefined {
  const row = isLinux ? rowFromProc(pid) : rowsFromPs(['-p', String(pid)])[0];
  return row && { pid, start: row.start };
}

export function isAlive({ pid, start }: ProcessId): boolean {
  return pid > 0 && identify(pid)?.start === start;
}

/** The rows that `isRoot` picks, and all that descend from them. */
export function withDescendants(table: readonly ProcessRow[], isRoot: (row: ProcessRow) => boolean): ProcessRow[] {
  const children = new Map<number, ProcessRow[]>();
  for (const row of table) {
    if (!children.get(row.parent)?.push(row)) children.set(row.parent, [row]);
  }
  const family = new Set(table.filter(isRoot));
  for (const { pid } of family) for (const child of children.get(pid) ?? []) family.add(child);
  return [...family];
}

/** Sends a signal, unless the process has gone or is not ours to signal. A later scan shows which. */
export function sendSignal(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (!hasCode(error, 'ESRCH', 'EPERM')) throw error;
  }
}

export function signalName(signal: number): `SIG${string}` {
  const name = Object.entries(constants.signals).find(([, number]) => number === signal)?.[0];
  return `SIG${name?.slice('SIG'.length) ?? signal}`;
}

/** A file under a process's `/proc` folder, or nothing if the process has gone or is hidden from us. */
export function readProc(pid: number, file: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ESRCH', 'EACCES', 'EPERM')) return undefined;
    throw error;
  }
}

function rowFromProc(pid: number): ProcessRow | undefined {
  const stat = readProc(pid, 'stat');
  if (!stat) return undefined;
  // The name comes first, and may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [state, parent, group] = fields;
  // A process whose first thread has exited shows as a zombie while its other threads run on.
  if ((state === 'Z' || state === 'X') && Number(fields[17]) <= 1) return undefined;
  bootId ??= readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  return { pid, parent: Number(parent), group: Number(group), start: `${bootId}/${fields[19]}` };
}

/** The same rows where there is no `/proc`. */
function rowsFromPs(selection: readonly string[]): ProcessRow[] {
  const columns = ['pid=', 'ppid=', 'pgid=', 'stat=', 'lstart='].flatMap((column) => ['-o', column]);
  const env = { LC_ALL: 'C', TZ: 'UTC' };
  const ps = spawnSync('/bin/ps', [...selection, ...columns], { encoding: 'utf8', env, maxBuffer: 2 ** 26 });
  if (ps.error) throw ps.error;
  return ps.stdout.split('\n').flatMap((line) => {
    const [pid, parent, group, state, ...start] = line.trim().split(/\s+/);
    if (state === undefined || state.startsWith('Z') || Number(pid) === ps.pid) return [];
    return { pid: Number(pid), parent: Number(parent), group: Number(group), start: start.join(' ') };
  });
}
