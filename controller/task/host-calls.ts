import type { Host, TaskSpec } from '../../backends/host.js';
import type { HostCall, Reply } from '../../events/command.js';
import { policy } from '../../events/policy.js';
import type { FileEntry, Report } from '../../events/report.js';
import { ask } from '../calls/answers.js';
import { type Call, timeoutMsOf } from '../calls/call.js';
import { type DrivenRun, providerOf } from './driven-run.js';
import { gatherSecrets } from './gather-secrets.js';
import { interact } from './interactive.js';
import { transfer } from './transfer.js';

async function execute(run: DrivenRun, host: Host, id: string, call: Call): Promise<Report> {
  await gatherSecrets(run);
  const spec: TaskSpec = run.secrets.taskSpec(run.journal.state.plan);
  return run.task === undefined ? host.execute(id, spec, call) : interact(run, run.task, { host, id, spec, call });
}

/** Makes one call to the host and gives its reply. It decides nothing, and a failure is thrown. */
export async function callHost(run: DrivenRun, command: HostCall, call: Call): Promise<Reply> {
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
      return { kind: 'staged', staged: await ask(host, 'stage', call, () => host.stage(id, request.input, call)) };
    case 'execute': {
      const timeoutMs = request.deadlineMs + policy.reportGraceMs;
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
    case 'finish':
      return { kind: 'report', report: await ask(host, 'finish', call, () => run.session?.finish(command.exitCode)) };
    case 'stop': {
      const { unstartedOnly } = command;
      const answer = await ask(host, 'stop', call, () => host.stop(id, { unstartedOnly }, call));
      return { kind: 'stopped', shutOut: answer === 'shut-out' };
    }
    case 'listFiles': {
      const limit = request.maxArtifactFiles;
      const matches: FileEntry[][] = [];
      for (const { path } of request.artifacts) {
        matches.push(await ask(host, 'listFiles', call, () => host.listFiles(id, path, limit, call)));
      }
      return { kind: 'files', matches };
    }
    case 'readFile':
      return call.within(timeoutMsOf(host, 'readFile'), () => transfer(run, host, command, call));
  }
}
