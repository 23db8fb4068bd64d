import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';

const isLinux = process.platform === 'linux';
let linuxSpace: string | undefined;
let own: string | undefined;

/** Where a process id means the same process: one boot of one machine, and one pid namespace. */
function pidSpace(): string {
  if (!isLinux) return hostname();
  linuxSpace ??= `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}${readlinkSync('/proc/self/ns/pid')}`;
  return linuxSpace;
}

/** A process's start time, which tells it from a later one with the same id. Null for a zombie. */
function startOf(pid: number): string | null {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields[0] === 'Z' ? null : (fields[19] ?? null);
}

export function ownIdentity(): string {
  own ??= [pidSpace(), process.pid, isLinux ? startOf(process.pid) : ''].join(' ');
  return own;
}

/** Whether the process with this identity is alive. Only its own machine can tell. */
export function livenessOf(identity: string): 'alive' | 'dead' | 'unknown' {
  if (isLinux && identity === ownIdentity()) return 'alive';
  const [space, pid, start] = identity.split(' ');
  if (space !== pidSpace() || !(Number(pid) > 0)) return 'unknown';
  try {
    process.kill(Number(pid), 0);
    // Without a start time, the id may have passed to another process.
    if (!isLinux) return 'unknown';
    return startOf(Number(pid)) === start ? 'alive' : 'dead';
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH' ? 'dead' : 'unknown';
  }
}
