import type { Page, Provider, ProviderTraits, Query, SharedProvider } from '../../backends/provider.js';
import type { Reply, ResourceCall } from '../../events/command.js';
import { ProviderError } from '../../events/errors.js';
import { limits } from '../../events/limits.js';
import { policy } from '../../events/policy.js';
import type { Resource } from '../../events/resource.js';
import { misdirectedCreate, needsInstance } from '../../machines/resource/instance.js';
import { messageOf } from '../../util/message-of.js';
import { ask } from './answers.js';
import { Call, CallError, isProviderError } from './call.js';

export function instanceOf(provider: ProviderTraits, call: Call, timeoutMs?: number): Promise<string> {
  if (provider.instance === undefined)
    throw new CallError('refused', 'this provider cannot say which instance answers');
  return ask(provider, 'instance', call, () => provider.instance?.(call), timeoutMs);
}

/** Follows a listing to its end, and keeps only the entries that carry the owner's label. */
export async function listAll(provider: Provider, query: Query, call: Call): Promise<Reply> {
  const resources: Resource[] = [];
  let complete = true;
  let cursor: string | null = null;
  for (let pages = 0; pages < limits.pages; pages++) {
    const page: Page = await ask(provider, 'list', call, (): unknown => provider.list(query, cursor, call));
    for (const entry of page.resources) if (entry.labels.owner === query.labels.owner) resources.push(entry);
    complete &&= page.complete;
    cursor = page.next;
    if (cursor === null) return { kind: 'listed', resources, complete };
  }
  return { kind: 'listed', resources, complete: false };
}

async function callOnce(
  provider: Provider | SharedProvider,
  command: ResourceCall & { readonly resource: string },
  call: Call,
): Promise<Reply> {
  const owned = provider as Provider;
  const shared = provider as SharedProvider;
  const secrets = Call.secretsOf(call);

  switch (command.call) {
    case 'identify':
      return { kind: 'identified', instance: await instanceOf(provider, call) };
    case 'create': {
      const answer = await ask(provider, 'create', call, () => owned.create(command.intent, call));
      if (answer.secrets !== undefined) secrets.grant(command.resource, answer.secrets);
      return {
        kind: 'created',
        id: answer.id,
        hasSecrets: answer.secrets !== undefined && owned.secrets === undefined,
      };
    }
    case 'inspect':
      return {
        kind: 'inspected',
        resource: await ask(provider, 'inspect', call, () => owned.inspect(command.id, call)),
      };
    case 'list':
      return listAll(owned, { labels: command.intent.labels, name: command.intent.name }, call);
    case 'delete': {
      const answer = await ask(provider, 'delete', call, () => owned.delete(command.id, command.revision, call));
      return { kind: 'deleted', found: answer !== 'not-found' };
    }
    case 'capture': {
      const { intent, baseline } = command;
      const answer = await ask(provider, 'capture', call, () => shared.capture(intent, baseline, call));
      const logged = JSON.stringify(answer.snapshot);
      if (baseline === null && secrets.maskName(logged) !== logged) {
        throw new CallError('refused', 'the baseline holds the value of a secret, so it cannot be logged');
      }
      const manualRestore = await ask(provider, 'manualRestore', call, () =>
        shared.manualRestore(answer.snapshot, call.params),
      );
      return { kind: 'captured', ...answer, manualRestore };
    }
    case 'change':
      await ask(provider, 'change', call, () => shared.change(command.intent, command.baseline, call));
      return { kind: 'created', id: command.intent.name, hasSecrets: false };
    case 'restore':
      await ask(provider, 'restore', call, () => shared.restore(command.intent, command.baseline, call));
      return { kind: 'deleted', found: true };
  }
}

/**
 * Makes one call to a resource's provider and gives its reply. It decides nothing, and a failure is thrown.
 * `isJustIdentified` says that the bound instance has answered a moment ago, so that a create need not ask again.
 */
export function callResource(
  provider: Provider | SharedProvider,
  command: ResourceCall & { readonly resource: string },
  call: Call,
  isJustIdentified = false,
): Promise<Reply> {
  const bound = command.instance;
  return bound === undefined
    ? callOnce(provider, command, call)
    : callBound(provider, command, call, bound, isJustIdentified);
}

async function callBound(
  provider: Provider | SharedProvider,
  command: ResourceCall & { readonly resource: string },
  call: Call,
  bound: string,
  isJustIdentified: boolean,
): Promise<Reply> {
  if ((command.call === 'create' || command.call === 'change') && !isJustIdentified) {
    const answering = await instanceOf(provider, call, policy.identifyMs).catch((error: unknown) => {
      throw new ProviderError('try-later', `not sent: ${messageOf(error)}`, isProviderError(error) ? error : {});
    });
    const error = misdirectedCreate(command.resource, bound, answering);
    if (error !== undefined) return { kind: 'failed', error };
  }
  const first = await callOnce(provider, command, call);
  if (!needsInstance(first)) return first;
  const instance = await instanceOf(provider, call);
  // The address may have passed to the bound instance just after the read, so it is read on both sides of the question.
  const reply = instance === bound ? await callOnce(provider, command, call) : first;
  return needsInstance(reply) ? { ...reply, instance } : reply;
}
