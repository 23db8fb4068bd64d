import { randomUUID } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import type { Host, OutputChunk, TaskSpec } from '../../../backends/host.js';
import type { CallContext, Intent } from '../../../backends/provider.js';
import type { Report } from '../../../events/report.js';
import type { Params } from '../../../events/resource.js';

export function contextOf(more: Partial<CallContext> = {}): CallContext {
  const never = new AbortController().signal;
  return { signal: never, unwanted: never, params: {}, progress() {}, count() {}, ...more };
}

export function intentOf(): Intent {
  const run = randomUUID();
  const labels = { owner: 'test', run, expiry: '4000000000' };
  return { name: `closeout-${run}`, labels, idempotencyKey: run, expiresAt: 4e12, dependencies: {} };
}

/** A task with one phase for each script. With none, it is interactive. */
export function taskOf(scripts: string[], more: Partial<TaskSpec> = {}): TaskSpec {
  const phases = scripts.map((script, index) => ({ name: `phase-${index + 1}`, argv: ['sh', '-c', script] }));
  return { runId: 'run-1', phases, deadlineMs: 100_000, env: {}, secrets: {}, assets: {}, ...more };
}

export function resultOf(report: Report) {
  if (report.state !== 'ended') throw new Error(`The report is ${JSON.stringify(report)}`);
  return report.result;
}

/** A new container, with the calls that tests make on it. */
export async function openSandbox(host: Host, params: Params = {}) {
  const intent = intentOf();
  const { id } = await host.create(intent, contextOf({ params }));
  return { intent, ...sandboxAt(host, id) };
}

export function sandboxAt(host: Host, id: string) {
  async function output() {
    const chunks: OutputChunk[] = [];
    for (let cursor: string | null = null; ; ) {
      const page = await host.output(id, { cursor, waitMs: 0 }, contextOf());
      if (page.chunks.length === 0) break;
      chunks.push(...page.chunks);
      cursor = page.cursor;
    }
    const join = (name: string) => Buffer.concat(chunks.flatMap(({ stream, bytes }) => (stream === name ? bytes : [])));
    return { stdout: join('stdout').toString(), stderr: join('stderr').toString(), bytes: join('stdout') };
  }

  return {
    id,
    output,
    run: async (task: TaskSpec) => resultOf(await host.execute(id, task, contextOf())),
    async interact(more: Partial<TaskSpec> = {}) {
      const opening = new AbortController();
      const session = await host.interact?.(id, taskOf([], more), contextOf({ signal: opening.signal }));
      opening.abort();
      return session ?? Promise.reject(new Error('The host has no interact.'));
    },
    report: (waitMs = 0) => host.report(id, { waitMs }, contextOf()),
    list: (pattern: string, limit = 100) => host.listFiles(id, pattern, limit, contextOf()),
    /** The file's text, or why it is refused. */
    async read(path: string, maxBytes = 2 ** 24) {
      const file = await host.readFile(id, path, maxBytes, contextOf());
      return 'refused' in file ? file : (await buffer(file.bytes)).toString();
    },
  };
}
