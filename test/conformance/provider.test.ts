import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { ProviderError } from '../../events/errors.js';
import { checkProvider } from '../../verify/testing/conformance/index.js';
import { rulesWith, smallProvider } from './adapters.js';

test.each([0, 5000])('a correct provider with a read lag of %i ms passes every rule', async (lagMs) => {
  const { provider, options, items } = smallProvider({ lagMs });
  const result = await checkProvider(provider, options);
  expect(result.rules.filter(({ status }) => status !== 'passed')).toEqual([]);
  expect(items.size).toBe(0);
});

test('a rule that lacks its hook is not checked, and names the option', async () => {
  const result = await checkProvider(smallProvider().provider);
  const options = result.rules.filter(({ status }) => status === 'not-checked').map(({ detail }) => detail);
  const hooks = ['moveRevision', 'pageOverflow', 'outage', 'denial', 'failDeletes', 'loseCreateAnswers'];
  expect(new Set(options)).toEqual(new Set(hooks.map((hook) => `pass the option "${hook}"`)));
  expect(() => result.assert()).not.toThrow();
  expect(() => result.assert({ complete: true })).toThrow('list-reads-every-page: not checked; pass the option');
});

const defects = {
  'gives its instance no name': { change: () => ({ instance: async () => '' }), broken: ['instance-is-steady'] },
  'names its instance anew on each call': {
    change: () => ({ instance: async () => randomUUID() }),
    broken: ['instance-is-steady'],
  },
  'makes a resource to learn its instance': {
    change: (good, items) => ({
      async instance() {
        const [first] = items.values();
        if (first) items.set('marker', { ...first, id: 'marker', name: 'marker' });
        return 'steady';
      },
      // The marker goes with the first delete, since the suite removes only what it made.
      delete: (...args) => good.delete(...args).finally(() => items.delete('marker')),
    }),
    broken: ['instance-is-steady'],
  },
  'swallows delete errors': {
    change: (good) => ({ delete: (...args) => good.delete(...args).catch(() => 'accepted') }),
    broken: ['stale-revision-is-refused', 'failed-delete-throws', 'delete-in-outage-throws'],
  },
  'turns a failed lookup into "not found"': {
    change: (good) => ({ inspect: (id) => good.inspect(id).catch(() => null) }),
    broken: ['failed-read-is-not-absence', 'denied-read-is-not-absence'],
  },
  'turns a failed listing into an empty one': {
    change: (good) => ({
      list: (...args) => good.list(...args).catch(() => ({ resources: [], next: null, complete: true })),
    }),
    broken: ['failed-read-is-not-absence', 'denied-read-is-not-absence'],
  },
  'reads only the first page': {
    change: (good) => ({ list: async (query) => ({ ...(await good.list(query, null)), next: null }) }),
    broken: ['list-reads-every-page'],
  },
  'claims an idempotency that it lacks': {
    change: (good) => ({ create: (intent) => good.create({ ...intent, idempotencyKey: Symbol() }) }),
    broken: ['idempotency-is-real'],
  },
  'takes a unique name for idempotency': {
    change: (good, items) => ({
      async create(intent) {
        const same = [...items.values()].find(({ name }) => name === intent.name);
        return same ?? good.create({ ...intent, idempotencyKey: Symbol() });
      },
    }),
    broken: ['idempotency-is-real'],
  },
  'drops the revision': {
    change: (good) => ({ delete: (id) => good.delete(id, null) }),
    broken: ['stale-revision-is-refused'],
  },
  'calls a lost answer a refusal': {
    change: (good) => ({
      create: (intent) => good.create(intent).catch(() => Promise.reject(new ProviderError('refused', 'failed'))),
    }),
    broken: ['lost-answer-is-unknown'],
  },
  'deletes by a prefix of the name': {
    change: (good, items) => ({
      async delete(id, revision) {
        const name = items.get(id)?.name;
        const answer = await good.delete(id, revision);
        for (const item of items.values()) if (name && item.name.startsWith(name)) items.delete(item.id);
        return answer;
      },
    }),
    broken: expect.arrayContaining(['delete-removes-only-its-own']),
  },
  'loses a label': {
    change: (good) => ({ create: (intent) => good.create({ ...intent, labels: { ...intent.labels, expiry: '' } }) }),
    broken: ['inspect-shows-the-intent', 'list-finds-it'],
  },
};

test.each(Object.entries(defects))('a provider that %s is caught, and nothing is left', async (_, defect) => {
  const { provider, options, items } = smallProvider();
  const result = await checkProvider({ ...provider, ...defect.change(provider, items) }, options);
  expect(rulesWith('broken', result)).toEqual(defect.broken);
  expect(items.size).toBe(0);
});

test('a read lag that is not stated is caught, and the resource is still removed', async () => {
  const { provider, options, items } = smallProvider({ lagMs: 5000 });
  const result = await checkProvider({ ...provider, readLagMs: 0 }, options);
  expect(result.summary).toContain('state "readLagMs"');
  expect(items.size).toBe(0);
});

test('what cannot be removed is named by its id', async () => {
  const { provider, options, items } = smallProvider();
  const result = await checkProvider({ ...provider, delete: async () => 'accepted' }, options);
  expect(result.ok).toBe(false);
  expect(items.size).toBeGreaterThan(0);
  for (const id of items.keys()) expect(() => result.assert()).toThrow(`${id} may be left`);
});

test('a call that never answers breaks its rule and does not hang the check', async () => {
  const { provider, options } = smallProvider();
  const result = await checkProvider(
    { ...provider, timeoutsMs: { list: 5 }, list: () => new Promise(() => {}) },
    options,
  );
  expect(result.rules.find(({ rule }) => rule === 'list-finds-it').detail).toContain('no answer in 5 ms');
});

test('a hook that throws is still ended, and nothing is left', async () => {
  const { provider, options, items } = smallProvider();
  const start = () => {
    options.outage.start();
    throw new Error('the hook failed');
  };
  const result = await checkProvider(provider, { ...options, outage: { ...options.outage, start } });
  expect(result.summary).toContain('the hook failed');
  expect(items.size).toBe(0);
});
