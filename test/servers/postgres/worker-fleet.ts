import { fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished, vi } from 'vitest';
import type { WorkerOptions } from '../../../worker.js';
import { sql } from './server.js';
import type { Traits } from './worker-backend.js';

export interface Setup {
  readonly url: string;
  readonly port: number;
  readonly scopes: readonly string[];
  readonly traits: Traits;
  readonly options: Partial<WorkerOptions>;
  readonly notes: string;
}

export interface Note {
  readonly committed?: string;
  readonly alert?: { readonly scope: string; readonly runs: number };
  readonly error?: string;
}

/** The Node that pg-boss declares. */
export function workerNode(): string {
  if (process.versions.node.localeCompare('22.12', 'en', { numeric: true }) >= 0) return process.execPath;
  const path = fileURLToPath(new URL('../../../.cache/node22/bin/node', import.meta.url));
  if (existsSync(path)) return path;
  throw new Error('These tests need Node 22.12: micromamba create -y -p .cache/node22 -c conda-forge nodejs=22');
}

export type WorkerProcess = Awaited<ReturnType<typeof forkWorker>>;

/** Starts a worker in a process of its own, which ends with the test. */
export async function forkWorker(setup: Omit<Setup, 'notes'>) {
  const folder = mkdtempSync(join(tmpdir(), 'closeout-worker-'));
  const notes = join(folder, 'notes');
  const child = fork(fileURLToPath(new URL('./worker-process.ts', import.meta.url)), {
    execPath: workerNode(),
    execArgv: ['--import', 'tsx'],
    env: { ...process.env, SETUP: JSON.stringify({ ...setup, notes }) },
  });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true });
  });
  await Promise.race([
    once(child, 'message'),
    exited.then(() => Promise.reject(new Error('The worker did not start.'))),
  ]);
  return {
    pid: child.pid,
    signal: (signal: NodeJS.Signals) => child.kill(signal),
    /** Its exit code and signal. */
    exited,
    notes: (): Note[] =>
      readFileSync(notes, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    /** The runs whose lease names it. */
    async held(): Promise<string[]> {
      const rows = await sql(setup.url, 'SELECT stream FROM closeout.heads WHERE holder LIKE $1', [`% ${child.pid} %`]);
      return rows.map(({ stream }) => stream);
    },
  };
}

export async function count(url: string, from: string): Promise<number> {
  return Number((await sql(url, `SELECT count(*) FROM ${from}`))[0]?.count);
}

export const openRuns = 'closeout.heads WHERE open';
export const runJobs = "closeout_queue.job WHERE name = 'runs'";

export function until(check: () => unknown, timeout = 100_000): Promise<unknown> {
  return vi.waitFor(check, { timeout, interval: 200 });
}
