import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Intent, Query, Report, Resource } from '../../../index.js';
import type { Answer, Request } from './worker-backend.js';

const ended: Report = { state: 'ended', result: { exitCode: 0, signal: null, durationMs: 1 } };

interface Task {
  report: Report;
  readonly done: Promise<void>;
  end(): void;
}

/** A provider that keeps the truth. It forgives nothing: a second create makes a second resource, a second execute runs. */
export class World {
  readonly resources = new Map<string, Resource & { kind: string }>();
  /** The name of each resource ever made, and the run of each task ever started. */
  readonly made: string[] = [];
  readonly started: string[] = [];
  readonly calls: (Request & { failed: boolean })[] = [];
  /** The most calls at once, by `caller scope`, the wait for a task aside. */
  readonly mostAtOnce = new Map<string, number>();
  latencyMs = 0;
  /** Which calls get a 503. */
  fails: (request: Request) => boolean = () => false;
  /** Which runs' tasks go on until `endTasks`. */
  holds: (runId: string) => boolean = () => false;
  readonly #tasks = new Map<string, Task | 'shut-out'>();
  readonly #atOnce = new Map<string, number>();

  endTasks() {
    this.holds = () => false;
    for (const task of this.#tasks.values()) if (task !== 'shut-out') task.end();
  }

  readonly send = async (request: Request): Promise<Answer> => {
    const failed = this.fails(request);
    const key = `${request.caller} ${request.scope}`;
    const weight = ['execute', 'report'].includes(request.call) ? 0 : 1;
    this.calls.push({ ...request, failed });
    this.#atOnce.set(key, (this.#atOnce.get(key) ?? 0) + weight);
    this.mostAtOnce.set(key, Math.max(this.mostAtOnce.get(key) ?? 0, this.#atOnce.get(key) ?? 0));
    const value = failed ? null : await this.#answer(request);
    if (this.latencyMs > 0) await sleep(this.latencyMs);
    this.#atOnce.set(key, (this.#atOnce.get(key) ?? 0) - weight);
    return { failed, value };
  };

  async #answer({ scope, resource, call, argument }: Request): Promise<unknown> {
    const kind = `${scope} ${resource}`;
    const id = argument as string;
    const task = this.#tasks.get(id);
    switch (call) {
      case 'create': {
        const { name, labels } = argument as Intent;
        const made = `r${this.made.push(name)}`;
        this.resources.set(made, { id: made, name, labels, revision: '1', kind });
        return { id: made };
      }
      case 'inspect':
        return this.resources.get(id) ?? null;
      case 'list': {
        const { name } = argument as Query;
        const all = [...this.resources.values()].filter((found) => found.kind === kind);
        return { resources: all.filter((found) => !name || found.name === name), next: null, complete: true };
      }
      case 'delete':
        return this.resources.delete(id) ? 'accepted' : 'not-found';
      case 'execute':
        return task === 'shut-out' ? { state: 'not-started' } : this.#execute(id);
      case 'report':
        if (task === undefined || task === 'shut-out') return { state: 'not-started' };
        await Promise.race([task.done, sleep(1000)]);
        return task.report;
      case 'stop':
      case 'stop-unstarted':
        if (task === undefined) this.#tasks.set(id, 'shut-out');
        if (task === undefined || task === 'shut-out') return 'shut-out';
        if (call === 'stop') task.end();
        return 'started';
    }
  }

  async #execute(id: string): Promise<Report> {
    const runId = this.resources.get(id)?.labels.run ?? `a deleted host, ${id}`;
    this.started.push(runId);
    let end = () => {};
    const done = new Promise<void>((resolve) => {
      end = resolve;
    }).then(() => void Object.assign(task, { report: ended }));
    const task: Task = { report: { state: 'running' }, done, end };
    this.#tasks.set(id, task);
    if (!this.holds(runId)) end();
    await done;
    return ended;
  }

  /** Serves other processes on loopback. */
  async serve() {
    const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
      json(request)
        .then((body) => this.send(body as Request))
        .then((answer) => response.end(JSON.stringify(answer)))
        .catch(() => response.destroy());
    }).listen({ port: 0, host: '127.0.0.1', backlog: 4096 });
    await once(server, 'listening');
    return { port: (server.address() as AddressInfo).port, close: () => server.close().closeAllConnections() };
  }
}

export function repeated(items: readonly string[]): string[] {
  return items.toSorted().filter((item, index, sorted) => item === sorted[index - 1]);
}
