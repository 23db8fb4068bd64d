import type { CallContext, Intent, Provider, Query } from '../../backends/provider.js';
import type { Labels, Params, Resource } from '../../events/resource.js';

export function context(params: Params = {}): CallContext {
  const { signal } = new AbortController();
  return { signal, unwanted: signal, params, progress() {}, count() {} };
}

export function intent(run = 'run-1', labels: Partial<Labels> = {}): Intent {
  return {
    name: `closeout-${run}`,
    labels: { owner: 'us', run, expiry: '1800000000', ...labels },
    idempotencyKey: run,
    expiresAt: 1_800_000_000_000,
    dependencies: {},
  };
}

export async function listAll(provider: Provider, query: Query) {
  const resources: Resource[] = [];
  let page = await provider.list(query, null, context());
  for (;;) {
    resources.push(...page.resources);
    if (page.next === null) return { resources, complete: page.complete };
    page = await provider.list(query, page.next, context());
  }
}
