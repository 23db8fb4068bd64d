import { hash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import type { FileListOptions, FileRead, Host, OutputChunk, TaskSpec } from '../../../backends/host.js';
import type { OnStaged } from '../../../backends/tree.js';
import type { FileEntry, ProcessResult, Report, Staged } from '../../../events/report.js';
import type { Input } from '../../../events/request.js';
import { type CallFailed, settle } from './caller.js';
import type { HostCheckOptions } from './options.js';
import { ENV, HEARTBEAT, type Probe, SECRET_ENV, SECRET_FILE, shellArgv } from './probes.js';
import type { Made, Resources } from './resources.js';
import { demand, show } from './rules.js';

const MAX_OUTPUT_PAGES = 1000;
/** How long a probe's heartbeat file must stay the same to show that its writer has stopped: three writes' time. */
export const QUIET_MS = 300;
/** The deadline of a task that is not meant to reach it. */
const AMPLE_MS = 10 * 60_000;

export type Read = { readonly refused: string } | { readonly text: string; readonly sha256: string };

/** A file of any size, in short: what its bytes came to, and the hash that the host gave for them. */
export type Content =
  { readonly refused: string } | { readonly bytes: number; readonly sha256: string; readonly sourceSha256: string };

export function contentOf(bytes: Uint8Array, sourceSha256 = hash('sha256', bytes)): Content {
  return { bytes: bytes.length, sha256: hash('sha256', bytes), sourceSha256 };
}

export async function readContent(file: FileRead): Promise<Content> {
  return 'refused' in file ? { refused: file.refused } : contentOf(await buffer(file.bytes), `${await file.sha256()}`);
}

export function textsOf(chunks: readonly OutputChunk[]): { stdout: string; stderr: string } {
  const textOf = (name: string): string =>
    Buffer.concat(chunks.filter(({ stream }) => stream === name).map(({ bytes }) => bytes)).toString();
  return { stdout: textOf('stdout'), stderr: textOf('stderr') };
}

/** One host, ready for its task, with the calls that the rules make on it. */
export class Sandbox {
  private constructor(
    private readonly api: Resources,
    private readonly host: Host,
    private readonly options: HostCheckOptions,
    readonly made: Made,
  ) {}

  static async open(api: Resources, host: Host, options: HostCheckOptions): Promise<Sandbox> {
    const sandbox = new Sandbox(api, host, options, await api.createVisible());
    await api.call('handshake', (context) => host.handshake(sandbox.id, host.pin ?? {}, context));
    await sandbox.stage();
    return sandbox;
  }

  get id(): string {
    return this.made.id;
  }

  argv(probe: Probe): readonly string[] {
    return this.options.argv?.(probe) ?? shellArgv(probe);
  }

  /** The task that runs a probe, or an interactive task if there is none. */
  task(probe: Probe | null, deadlineMs = AMPLE_MS): TaskSpec {
    return {
      runId: this.made.intent.labels.run,
      phases: probe ? [{ name: 'task', argv: this.argv(probe) }] : [],
      deadlineMs,
      env: ENV,
      secrets: { env: SECRET_ENV, files: { [SECRET_FILE.name]: { content: SECRET_FILE.content } } },
      assets: {},
    };
  }

  stage(input: Input | null = null, onStaged?: OnStaged): Promise<Staged> {
    return this.api.call('stage', (context) => this.host.stage(this.id, input, context, onStaged));
  }

  execute(probe: Probe, deadlineMs?: number, abort?: AbortSignal): Promise<Report> {
    const task = this.task(probe, deadlineMs);
    return this.api.call('execute', (context) => this.host.execute(this.id, task, context), abort);
  }

  /** Runs one phase for each probe, under its key. */
  executePhases(probes: Readonly<Record<string, Probe>>): Promise<Report> {
    const phases = Object.entries(probes).map(([name, probe]) => ({ name, argv: this.argv(probe) }));
    return this.api.call('execute', (context) => this.host.execute(this.id, { ...this.task(null), phases }, context));
  }

  /** Starts a task, and stops waiting for it as a controller that dies would. */
  async startAndLeave(probe: Probe, deadlineMs?: number): Promise<void> {
    const wait = new AbortController();
    let answer: Report | CallFailed | undefined;
    const execution = settle(this.execute(probe, deadlineMs, wait.signal)).then((settled) => {
      answer = settled;
    });
    try {
      const { state } = await this.api.until(
        () => this.report(),
        (report) => report.state !== 'not-started',
      );
      const why = answer instanceof Error ? answer.message : `execute gave ${show(answer)}`;
      demand(state !== 'not-started', `the task never started: ${why}`);
      await this.api.until(
        async () => (await this.output()).stdout !== '' || (await this.report()).state !== 'running',
        Boolean,
      );
    } finally {
      wait.abort();
      await execution;
    }
  }

  report(): Promise<Report> {
    return this.api.call('report', (context) => this.host.report(this.id, { waitMs: 0 }, context));
  }

  lastReport(withinMs?: number): Promise<Report> {
    return this.api.until(
      () => this.report(),
      ({ state }) => state !== 'running',
      withinMs,
    );
  }

  stop(unstartedOnly: boolean): Promise<'shut-out' | 'started'> {
    return this.api.call('stop', (context) => this.host.stop(this.id, { unstartedOnly }, context));
  }

  async output(): Promise<{ stdout: string; stderr: string }> {
    const chunks: OutputChunk[] = [];
    let cursor: string | null = null;
    for (let pages = 0; pages < MAX_OUTPUT_PAGES; pages++) {
      const from: { cursor: string | null; waitMs: number } = { cursor, waitMs: 0 };
      const page = await this.api.call('output', (context) => this.host.output(this.id, from, context));
      if (page.chunks.length === 0) return textsOf(chunks);
      chunks.push(...page.chunks);
      cursor = page.cursor;
    }
    throw new Error(`the output had not ended after ${MAX_OUTPUT_PAGES} pages: its cursor does not move on`);
  }

  list(pattern: string, options?: FileListOptions, limit = 100): Promise<readonly FileEntry[]> {
    return this.api.call('listFiles', (context) => this.host.listFiles(this.id, pattern, limit, context, options));
  }

  read(path: string, maxBytes = 1 << 20): Promise<Read> {
    return this.api.call('readFile', async (context) => {
      const file = await this.host.readFile(this.id, path, maxBytes, context);
      if ('refused' in file) return { refused: file.refused };
      return { text: (await buffer(file.bytes)).toString(), sha256: await file.sha256() };
    });
  }

  content(path: string): Promise<Content> {
    return this.api.call('readFile', async (context) =>
      readContent(await this.host.readFile(this.id, path, 1 << 20, context)),
    );
  }

  async text(path: string): Promise<string | null> {
    const read = await this.read(path);
    return 'text' in read ? read.text : null;
  }

  async demandNoSurvivor(): Promise<void> {
    const before = await this.text(HEARTBEAT);
    await this.api.sleep(QUIET_MS);
    demand(before === (await this.text(HEARTBEAT)), 'a background child of the task was still writing');
  }
}

export function resultOf(report: Report): ProcessResult {
  demand(report.state === 'ended', `the report was ${show(report)}`);
  return report.result;
}

export function demandTimeout(report: Report, deadlineMs: number): void {
  demand(report.state !== 'running', `the task was still running long after its deadline of ${deadlineMs} ms`);
  const result = resultOf(report);
  demand(result.timedOut || result.durationMs > deadlineMs, `the result shows no timeout: ${show(result)}`);
}
