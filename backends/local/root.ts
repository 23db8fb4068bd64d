import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { sandboxesHome } from '../state-home.js';

/** The folder that holds local resources, in the one spelling that it has before and after it is made. */
export function resolveRoot(root: string | undefined): string {
  return realPath(resolve(root ?? sandboxesHome()));
}

export function realPath(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(realPath(dirname(path)), basename(path));
}

let machine: string | undefined;

/** A path means nothing on another machine, so the scope names both. */
export function scopeOfRoot(root: string): string {
  // The system's id is meant to stay private, and a scope is logged.
  machine ??= createHash('sha256').update(`closeout ${machineId()}`).digest('hex').slice(0, 12);
  return `local:${machine}:${root}`;
}

/** A laptop's host name changes with its network, so that is the last resort. */
function machineId(): string {
  if (process.platform === 'darwin') {
    const platform = execFileSync('/usr/sbin/ioreg', ['-rd1', '-c', 'IOPlatformExpertDevice'], { encoding: 'utf8' });
    return /"IOPlatformUUID" = "(.+)"/.exec(platform)?.[1] ?? hostname();
  }
  return (existsSync('/etc/machine-id') && readFileSync('/etc/machine-id', 'utf8').trim()) || hostname();
}
