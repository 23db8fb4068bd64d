import { createHash } from 'node:crypto';
import { filePattern, isWithin } from '../backends/file-patterns.js';
import type { ExecResult, ExecSpec, FileRead, Host, Session, TaskSpec } from '../backends/host.js';
import { ProviderError } from '../events/errors.js';
import type { Report } from '../events/report.js';
import type { LiveWorld } from './live-world.js';
import { changed, type FakeFile, type FakeProvider, type Process } from './provider-state.js';
import { fakeProvider } from './providers.js';
import { type FakeTask, fakeRuntimeId, outputOf, reportOf, sizeOf, startProcess } from './world-host.js';

/** What one command of an interactive task does on the fake host. By default it exits 0 at once. */
export type FakeCommand = (
  command: ExecSpec,
  files: Readonly<Record<string, FakeFile>>,
) => Partial<ExecResult> & Pick<FakeTask, 'durationMs' | 'files'>;

export interface HostScript {
  readonly task: (spec: TaskSpec) => FakeTask;
  readonly command: FakeCommand;
}

function* chunksOf(file: FakeFile): Iterable<Uint8Array> {
  if (typeof file === 'string') yield Buffer.from(file);
  else for (let left = sizeOf(file); left > 0; left -= 65_536) yield Buffer.alloc(Math.min(left, 65_536));
}

function streamOf(file: FakeFile, corrupt: boolean): FileRead {
  const hash = createHash('sha256');
  async function* bytes(): AsyncIterable<Uint8Array> {
    for (const chunk of chunksOf(file)) {
      hash.update(chunk);
      yield corrupt ? chunk.map((byte) => byte ^ 1) : chunk;
    }
    // An empty file has no byte to damage, so its hash is damaged instead.
    if (corrupt) hash.update('!');
  }
  return { bytes: bytes(), sha256: () => hash.digest('hex') };
}

function sessionOf(live: LiveWorld, id: string, command: FakeCommand): Session {
  function whileOpen(change: (process: Process) => Partial<Process>): Process {
    const target = live.host(id);
    const { process } = target;
    if (process === null || process.endsAt <= live.clock.now())
      throw new ProviderError('refused', 'the task has ended');
    live.replace(changed(live.provider('host'), target, { process: { ...process, ...change(process) } }));
    return process;
  }
  return {
    async exec(spec) {
      await live.call('host', { call: 'exec', id });
      const { durationMs = 0, files, ...given } = command(spec, whileOpen(() => ({})).files);
      const result = { exitCode: 0, signal: null, stdout: '', stderr: '', truncated: false, ...given };
      whileOpen((process) => ({
        files: { ...process.files, ...files },
        output: [...process.output, ...outputOf(result.stdout, result.stderr)],
      }));
      const { process } = await live.whileRunning(id, durationMs, new AbortController().signal);
      return (process?.endsAt ?? 0) > live.clock.now() ? result : { ...result, exitCode: null, signal: 'SIGTERM' };
    },
    async writeFile(path, bytes) {
      await live.call('host', { call: 'writeFile', id });
      whileOpen(({ files }) => ({ files: { ...files, [path]: Buffer.from(bytes).toString() } }));
    },
    finish: async (exitCode) => (await live.call<'report'>('host', { call: 'finish', id, exitCode })).report,
  };
}

export function fakeHost(live: LiveWorld, traits: FakeProvider, script: HostScript): Host {
  const reportAfter = async (id: string, waitMs: number, signal: AbortSignal): Promise<Report> =>
    reportOf((await live.whileRunning(id, waitMs, signal)).process, live.clock.now());
  const start = (id: string, task: FakeTask, { deadlineMs }: TaskSpec): Promise<{ readonly report: Report }> =>
    live.call<'report'>('host', { call: 'execute', id, start: (now) => startProcess(task, deadlineMs, now) });

  return {
    ...fakeProvider(live, 'host', traits),
    pin: { runtimeId: fakeRuntimeId },
    handshake: async (id) => (await live.call<'handshake'>('host', { call: 'handshake', id })).handshake,
    stage: async (id) => (await live.call<'staged'>('host', { call: 'stage', id })).staged,
    async execute(id, spec, { signal }) {
      await start(id, script.task(spec), spec);
      return reportAfter(id, Infinity, signal);
    },
    async interact(id, spec) {
      const { files, overruns } = script.task(spec);
      const { report } = await start(id, { files, overruns, durationMs: 100 * spec.deadlineMs }, spec);
      if (report.state !== 'running') throw new ProviderError('refused', 'the task was shut out');
      return sessionOf(live, id, script.command);
    },
    async report(id, { waitMs }, { signal }) {
      const { report } = await live.call<'report'>('host', { call: 'report', id, waitMs });
      return report.state === 'running' ? reportAfter(id, waitMs, signal) : report;
    },
    async output(id, { cursor, waitMs }, { signal }) {
      await live.call('host', { call: 'output', id });
      const unread = (): Process['output'] => live.host(id).process?.output.slice(Number(cursor)) ?? [];
      if (unread().length === 0) await live.whileRunning(id, waitMs, signal);
      const chunks = unread().map(({ stream, text }) => ({ stream, bytes: Buffer.from(text) }));
      return { chunks, cursor: String(Number(cursor) + chunks.length) };
    },
    async stop(id, { unstartedOnly }) {
      return (await live.call<'stopped'>('host', { call: 'stop', id, unstartedOnly })).shutOut ? 'shut-out' : 'started';
    },
    async listFiles(id, given) {
      const pattern = filePattern(given);
      const isOnTheWay = (path: string): boolean => isWithin(pattern.base, path);
      const matchers = [(path: string): boolean => pattern.matches(path) || isOnTheWay(path)];
      const [entries = []] = (await live.call<'files'>('host', { call: 'listFiles', id, matchers })).matches;
      // A symlinked folder on the way to a pattern stands in for all that would be under it.
      return entries.flatMap((entry) =>
        pattern.matches(entry.path) ? [entry] : entry.plain ? [] : [{ ...entry, path: given }],
      );
    },
    async readFile(id, path, maxBytes) {
      const reply = await live.call<'file' | 'fileRefused'>('host', {
        call: 'readFile',
        id,
        path,
        maxBytes,
        specs: [],
      });
      if (reply.kind === 'fileRefused') return { refused: reply.reason };
      return streamOf(live.host(id).process?.files[path] ?? '', reply.sha256 !== reply.sourceSha256);
    },
  };
}
