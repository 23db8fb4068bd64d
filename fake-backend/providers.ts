import type { CallContext, Provider, ProviderTraits, SharedProvider } from '../backends/provider.js';
import type { LiveWorld } from './live-world.js';
import type { FakeProvider } from './provider-state.js';
import { otherFakeInstance } from './world-provider.js';

const pageSize = 100;

function traitsOf(live: LiveWorld, resource: string, traits: FakeProvider): ProviderTraits {
  const { readLagMs, createWindowMs, tries, namesInstance } = traits;
  const instance = async (context: CallContext): Promise<string> =>
    live.misdirected.has(context)
      ? otherFakeInstance
      : (await live.call<'identified'>(resource, { call: 'identify' })).instance;
  return { scope: `fake:${resource}`, readLagMs, createWindowMs, tries, ...(namesInstance && { instance }) };
}

export function fakeProvider(live: LiveWorld, resource: string, traits: FakeProvider): Provider {
  return {
    ...traitsOf(live, resource, traits),
    idempotentCreate: traits.idempotentCreate ?? true,
    oneTimeSecret: traits.oneTimeSecret,
    async create(intent) {
      const { id, hasSecrets } = await live.call<'created'>(resource, { call: 'create', intent });
      return hasSecrets
        ? { id, secrets: { env: { [`${resource.toUpperCase()}_SECRET`]: `secret-of-${id}` } } }
        : { id };
    },
    inspect: async (id, context) => (await live.call<'inspected'>(resource, { call: 'inspect', id }, context)).resource,
    async list({ name, labels }, cursor, context) {
      const { resources, complete } = await live.call<'listed'>(resource, { call: 'list', name, labels }, context);
      // The cursor is the last id, so that a deletion between two pages skips nothing that this can vouch for.
      const start = cursor === null ? 0 : resources.findIndex(({ id }) => id === cursor) + 1;
      const page = resources.slice(start, start + pageSize);
      const next = start + pageSize < resources.length ? (page.at(-1)?.id ?? null) : null;
      return { resources: page, next, complete };
    },
    async delete(id, revision) {
      return (await live.call<'deleted'>(resource, { call: 'delete', id, revision })).found ? 'accepted' : 'not-found';
    },
  };
}

export function fakeSharedProvider(live: LiveWorld, resource: string, traits: FakeProvider): SharedProvider {
  return {
    ...traitsOf(live, resource, traits),
    capture: (intent, baseline, context) =>
      live.call<'captured'>(resource, { call: 'capture', intent, baseline }, context),
    change: async (intent, baseline) => void (await live.call(resource, { call: 'change', intent, baseline })),
    restore: async (intent, baseline) => void (await live.call(resource, { call: 'restore', intent, baseline })),
    manualRestore: ({ versions }) => `deploy ${resource} ${versions[0]?.id}`,
  };
}
