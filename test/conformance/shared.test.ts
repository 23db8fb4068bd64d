import { expect, test } from 'vitest';
import { checkSharedProvider } from '../../verify/testing/conformance/index.js';
import { rulesWith, smallDeployment } from './adapters.js';

test('a correct shared provider passes every rule, and the baseline is back', async () => {
  const { provider, options, state } = smallDeployment();
  const result = await checkSharedProvider(provider, options);
  expect(result.rules.filter(({ status }) => status !== 'passed')).toEqual([]);
  expect(state.version).toBe('v1');
});

test.each([
  [
    'swallows restore errors',
    (good) => ({ restore: (...args) => good.restore(...args).catch(() => {}) }),
    ['outage-throws', 'failed-restore-throws'],
  ],
  ['changes nothing', () => ({ change: async () => {} }), ['change-shows']],
  [
    "takes anyone's change for its own",
    (good) => ({ capture: async () => ({ ...(await good.capture()), foreign: false }) }),
    ['foreign-change-is-flagged'],
  ],
  [
    'cannot restore twice',
    (good, state) => ({
      restore: (...args) => (state.version === 'v1' ? Promise.reject(new Error('no change')) : good.restore(...args)),
    }),
    ['restore-brings-back-the-baseline'],
  ],
])('a shared provider that %s is caught, and the baseline is back', async (_, change, broken) => {
  const { provider, options, state } = smallDeployment();
  const result = await checkSharedProvider({ ...provider, ...change(provider, state) }, options);
  expect(rulesWith('broken', result)).toEqual(broken);
  expect(state.version).toBe('v1');
});

test('a split rollout is left unchanged', async () => {
  const { provider, options, state } = smallDeployment();
  const versions = ['v1', 'v2'].map((id) => ({ id, percentage: 50 }));
  const result = await checkSharedProvider({ ...provider, capture: async () => ({ snapshot: { versions } }) }, options);
  expect(result.summary).toContain('the baseline is not one version at 100%');
  expect(state.version).toBe('v1');
});
