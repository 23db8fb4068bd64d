import { expect, test } from 'vitest';
import { MOST_HOSTS } from '../../verify/testing/conformance/index.js';
import { built, user } from './home.js';

/** A config whose host is the local one, with a note in the file `alive` of how many exist after each create. */
const counting = (more = '') => `
import { appendFileSync } from 'node:fs';
import { localHost } from '${built('backends/local/index.js')}';
const [local, ids] = [localHost(), new Set()];
const host = {
  ...local,
  async create(intent, context) {
    const made = await local.create(intent, context);
    appendFileSync('alive', ids.add(made.id).size + '\\n');
    return made;
  },
  delete: (id, ...rest) => (ids.delete(id), local.delete(id, ...rest)),
  ${more}
};
export default { backend: { name: 'mine', providers: { host } } };
`;

test.concurrent('check says what it will create, and creates nothing until it is told to', async (t) => {
  const me = user(t);
  const { code, stderr } = await me.closeout('check', '--config', me.write('c.mjs', counting()));
  expect([code, me.has('alive')]).toEqual([2, false]);
  expect(stderr).toMatch(/backend "mine" at local:.*\n.*up to 13 sandboxes there, 8 at once[\s\S]*Add --yes/);
});

test.concurrent('check finds a broken rule, makes no more sandboxes than it said, and leaves none', async (t) => {
  const me = user(t);
  const config = me.write('c.mjs', counting("handshake: async () => ({ runtimeId: '', tools: {}, assets: {} }),"));
  const { code, value } = await me.json('check', '--yes', '--config', config);
  const broken = value.rules.filter(({ status }) => status === 'broken').map(({ rule }) => rule);
  expect([code, broken, me.leftovers()]).toEqual([1, ['new-host-is-ready'], []]);
  const alive = me.read('alive').trim().split('\n').map(Number);
  expect(alive.length).toBeLessThanOrEqual(MOST_HOSTS.inAll);
  expect(Math.max(...alive)).toBe(MOST_HOSTS.atOnce);
});

test.concurrent('check with a credential that is refused says so once, and creates nothing', async (t) => {
  const me = user(t);
  const refusal = "Object.assign(new Error('Bad key.'), { name: 'ProviderError', kind: 'refused' })";
  const config = me.write('c.mjs', counting(`instance: () => Promise.reject(${refusal}),`));
  const { code, stdout, stderr } = await me.closeout('check', '--yes', '--config', config);
  expect([code, stdout + stderr, me.has('alive')]).toEqual([2, 'closeout: Nothing was created. Bad key.\n', false]);
});

test.concurrent('an interrupted check deletes what it has made', async (t) => {
  const me = user(t);
  const checking = me.start(['check', '--yes']);
  await checking.said('creating');
  checking.child.kill('SIGINT');
  expect(await checking.done).toMatchObject({ code: 130, stderr: expect.stringContaining('every sandbox is gone') });
  expect(me.leftovers()).toEqual([]);
});

test.concurrent('--rate gives a run its cost, and names a resource that the backend lacks', async (t) => {
  const me = user(t);
  const { value } = await me.json('run', '--rate', 'host=0.12', '--deadline', '1m', '--lifetime', '30m', 'true');
  expect(value.usage.modelledMaxMicros).toBe(60_000);
  expect(await me.closeout('run', '--rate', 'hots=1', 'true')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`"hots"`),
  });
  expect((await me.closeout('run', '--rate', 'host=$1', 'true')).stderr).toContain('Give an amount');
});
