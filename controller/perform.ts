import * as z from 'zod';
import type { Backend } from '../backends/backend.js';
import type { Provider, SharedProvider } from '../backends/provider.js';
import type { Command, Reply, ResourceCall } from '../events/command.js';
import { ProviderError } from '../events/errors.js';
import type { NewEvent } from '../events/event.js';
import type { Journal } from './journal.js';
import { performOnHost } from './perform-host.js';
import { outOfReach } from './plan.js';
import { checked, inspect, listAll } from './provider-calls.js';
import type { TaskFunction } from './request.js';
import type { Runtime } from './runtime.js';
import { type Call, timeoutMsOf } from './timed-call.js';
import type { Vault } from './vault.js';

/** What making a run's calls needs. */
export interface RunContext {
  readonly runtime: Runtime;
  readonly backend: Backend;
  readonly journal: Journal;
  readonly vault: Vault;
  readonly task: TaskFunction | undefined;
  newCall(resource: string): Call;
  /** Steps an event of the caller's, and waits until it is durable. False if the chart refuses it. */
  commit(event: NewEvent): Promise<boolean>;
}

const created = z.object({ id: z.string().min(1) });
const captured = z.object({
  snapshot: z.object({
    versions: z.array(z.object({ id: z.string(), percentage: z.number() })),
    detail: z.json().optional(),
  }),
  foreign: z.boolean().default(false),
});

/** The provider that a resource was planned with. */
export function providerOf({ backend, journal }: RunContext, resource: string): Provider | SharedProvider {
  const problem = outOfReach(backend, journal.state.plan, resource);
  if (problem !== undefined) throw new ProviderError('refused', problem);
  return backend.providers[resource] as Provider | SharedProvider;
}

async function performOnResource(run: RunContext, resource: string, command: ResourceCall, call: Call): Promise<Reply> {
  const provider = providerOf(run, resource);
  const owned = provider as Provider;
  const shared = provider as SharedProvider;
  const timeoutMs = timeoutMsOf(provider, command.call);

  switch (command.call) {
    case 'create': {
      const answer = await call.within(timeoutMs, () => owned.create(command.intent, call));
      const { id } = checked(created, answer, 'create');
      if (answer.secrets !== undefined) run.vault.grant(answer.secrets);
      return { kind: 'created', id, hasSecrets: answer.secrets !== undefined && owned.secrets === undefined };
    }
    case 'inspect':
      return { kind: 'inspected', resource: await inspect(owned, command.id, call) };
    case 'list':
      return {
        kind: 'listed',
        ...(await listAll(owned, { labels: command.intent.labels, name: command.intent.name }, call)),
      };
    case 'delete': {
      const answer = await call.within(timeoutMs, () => owned.delete(command.id, command.revision, call));
      return { kind: 'deleted', found: answer !== 'not-found' };
    }
    case 'capture': {
      const answer = checked(
        captured,
        await call.within(timeoutMs, () => shared.capture(command.intent, command.baseline, call)),
        'capture',
      );
      return {
        kind: 'captured',
        ...answer,
        manualRestore: run.vault.mask(shared.manualRestore(answer.snapshot, call.params)),
      };
    }
    case 'change':
      await call.within(timeoutMs, () => shared.change(command.intent, command.baseline, call));
      return { kind: 'created', id: command.intent.name, hasSecrets: false };
    case 'restore':
      await call.within(timeoutMs, () => shared.restore(command.intent, command.baseline, call));
      return { kind: 'deleted', found: true };
  }
}

/** Makes one call and gives its reply. It decides nothing, and a failure is thrown. */
export function perform(run: RunContext, command: Command, call: Call): Promise<Reply> {
  const isHostCall = command.region === 'task' || command.region === 'artifacts';
  if (isHostCall) return performOnHost(run, command as Parameters<typeof performOnHost>[1], call);
  return performOnResource(run, command.resource, command as ResourceCall, call);
}
