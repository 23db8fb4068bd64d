import type { Reply } from '../events/command.js';
import type { FileEntry, ProcessResult, Report } from '../events/report.js';
import type { Fault } from './faults.js';
import {
  type Answer,
  changed,
  type FakeFile,
  type FakeProviderState,
  type FakeResource,
  failure,
  type Process,
  targetOf,
  type WorldCall,
} from './provider-state.js';

export const fakeRuntimeId = 'fake-runtime-1';

/** What a fake task does. */
export interface FakeTask {
  /** Default 0, or null if there is a signal. */
  readonly exitCode?: number | null | undefined;
  readonly signal?: string | null | undefined;
  readonly outOfMemory?: boolean | undefined;
  readonly integrityFailed?: boolean | undefined;
  /** Default 5 s. */
  readonly durationMs?: number | undefined;
  /** Written at its start. By default, `report.json`. */
  readonly files?: Readonly<Record<string, FakeFile>> | undefined;
  /** The supervisor fails to enforce the deadline. */
  readonly overruns?: boolean | undefined;
  readonly output?: string | undefined;
  readonly errorOutput?: string | undefined;
}

export function outputOf(stdout = '', stderr = ''): Process['output'] {
  const both = [
    { stream: 'stdout', text: stdout },
    { stream: 'stderr', text: stderr },
  ] as const;
  return both.filter(({ text }) => text !== '');
}

export function startProcess(task: FakeTask, deadlineMs: number, now: number): Process {
  const { signal = null, exitCode = signal ? null : 0, outOfMemory = false, durationMs = 5000 } = task;
  const result: ProcessResult =
    durationMs > deadlineMs && !task.overruns
      ? { exitCode: null, signal: 'SIGTERM', durationMs: deadlineMs, timedOut: true, containment: 'complete' }
      : { exitCode, signal, durationMs, outOfMemory, integrityFailed: task.integrityFailed, containment: 'complete' };
  const { files = { 'report.json': '{}' } } = task;
  const output = outputOf(task.output, task.errorOutput);
  return { startedAt: now, endsAt: now + result.durationMs, result, files, output };
}

/** Ends a process that is still running. */
function endProcess(
  provider: FakeProviderState,
  target: FakeResource,
  ending: Pick<ProcessResult, 'exitCode' | 'signal'>,
  now: number,
): FakeProviderState {
  const { process } = target;
  if (process === null || process.endsAt <= now) return provider;
  const result: ProcessResult = { ...ending, durationMs: now - process.startedAt, containment: 'complete' };
  return changed(provider, target, { process: { ...process, endsAt: now, result } });
}

export function reportOf(process: Process | null, now: number): Report {
  if (process === null) return { state: 'not-started' };
  return now < process.endsAt ? { state: 'running' } : { state: 'ended', result: process.result };
}

export function sizeOf(file: FakeFile): number {
  return typeof file === 'string' ? new TextEncoder().encode(file).length : 'bytes' in file ? file.bytes : 0;
}

export function isLink(file: FakeFile | undefined): boolean {
  return typeof file === 'object' && 'symlink' in file;
}

function isUnderLink(files: Process['files'], path: string): boolean {
  return Object.keys(files).some((other) => path.startsWith(`${other}/`) && isLink(files[other]));
}

/** Every fake file has this mode, with a set-id bit that must not be saved. */
export const fakeMode = 0o4750;

/** The one file that the fake host finds in any input. */
export const fakeInput = { path: 'fake-input.txt', text: 'input' };

/** The fake host calls every symlink one that may be kept, as a host that the task has fooled would. */
function detailsOf(file: FakeFile): Partial<FileEntry> {
  return typeof file === 'object' && 'symlink' in file ? { kind: 'link', link: file.symlink } : { mode: fakeMode };
}

/** The pure world holds no bytes, so a word stands for a file's hash. The async backend streams and hashes real ones. */
export function wordFor(file: FakeFile): string {
  return `hash of ${JSON.stringify(file)}`;
}

function readFile(files: Process['files'], path: string, maxBytes: number, corrupt: boolean): Reply {
  const file = Object.hasOwn(files, path) ? files[path] : undefined;
  if (isUnderLink(files, path) || isLink(file)) return { kind: 'fileRefused', reason: 'not-a-plain-file' };
  if (file === undefined) return { kind: 'fileRefused', reason: 'not-found' };
  const bytes = sizeOf(file);
  if (bytes > maxBytes) return { kind: 'fileRefused', reason: 'too-large' };
  return {
    kind: 'file',
    bytes,
    sha256: corrupt ? 'corrupt' : wordFor(file),
    sourceSha256: wordFor(file),
    objection: null,
  };
}

/** What a host does with a call that reaches it. */
export function answerHost(
  provider: FakeProviderState,
  call: WorldCall,
  fault: Fault | undefined,
  now: number,
): Answer {
  const target = targetOf(provider, call);
  if (target === undefined) return failure(provider, 'refused', '404 no such host');
  const files = target.process?.files ?? {};

  switch (call.call) {
    case 'handshake': {
      const runtimeId = fault?.fault === 'mismatch' ? 'another-runtime' : fakeRuntimeId;
      const prepared = runtimeId !== fakeRuntimeId ? 'no' : target.prepared === 'no' ? 'matched' : target.prepared;
      return {
        provider: changed(provider, target, { prepared }),
        reply: { kind: 'handshake', handshake: { runtimeId, tools: {}, assets: {} } },
      };
    }
    case 'stage':
      return {
        provider: changed(provider, target, { prepared: 'staged' }),
        reply: { kind: 'staged', staged: { digest: '0'.repeat(64), files: 0, bytes: 0 } },
      };
    case 'execute': {
      const process = target.process ?? (target.shutOut ? null : call.start(now));
      const next = changed(provider, target, { executes: target.executes + 1, process });
      return { provider: next, reply: { kind: 'report', report: reportOf(process, now) } };
    }
    case 'finish': {
      const ended = endProcess(provider, target, { exitCode: call.exitCode, signal: null }, now);
      return {
        provider: ended,
        reply: { kind: 'report', report: reportOf(targetOf(ended, call)?.process ?? null, now) },
      };
    }
    case 'stop': {
      const shutOut = target.process === null;
      const killed = call.unstartedOnly
        ? provider
        : endProcess(provider, target, { exitCode: null, signal: 'SIGTERM' }, now);
      return {
        provider: shutOut ? changed(provider, target, { shutOut }) : killed,
        reply: { kind: 'stopped', shutOut },
      };
    }
    case 'listFiles': {
      const entries = Object.entries(files).map(
        ([path, file]): FileEntry => ({ path, plain: !isLink(file), bytes: sizeOf(file), ...detailsOf(file) }),
      );
      return {
        provider,
        reply: { kind: 'files', matches: call.matchers.map((matches) => entries.filter(({ path }) => matches(path))) },
      };
    }
    case 'readWorkspace':
      return {
        provider,
        reply: readFile({ '.': JSON.stringify(files) }, '.', call.maxBytes, fault?.fault === 'corrupt'),
      };
    case 'readFiles':
    case 'readFile':
      return { provider, reply: readFile(files, call.path, call.maxBytes, fault?.fault === 'corrupt') };
    default:
      return { provider, reply: { kind: 'report', report: reportOf(target.process, now) } };
  }
}
