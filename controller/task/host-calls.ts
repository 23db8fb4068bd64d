import { filePattern } from '../../backends/file-patterns.js';
import type { CommandPage, Host, TaskSpec } from '../../backends/host.js';
import type { OnStaged } from '../../backends/tree.js';
import type { HostCall, Reply } from '../../events/command.js';
import { limits } from '../../events/limits.js';
import { policy } from '../../events/policy.js';
import type { FileEntry, Report, Staged } from '../../events/report.js';
import { ask } from '../calls/answers.js';
import { type Call, timeoutMsOf } from '../calls/call.js';
import { transferAll } from './bulk-transfer.js';
import { stageCaptured } from './captured-input.js';
import { restoreCheckpoint, saveCheckpoint } from './checkpoint.js';
import { type DrivenRun, providerOf, sessionsOf } from './driven-run.js';
import { gatherSecrets } from './gather-secrets.js';
import { interact } from './interactive.js';
import { storedStdin } from './stdin.js';
import { checkedRead, storeFile } from './transfer.js';

async function execute(run: DrivenRun, host: Host, id: string, call: Call): Promise<Report> {
  await gatherSecrets(run);
  const { plan } = run.journal.state;
  const stdin = plan.request.stdin && storedStdin(run.runtime.store, plan.labels.run, plan.request.stdin);
  const spec: TaskSpec = { ...run.secrets.taskSpec(plan), ...(stdin && { stdin }) };
  if (plan.request.session) return sessionsOf(host).open(id, spec, call);
  return run.task === undefined ? host.execute(id, spec, call) : interact(run, run.task, { host, id, spec, call });
}

/** A host says that a command has ended only with the last of its output, so all that it has so far is read. */
async function endingOfCommand(
  host: Host,
  id: string,
  commandId: string,
  call: Call,
): Promise<(Reply & { kind: 'command' })['ending']> {
  for (let cursor: string | null = null, pages = 0; pages < limits.pages; pages++) {
    const options = { commandId, cursor, waitMs: 0 };
    const page: CommandPage = await ask(host, 'command', call, () => sessionsOf(host).command(id, options, call));
    if (page.state !== 'running')
      return { exitCode: page.ending?.exitCode ?? null, signal: page.ending?.signal ?? null };
    if (page.chunks.length === 0) break;
    cursor = page.cursor;
  }
  return null;
}

function matcherOf(patterns: readonly string[] = []): (path: string) => boolean {
  const all = patterns.map(filePattern);
  return (path) => all.some((pattern) => pattern.matches(path));
}

async function stage(run: DrivenRun, host: Host, id: string, call: Call): Promise<Reply> {
  const { request, capturedInput } = run.journal.state.plan;
  const { input, fromRun, artifacts, excludedArtifacts, maxArtifactFiles } = request;
  const isArtifact = matcherOf(artifacts.map(({ path }) => path));
  const isExcluded = matcherOf(excludedArtifacts);
  const hashes = new Map<string, string>();
  const onStaged: OnStaged = (path, sha256) => {
    const isWanted = hashes.size < maxArtifactFiles && isArtifact(path) && !isExcluded(path);
    if (isWanted && /^[0-9a-f]{64}$/.test(sha256) && run.secrets.maskName(path) === path) hashes.set(path, sha256);
  };
  function fill(): Promise<Staged> {
    if (fromRun !== undefined) return restoreCheckpoint(run, { host, id, call }, fromRun, onStaged);
    if (capturedInput) return stageCaptured(run, { host, id, call }, capturedInput, onStaged);
    return ask(host, 'stage', call, () => host.stage(id, capturedInput === null ? null : input, call, onStaged));
  }
  const staged = await fill();
  return { kind: 'staged', staged, ...(hashes.size > 0 && { existing: Object.fromEntries(hashes) }) };
}

async function list({ journal }: DrivenRun, host: Host, id: string, call: Call): Promise<Reply> {
  const {
    artifacts,
    excludedArtifacts: exclude = [],
    keepLinks = false,
    maxArtifactFiles: limit,
  } = journal.state.plan.request;
  const isExcluded = matcherOf(exclude);
  const matches: FileEntry[][] = [];
  for (const { path } of artifacts) {
    const entries = await ask(host, 'listFiles', call, () =>
      host.listFiles(id, path, limit, call, { keepLinks, exclude }),
    );
    // A host may know nothing of exclusions. If it also stopped at the limit, its listing must stay too long.
    matches.push(entries.length > limit ? entries : entries.filter((entry) => !isExcluded(entry.path)));
  }
  return { kind: 'files', matches };
}

/**
 * Makes one call to the host and gives its reply. It decides nothing, and a failure is thrown. `replied` gets each file
 * of a stream.
 */
export async function callHost(
  run: DrivenRun,
  command: HostCall,
  call: Call,
  replied: (reply: Reply) => void,
): Promise<Reply> {
  const host = providerOf(run, 'host') as Host;
  const { request } = run.journal.state.plan;
  const { id } = command;

  switch (command.call) {
    case 'handshake':
      return {
        kind: 'handshake',
        handshake: await ask(host, 'handshake', call, () => host.handshake(id, request.pin, call)),
      };
    case 'stage':
      return stage(run, host, id, call);
    case 'execute': {
      const timeoutMs = request.session ? timeoutMsOf(host, 'execute') : request.deadlineMs + policy.reportGraceMs;
      return {
        kind: 'report',
        report: await ask(host, 'execute', call, () => execute(run, host, id, call), timeoutMs),
      };
    }
    case 'report': {
      const { waitMs } = command;
      const timeoutMs = timeoutMsOf(host, 'report') + waitMs;
      return {
        kind: 'report',
        report: await ask(host, 'report', call, () => host.report(id, { waitMs }, call), timeoutMs),
      };
    }
    case 'finish': {
      const { exitCode } = command;
      const finish = (): unknown =>
        request.session ? sessionsOf(host).finish(id, exitCode, call) : run.session?.finish(exitCode);
      return { kind: 'report', report: await ask(host, 'finish', call, finish) };
    }
    case 'command':
      return { kind: 'command', ending: await endingOfCommand(host, id, command.commandId, call) };
    case 'stop': {
      const { unstartedOnly } = command;
      const answer = await ask(host, 'stop', call, () => host.stop(id, { unstartedOnly }, call));
      return { kind: 'stopped', shutOut: answer === 'shut-out' };
    }
    case 'listFiles':
      return list(run, host, id, call);
    case 'readFile':
      return call.within(timeoutMsOf(host, 'readFile'), async () => {
        const { path, maxBytes } = command;
        return storeFile(
          run,
          command,
          checkedRead(await host.readFile(id, path, maxBytes, call), maxBytes, call),
          call,
        );
      });
    case 'readFiles':
      await transferAll(run, host, command, call, replied);
      return { kind: 'streamEnded' };
    case 'readWorkspace':
      return call.within(timeoutMsOf(host, 'readWorkspace'), () =>
        saveCheckpoint(run, host, id, command.maxBytes, call),
      );
  }
}
