import { randomUUID } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import type { TaskSpec } from '../../backends/host.js';
import { type LocalHostOptions, localHost } from '../../backends/local/index.js';
import { removeTrees } from '../../backends/local/layout.js';
import type { CallContext, Intent } from '../../backends/provider.js';
import { identify } from '../../backends/supervisor/processes.js';
import type { Params } from '../../events/resource.js';

/** The built entry point, for tests that need a controller in a process of its own. */
export const LOCAL_ENTRY = new URL('../../dist/backends/local/index.js', import.meta.url).href;

export function contextOf(overrides: Partial<CallContext> = {}): CallContext {
  const { signal } = new AbortController();
  return { signal, unwanted: signal, params: {}, progress() {}, count() {}, ...overrides };
}

export function intentOf(name = `t-${randomUUID().slice(0, 8)}`, owner = 'tests'): Intent {
  const labels = { owner, run: 'run-1', expiry: '4102444800' };
  return { name, labels, idempotencyKey: name, expiresAt: 4_102_444_800_000, dependencies: {} };
}

export function taskOf(script: string | string[], overrides: Partial<TaskSpec> = {}): TaskSpec {
  const phases = [{ name: 'task', argv: typeof script === 'string' ? ['sh', '-c', script] : script }];
  return { runId: 'run-1', phases, deadlineMs: 60_000, env: {}, secrets: {}, assets: {}, ...overrides };
}

/** A folder with these files, removed when the test ends. */
export function folderWith(files: Record<string, string> = {}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'closeout-')));
  chmodSync(dir, 0o755);
  onTestFinished(() => removeTrees([dir]));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
  return dir;
}

export const until = <Value>(look: () => Value | Promise<Value>) =>
  vi.waitUntil(look, { timeout: 60_000, interval: 10 });
export const isAlive = (pid: number) => identify(pid) !== undefined;

/** A fresh host, deleted when the test ends. */
export async function sandbox(options: LocalHostOptions = {}, params: Params = {}) {
  const root = options.root ?? join(folderWith(), 'sandboxes');
  const host = localHost({ ...options, root });
  const context = contextOf({ params });
  await host.check?.(params);
  const { id } = await host.create(intentOf(), context);
  onTestFinished(async () => void (await host.delete(id, null, context)));
  const workspace = join(id, 'work');

  async function output() {
    const parts = { stdout: [] as Uint8Array[], stderr: [] as Uint8Array[] };
    for (let cursor: string | null = null; ; ) {
      const page = await host.output(id, { cursor, waitMs: 0 }, context);
      if (page.chunks.length === 0) break;
      for (const { stream, bytes } of page.chunks) parts[stream].push(bytes);
      cursor = page.cursor;
    }
    return { stdout: Buffer.concat(parts.stdout).toString(), stderr: Buffer.concat(parts.stderr).toString() };
  }

  const execute = (script: string | string[], overrides?: Partial<TaskSpec>) =>
    host.execute(id, taskOf(script, overrides), context);

  return {
    host,
    id,
    root,
    context,
    workspace,
    output,
    execute,
    report: (waitMs = 0) => host.report(id, { waitMs }, context),
    stop: (unstartedOnly = false) => host.stop(id, { unstartedOnly }, context),
    interact: (overrides?: Partial<TaskSpec>) =>
      (host.interact as NonNullable<typeof host.interact>)(id, taskOf([], { phases: [], ...overrides }), context),
    /** Runs a task that is expected to give a valid report. */
    async run(script: string | string[], overrides?: Partial<TaskSpec>) {
      const report = await execute(script, overrides);
      const printed = await output();
      if (report.state !== 'ended') throw new Error(`${JSON.stringify(report)}\n${printed.stderr}`);
      return { ...report.result, ...printed };
    },
    /** Waits until the task has written this many lines of numbers to a file. */
    async pids(file: string, count = 1) {
      const path = join(workspace, file);
      const lines = () => (existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : []);
      await until(() => lines().length >= count);
      return lines().map(Number);
    },
  };
}
