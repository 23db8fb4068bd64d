import { isOurs } from '../../../events/resource.js';
import { CallFailed, settle } from './caller.js';
import type { ProviderCheckOptions } from './options.js';
import type { Listing, Made, Resources } from './resources.js';
import { demand, NotApplicable, needs, once, type Rule, show } from './rules.js';

const noCreateWindow =
  ' and states no "createWindowMs". So one create with no clear answer, such as a 502, keeps new runs out until its run ' +
  'has expired (46 minutes by default) and is resolved. State either trait, or raise the controller\'s "maxUnconfirmedCreates"';

function holds(listing: Listing, { id, intent }: Made): boolean {
  return listing.resources.some((resource) => resource.id === id && isOurs(resource, intent));
}

/** The rules for a provider whose API is healthy. `kept` is a resource that no rule deletes. */
export function providerRules(api: Resources, kept: () => Promise<Made>, options: ProviderCheckOptions): Rule[] {
  const { provider } = api;
  const deleted = once(async () => {
    const { intent } = await kept();
    // This resource's name is a prefix of the kept one's, to catch a provider that matches names loosely.
    const made = await api.createVisible({ ...api.intent(), name: intent.name.slice(0, -1) });
    await api.remove(made.id);
    return made;
  });
  const sweep = (): Promise<Listing> => {
    const ownScope = (provider.scopeOf?.(api.params) ?? provider.scope) === provider.scope;
    return api.list({ labels: { owner: api.owner } }, ownScope ? {} : api.params);
  };

  return [
    {
      rule: 'scope-is-stated',
      promise: 'The provider names its scope, and accepts the params.',
      async check() {
        demand(typeof provider.scope === 'string' && provider.scope !== '', `scope is ${show(provider.scope)}`);
        await api.call('check', () => provider.check?.(api.params));
      },
    },
    {
      rule: 'instance-is-steady',
      promise: 'The instance has a name, the same on each call, and asking for it changes no resource.',
      async check() {
        if (!provider.instance) throw new NotApplicable('the provider has no "instance"');
        const ask = (): Promise<unknown> => api.call('instance', (context) => provider.instance?.(context));
        const first = await ask();
        demand(typeof first === 'string' && first !== '', `instance gave ${show(first)}`);
        const made = await kept();
        // Revisions are left out, since a provider's own controllers move them.
        const state = async (): Promise<string> => {
          const { resources } = await api.afterLag(sweep, (listing) => holds(listing, made));
          const owned = resources.filter(({ labels }) => labels.owner === api.owner);
          return show(owned.map(({ id }) => id).sort());
        };
        const before = await state();
        for (const again of [await ask(), ...(await Promise.all([ask(), ask()]))]) {
          demand(again === first, `instance gave ${show(first)}, and then ${show(again)}`);
        }
        const after = await state();
        demand(after === before, `a listing held ${before} before instance was asked, and ${after} after`);
      },
    },
    {
      rule: 'inspect-shows-the-intent',
      promise: 'A new resource reads back with its id, its name and all three labels.',
      async check() {
        const { id, intent } = await kept();
        const seen = await api.inspect(id);
        const wanted = show({ id, name: intent.name, labels: intent.labels });
        demand(seen?.id === id && isOurs(seen, intent), `inspect gave ${show(seen)} for ${wanted}`);
        demand(seen.revision === null || typeof seen.revision === 'string', 'the revision is neither text nor null');
      },
    },
    {
      rule: 'list-finds-it',
      promise: 'A listing finds a resource by name and labels, and by its owner alone with no params.',
      async check() {
        const made = await kept();
        for (const [by, list] of Object.entries({ name: () => api.search(made.intent), owner: sweep })) {
          const listing = await api.afterLag(list, (found) => holds(found, made));
          demand(holds(listing, made), `a listing by ${by} lacked ${made.id} with its name and labels`);
        }
      },
    },
    {
      rule: 'empty-search-is-complete',
      promise: 'A search for something never created is empty and complete.',
      async check() {
        const listing = await api.search(api.intent());
        demand(listing.complete && listing.resources.length === 0, `the search gave ${show(listing)}`);
      },
    },
    {
      rule: 'delete-removes-only-its-own',
      promise: 'A deleted resource reads as absent, a second delete does no harm, and a similar name survives.',
      async check() {
        const made = await deleted();
        const listing = await api.until(
          () => api.search(made.intent),
          (found) => !holds(found, made),
        );
        demand(!holds(listing, made), `${made.id} was still listed after inspect called it absent`);
        const again = await api.delete(made.id, null);
        demand(again === 'not-found' || again === 'accepted', `a second delete gave ${show(again)}`);
        demand(await api.inspect((await kept()).id), 'a resource with a similar name went too');
      },
    },
    {
      rule: 'idempotency-is-real',
      promise: 'With idempotentCreate, the same key gives the same resource, even after its deletion.',
      async check() {
        if (!provider.idempotentCreate) {
          const cost = provider.createWindowMs === undefined ? noCreateWindow : '';
          throw new NotApplicable(`the provider does not claim "idempotentCreate"${cost}`);
        }
        for (const [when, first] of [
          ['while it existed', await kept()] as const,
          ['after its deletion', await deleted()] as const,
        ]) {
          const { id } = await api.create(first.intent);
          demand(id === first.id, `the same key gave ${first.id}, and ${when} gave ${id}`);
        }
        const { id } = await deleted();
        demand(!(await api.afterLag(() => api.inspect(id), Boolean)), `the same key brought the deleted ${id} back`);
      },
    },
    {
      rule: 'stale-revision-is-refused',
      promise: 'A delete with an old revision throws "stale" and deletes nothing.',
      async check() {
        if ((await api.inspect((await kept()).id))?.revision === null) {
          throw new NotApplicable('the provider gives no revisions');
        }
        const moveRevision = needs(options.moveRevision, 'moveRevision');
        const { id } = await api.createVisible();
        const old = (await api.inspect(id))?.revision ?? null;
        await moveRevision(id);
        demand((await api.inspect(id))?.revision !== old, `the revision was still ${old} after moveRevision`);
        const answer = await settle(api.delete(id, old));
        demand(answer instanceof CallFailed, `a delete with the old revision gave ${show(answer)}`);
        demand(answer.kind === 'stale', answer.message);
        demand(await api.inspect(id), 'the delete threw "stale", but the resource is gone');
      },
    },
    {
      rule: 'secrets-are-given',
      promise: 'A provider that has secrets gives them, and a read of the resource does not show them.',
      async check() {
        if (!provider.oneTimeSecret && !provider.secrets) throw new NotApplicable('the provider has no secrets');
        const { id, secrets: first } = await kept();
        const secrets = provider.oneTimeSecret ? first : await api.call('secrets', (c) => provider.secrets?.(id, c));
        const files = Object.values(secrets?.files ?? {}).map(({ content }) => content);
        const values = [...Object.values(secrets?.env ?? {}), ...files].filter(Boolean);
        demand(values.length > 0, `${provider.oneTimeSecret ? 'create' : 'secrets'} gave no secret`);
        const read = show(await api.inspect(id));
        demand(!values.some((value) => read.includes(show(value).slice(1, -1))), 'inspect showed a secret');
      },
    },
    {
      rule: 'list-reads-every-page',
      promise: 'Following the cursor finds every resource.',
      async check() {
        const count = needs(options.pageOverflow, 'pageOverflow');
        const made = [await kept()];
        while (made.length < count) made.push(await api.create());
        const missing = (listing: Listing): number => {
          const ids = new Set(listing.resources.map(({ id }) => id));
          return made.filter(({ id }) => !ids.has(id)).length;
        };
        const lost = missing(await api.afterLag(sweep, (listing) => missing(listing) === 0));
        demand(lost === 0, `the listing ended without ${lost} of ${made.length} resources`);
      },
    },
  ];
}
