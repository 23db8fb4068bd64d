import * as z from 'zod';
import { isShared } from '../../backends/backend.js';
import type { Host, TaskSpec } from '../../backends/host.js';
import type { HostCall, Reply } from '../../events/command.js';
import { ProviderError } from '../../events/errors.js';
import { policy } from '../../events/policy.js';
import type { FileEntry, Report } from '../../events/report.js';
import { resourceContext } from '../../machines/state.js';
import { checked } from '../calls/answers.js';
import { type Call, timeoutMsOf } from '../calls/call.js';
import type { DrivenRun } from './driven-run.js';
import { providerOf } from './driven-run.js';
import { interact } from './interactive.js';
import { transfer } from './transfer.js';

const strings = z.record(z.string(), z.string());
const handshake = z.object({ runtimeId: z.string(), tools: strings, assets: strings });
const staged = z.object({ digest: z.string(), files: z.int(), bytes: z.int() });
const stopped = z.enum(['shut-out', 'started']);
const entries = z.array(z.object({ path: z.string(), plain: z.boolean(), bytes: z.number() }));
const result = z.object({
  exitCode: z.int().nullable().default(null),
  signal: z.string().max(32).nullable().default(null),
  durationMs: z.number().transform(Math.ceil),
  timedOut: z.boolean().optional(),
  outOfMemory: z.boolean().optional(),
  integrityFailed: z.boolean().optional(),
  phases: z.array(z.object({ name: z.string(), durationMs: z.number() })).optional(),
  thrown: z.string().optional(),
  containment: z.enum(['complete', 'best-effort']).optional(),
});
const report = z.discriminatedUnion('state', [
  z.object({ state: z.enum(['not-started', 'running']) }),
  z.object({ state: z.literal('ended'), result }),
  z.object({ state: z.literal('invalid'), detail: z.string() }),
]);

function reportReply({ secrets }: DrivenRun, answer: unknown): Reply {
  const parsed = report.safeParse(answer);
  const given: Report = parsed.success ? parsed.data : { state: 'invalid', detail: 'the report is malformed' };
  return {
    kind: 'report',
    report: given.state === 'invalid' ? { ...given, detail: secrets.redact(given.detail) } : given,
  };
}

/** Gathers the secrets of the request and of each resource, at the moment of use. */
export async function gatherSecrets(run: DrivenRun): Promise<void> {
  const { plan, context } = run.journal.state;
  const [unset] = await run.secrets.resolve(plan.request.secrets, run.runtime.secrets);
  if (unset !== undefined) throw new ProviderError('refused', `the secret ${unset} is not set in this process`);
  for (const { resource } of plan.inventory) {
    const provider = providerOf(run, resource);
    const { id } = resourceContext(context, resource);
    if (isShared(provider) || provider.secrets === undefined || id === null) continue;
    const call = run.newCall(resource);
    const secrets = await call.within(timeoutMsOf(provider, 'secrets'), async () => provider.secrets?.(id, call));
    run.secrets.grant(secrets ?? {});
  }
}

async function execute(run: DrivenRun, host: Host, id: string, call: Call): Promise<Report> {
  await gatherSecrets(run);
  const spec: TaskSpec = run.secrets.taskSpec(run.journal.state.plan);
  return run.task === undefined ? host.execute(id, spec, call) : interact(run, run.task, { host, id, spec, call });
}

async function listFiles({ journal, secrets }: DrivenRun, host: Host, id: string, call: Call): Promise<Reply> {
  const { artifacts, maxArtifactFiles } = journal.state.plan.request;
  const matches: FileEntry[][] = [];
  for (const { path } of artifacts) {
    const answer = await call.within(timeoutMsOf(host, 'listFiles'), () =>
      host.listFiles(id, path, maxArtifactFiles, call),
    );
    // A path is logged, so a file that is named after a secret cannot be saved.
    const loggable = checked(entries, answer, 'listFiles').map((entry) => {
      const masked = secrets.maskPath(entry.path);
      return masked === entry.path ? entry : { ...entry, path: masked, plain: false };
    });
    matches.push(loggable);
  }
  return { kind: 'files', matches };
}

/** Makes one call to the host and gives its reply. It decides nothing, and a failure is thrown. */
export async function callHost(run: DrivenRun, command: HostCall, call: Call): Promise<Reply> {
  const host = providerOf(run, 'host') as Host;
  const { request } = run.journal.state.plan;
  const { id } = command;
  const timeoutMs = timeoutMsOf(host, command.call);

  switch (command.call) {
    case 'handshake': {
      const answer = await call.within(timeoutMs, () => host.handshake(id, request.pin, call));
      return { kind: 'handshake', handshake: checked(handshake, answer, 'handshake') };
    }
    case 'stage': {
      const answer = await call.within(timeoutMs, () => host.stage(id, request.input, call));
      return { kind: 'staged', staged: checked(staged, answer, 'stage') };
    }
    case 'execute':
      return reportReply(
        run,
        await call.within(request.deadlineMs + policy.reportGraceMs, () => execute(run, host, id, call)),
      );
    case 'report': {
      const { waitMs } = command;
      return reportReply(run, await call.within(timeoutMs + waitMs, () => host.report(id, { waitMs }, call)));
    }
    case 'stop': {
      const answer = await call.within(timeoutMs, () => host.stop(id, { unstartedOnly: command.unstartedOnly }, call));
      return { kind: 'stopped', shutOut: checked(stopped, answer, 'stop') === 'shut-out' };
    }
    case 'listFiles':
      return listFiles(run, host, id, call);
    case 'readFile':
      return call.within(timeoutMs, () => transfer(run, host, command, call));
  }
}
