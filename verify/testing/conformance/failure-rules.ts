import { CallFailed, settle } from './caller.js';
import type { Disruption, ProviderCheckOptions } from './options.js';
import type { Made, Resources } from './resources.js';
import { demand, needs, type Rule, show } from './rules.js';

/** The rules for a provider whose API fails. `kept` is a resource that no rule deletes. */
export function failureRules(api: Resources, kept: () => Promise<Made>, options: ProviderCheckOptions): Rule[] {
  async function readsFail(disruption: Disruption): Promise<void> {
    const { id, intent } = await kept();
    await api.during(disruption, async () => {
      const seen = await settle(api.inspect(id));
      demand(seen !== null, `inspect said "not found" of ${id}, which exists`);
      demand(seen instanceof CallFailed, 'inspect still answered: it uses a cache, or the disruption missed it');
      const listing = await settle(api.search(intent));
      if (listing instanceof CallFailed || !listing.complete) return;
      demand(listing.resources.length > 0, `list gave a complete listing without ${id}, which exists`);
      throw new Error('list still answered: it uses a cache, or the disruption missed it');
    });
  }

  async function deleteFails(disruption: Disruption): Promise<void> {
    const { id } = await kept();
    const revision = (await api.inspect(id))?.revision ?? null;
    const answer = await api.during(disruption, () => settle(api.delete(id, revision)));
    demand(answer instanceof CallFailed, `delete gave ${show(answer)} though the API failed`);
  }

  return [
    {
      rule: 'failed-read-is-not-absence',
      promise: 'In an outage, inspect throws, and list throws or says that it is incomplete.',
      check: async () => readsFail(needs(options.outage, 'outage')),
    },
    {
      rule: 'denied-read-is-not-absence',
      promise: 'Without permission, inspect throws, and list throws or says that it is incomplete.',
      check: async () => readsFail(needs(options.denial, 'denial')),
    },
    {
      rule: 'failed-delete-throws',
      promise: 'When the API fails a delete, delete throws.',
      check: async () => deleteFails(needs(options.failDeletes, 'failDeletes')),
    },
    {
      rule: 'delete-in-outage-throws',
      promise: 'In an outage, delete throws.',
      check: async () => deleteFails(needs(options.outage, 'outage')),
    },
    {
      rule: 'lost-answer-is-unknown',
      promise: 'A create whose answer is lost is not called "refused" or "try-later", and makes one resource.',
      async check() {
        const disruption = needs(options.loseCreateAnswers, 'loseCreateAnswers');
        // `kept` fails if reads lag more than the provider states. It comes first, so that no unfindable resource is
        // made.
        await kept();
        const intent = api.intent();
        const answer = await api.during(disruption, () => settle(api.create(intent)));
        const { resources } = await api.afterLag(
          () => api.search(intent),
          (listing) => listing.resources.length > 0,
        );
        demand(resources.length === 1, `one create made ${resources.length} resources`);
        demand(answer instanceof CallFailed, 'create still answered: it retries, or the disruption missed it');
        demand(answer.kind === 'unknown', `the resource exists, but ${answer.message}`);
      },
    },
  ];
}
