import { hash } from 'node:crypto';
import { filePattern, isWithin, pathPrefixes } from '../backends/file-patterns.js';
import type { FileRead, Host, TaskSpec } from '../backends/host.js';
import { readInTurn } from '../backends/read-files.js';
import { interactThrough } from '../backends/sessions.js';
import { packed, tarEntriesOf, treeOf } from '../backends/tar.js';
import type { TreeEntry } from '../backends/tree.js';
import { hashing, stageTree } from '../backends/tree.js';
import type { Report } from '../events/report.js';
import type { LiveWorld } from './live-world.js';
import type { FakeFile, FakeProvider, Process } from './provider-state.js';
import { fakeProvider } from './providers.js';
import { type FakeCommand, fakeSessions } from './sessions.js';
import { type FakeTask, fakeInput, fakeRuntimeId, reportOf, sizeOf, startProcess } from './world-host.js';

export type { FakeCommand };

export interface HostScript {
  readonly task: (spec: TaskSpec) => FakeTask;
  readonly command: FakeCommand;
}

function* chunksOf(file: FakeFile): Iterable<Uint8Array> {
  if (typeof file === 'string') yield Buffer.from(file);
  else for (let left = sizeOf(file); left > 0; left -= 65_536) yield Buffer.alloc(Math.min(left, 65_536));
}

async function* bytesOf(file: FakeFile): AsyncGenerator<Uint8Array> {
  yield* chunksOf(file);
}

function streamOf(source: AsyncIterable<Uint8Array>, corrupt: boolean): FileRead {
  const { bytes, sha256 } = hashing(source);
  async function* damaged(): AsyncIterable<Uint8Array> {
    for await (const chunk of bytes) yield chunk.map((byte) => byte ^ 1);
  }
  // An empty file has no byte to damage, so the hash is damaged too.
  return corrupt ? { bytes: damaged(), sha256: () => `${sha256()}!` } : { bytes, sha256 };
}

async function* treeOfFiles(files: Process['files']): AsyncGenerator<TreeEntry> {
  const node = { mode: 0o755, size: 0, mtimeMs: 0, target: null };
  const folders = new Set(Object.keys(files).flatMap((path) => pathPrefixes(path).slice(0, -1)));
  for (const path of folders) yield { ...node, path, kind: 'folder' };
  for (const [path, file] of Object.entries(files)) {
    if (typeof file === 'object' && 'symlink' in file) yield { ...node, path, kind: 'symlink', target: file.symlink };
    else yield { ...node, path, kind: 'file', size: sizeOf(file), bytes: bytesOf(file) };
  }
}

/** The files of a tree. Of one that begins with a zero byte, as a file given by its size does, only the size is kept. */
async function filesOfTree(tree: AsyncIterable<TreeEntry>): Promise<Process['files']> {
  const files = new Map<string, FakeFile>();
  for await (const { path, kind, target, size, bytes = [] } of tree) {
    const chunks: Uint8Array[] = [];
    for await (const chunk of bytes) if (chunks[0]?.[0] !== 0) chunks.push(chunk);
    if (kind === 'file') files.set(path, chunks[0]?.[0] === 0 ? { bytes: size } : `${Buffer.concat(chunks)}`);
    else if (target !== null) files.set(path, { symlink: target });
  }
  return Object.fromEntries(files);
}

export function fakeHost(live: LiveWorld, traits: FakeProvider, script: HostScript): Host {
  const reportAfter = async (id: string, waitMs: number, signal: AbortSignal): Promise<Report> =>
    reportOf((await live.whileRunning(id, waitMs, signal)).process, live.clock.now());
  /** What each host was given from a checkpoint. */
  const restored = new Map<string, Process['files']>();
  function start(id: string, task: FakeTask, { deadlineMs }: TaskSpec): Promise<{ readonly report: Report }> {
    const started = (now: number): Process => {
      const process = startProcess(task, deadlineMs, now);
      return { ...process, files: { ...restored.get(id), ...process.files } };
    };
    return live.call<'report'>('host', { call: 'execute', id, start: started });
  }
  const sessions = fakeSessions(live, script.command, async (id, spec) => {
    const { files, overruns } = script.task(spec);
    return (await start(id, { files, overruns, durationMs: 100 * spec.deadlineMs }, spec)).report;
  });
  async function read(call: 'readFile' | 'readFiles', id: string, path: string, maxBytes: number): Promise<FileRead> {
    const reply = await live.call<'file' | 'fileRefused'>('host', { call, id, path, maxBytes, specs: [] });
    if (reply.kind === 'fileRefused') return { refused: reply.reason };
    return streamOf(bytesOf(live.host(id).process?.files[path] ?? ''), reply.sha256 !== reply.sourceSha256);
  }

  return {
    ...fakeProvider(live, 'host', traits),
    features: ['finally', 'git', 'stdin', 'workdir'],
    pin: { runtimeId: fakeRuntimeId },
    handshake: async (id) => (await live.call<'handshake'>('host', { call: 'handshake', id })).handshake,
    async stage(id, input, _context, onStaged) {
      if (input) onStaged?.(fakeInput.path, hash('sha256', fakeInput.text));
      return (await live.call<'staged'>('host', { call: 'stage', id })).staged;
    },
    async execute(id, spec, { signal }) {
      const { report } = await start(id, script.task(spec), spec);
      return report.state === 'not-started' ? report : reportAfter(id, Infinity, signal);
    },
    workspacePath: () => '/workspace',
    sessions,
    interact: interactThrough(sessions),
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
    async listFiles(id, given, _limit, _context, options) {
      const pattern = filePattern(given);
      const isOnTheWay = (path: string): boolean => isWithin(pattern.base, path);
      const matchers = [(path: string): boolean => pattern.matches(path) || isOnTheWay(path)];
      const [entries = []] = (await live.call<'files'>('host', { call: 'listFiles', id, matchers })).matches;
      // A symlinked folder on the way to a pattern stands in for all that would be under it.
      const found = entries.flatMap((entry) =>
        pattern.matches(entry.path) ? [entry] : entry.plain ? [] : [{ path: given, plain: false, bytes: 0 }],
      );
      return options ? found : found.map(({ path, plain, bytes }) => ({ path, plain, bytes }));
    },
    readFile: (id, path, maxBytes) => read('readFile', id, path, maxBytes),
    ...(traits.readsInBulk && {
      readFiles: (id, wanted) => readInTurn(wanted.toReversed(), (path, max) => read('readFiles', id, path, max)),
    }),
    async readWorkspace(id) {
      const reply = await live.call<'file'>('host', { call: 'readWorkspace', id, maxBytes: Infinity });
      const archive = packed(tarEntriesOf(treeOfFiles(live.host(id).process?.files ?? {})));
      return streamOf(archive, reply.sha256 !== reply.sourceSha256);
    },
    async writeWorkspace(id, archive) {
      await live.call('host', { call: 'stage', id });
      return stageTree(treeOf(archive), async (tree) => void restored.set(id, await filesOfTree(tree)));
    },
  };
}
