import sshpk from 'sshpk';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { githubDeployKey } from '../../backends/github/index.js';
import { context, intent, listAll } from './calls.js';
import { startGithub } from './stand-in.js';

let github: Awaited<ReturnType<typeof startGithub>>;
beforeEach(async () => {
  github = await startGithub();
});
afterEach(() => github.close());

const deployKey = (options = {}) =>
  githubDeployKey({ baseUrl: github.baseUrl, token: github.token, repository: 'acme/app', ...options });
const added = () => github.at('repos/acme/app').keys;

test('the task gets the private half of the key, and GitHub only the public half', async () => {
  const { secrets } = await deployKey().create(intent(), context());
  const { content } = secrets.files.CLOSEOUT_KEY_FILE;
  expect(content).toMatch(/^-----BEGIN OPENSSH PRIVATE KEY-----\n.*\n$/s);
  const signer = sshpk.parsePrivateKey(content, 'ssh').createSign('sha512');
  signer.update('hello');
  const verifier = sshpk.parseKey(added()[0].key, 'ssh').createVerify('sha512');
  verifier.update('hello');
  expect(verifier.verify(signer.sign())).toBe(true);
  expect(github.received('POST')[0].body.key).toMatch(/^ssh-ed25519 \S{68} closeout-run-1$/);
});

test('a key is read-only unless the options say otherwise, and a request cannot', async () => {
  await deployKey().create(intent('a'), context());
  await deployKey({ readOnly: false }).create(intent('b'), context());
  expect(added().map((key) => key.read_only)).toEqual([true, false]);
  expect(() => deployKey().check({ readOnly: false })).toThrow(/Unrecognized key: "readOnly"/);
});

test("a title that only resembles ours is not listed as the owner's", async () => {
  const { id } = await deployKey().create(intent(), context());
  const { title } = added()[0];
  for (const other of [`copy of ${title}`, `${title} 2`, title.replace('=us', '=US'), intent().name, '']) {
    github.addKey('repos/acme/app', other);
  }
  const { resources } = await listAll(deployKey(), { labels: { owner: 'us' } });
  expect(resources).toEqual([{ id, name: intent().name, labels: intent().labels, revision: null }]);
});

test('a 404 is not absence while the listing that must confirm it has a gap', async () => {
  const { id } = await deployKey().create(intent(), context());
  added().length = 0;
  for (let n = 0; n < 250; n++) github.addKey('repos/acme/app', `other-${n}`);
  github.inject(({ url }, serve) => {
    if (url.searchParams.get('page') === '2') added().splice(0, 50);
    return serve();
  });
  await expect(deployKey().inspect(id, context())).rejects.toThrow(/may have skipped entries/);
  github.inject();
  expect(await deployKey().inspect(id, context())).toBeNull();
});
