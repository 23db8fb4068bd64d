import * as z from 'zod';
import type { Provider, Secrets, SharedProvider } from '../../backends/provider.js';
import type { Reply, ResourceCall } from '../../events/command.js';
import { checked, inspect, listAll } from './answers.js';
import { type Call, timeoutMsOf } from './call.js';

const created = z.object({ id: z.string().min(1) });
const captured = z.object({
  snapshot: z.object({
    versions: z.array(z.object({ id: z.string(), percentage: z.number() })),
    detail: z.json().optional(),
  }),
  foreign: z.boolean().default(false),
});

/** Where the secrets in a provider's answers go, and what hides them. */
export interface SecretKeeper {
  grant(secrets: Secrets): void;
  mask(text: string): string;
}

/** Makes one call to a resource's provider and gives its reply. It decides nothing, and a failure is thrown. */
export async function callResource(
  provider: Provider | SharedProvider,
  command: ResourceCall,
  call: Call,
  secrets: SecretKeeper,
): Promise<Reply> {
  const owned = provider as Provider;
  const shared = provider as SharedProvider;
  const timeoutMs = timeoutMsOf(provider, command.call);

  switch (command.call) {
    case 'create': {
      const answer = await call.within(timeoutMs, () => owned.create(command.intent, call));
      const { id } = checked(created, answer, 'create');
      if (answer.secrets !== undefined) secrets.grant(answer.secrets);
      return { kind: 'created', id, hasSecrets: answer.secrets !== undefined && owned.secrets === undefined };
    }
    case 'inspect':
      return { kind: 'inspected', resource: await inspect(owned, command.id, call) };
    case 'list':
      return listAll(owned, { labels: command.intent.labels, name: command.intent.name }, call);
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
        manualRestore: secrets.mask(shared.manualRestore(answer.snapshot, call.params)),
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
