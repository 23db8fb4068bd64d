import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect, promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { githubRunner } from '../../backends/github/index.js';
import { proxyFor } from '../../net/proxy.js';
import { s3Blobs } from '../../stores/s3/index.js';
import { root } from '../embed/run-example.js';
import { context, intent } from '../github/calls.js';
import { losingAnswers } from '../github/loopback.js';
import { startGithub } from '../github/stand-in.js';
import { tempFolder } from '../stores/samples.js';
import { selfSigned } from './certificate.js';
import { behindTls, password, startForwardProxy, useProxyVariables } from './forward-proxy.js';

const identity = selfSigned('github.test', 'localhost');
const secret = /w0rd/;

test.each([
  ['https://a.test', { HTTPS_PROXY: 'http://p.test:1' }, 'http://p.test:1'],
  ['https://a.test', { https_proxy: 'p.test:1', HTTPS_PROXY: 'q.test:2' }, 'http://p.test:1'],
  ['https://a.test', { https_proxy: '', HTTPS_PROXY: 'https://u:pw@q.test/' }, 'https://q.test'],
  ['https://a.test', { HTTP_PROXY: 'p.test:1', ALL_PROXY: 'p.test:1' }, undefined],
  ['http://a.test', { HTTP_PROXY: 'p.test:1', HTTPS_PROXY: 'q.test:2' }, 'http://p.test:1'],
  ['http://a.test', { http_proxy: 'p.test:1', no_proxy: 'a.test' }, undefined],
])('%s with %j goes through %s', (url, env, proxy) => {
  expect(proxyFor(new URL(url), env)?.url.origin).toBe(proxy);
});

test.each([
  ['', ['localhost', 'a.localhost', '127.0.0.1:9', '127.8.0.1', '[::1]'], ['a.test', '192.0.2.1']],
  ['b.test, A.test', ['a.test', 'api.a.test', 'a.test.'], ['aa.test', 'a.test.other']],
  ['.a.test *.b.test', ['a.test', 'x.a.test', 'x.b.test'], ['c.test']],
  ['a.test:443,b.test:6443', ['a.test', 'b.test:6443'], ['a.test:1', 'b.test']],
  ['192.0.2.0/25,198.51.100.1,192.0.2.0/99,2.200', ['192.0.2.9', '198.51.100.1:1'], ['192.0.2.200', 'a.test']],
  [
    '2001:db8:1::/48,2001:db8::1,[2001:db8::2]:1',
    ['[2001:db8:1::5]', '[2001:db8::1]', '[2001:db8::2]:1'],
    ['[2001:db8::2]'],
  ],
  ['x.test,*', ['a.test', '192.0.2.1'], []],
])('with NO_PROXY=%j, %j are reached directly, and %j are not', (NO_PROXY, direct, proxied) => {
  const isDirect = (host) => !proxyFor(new URL(`https://${host}`), { HTTPS_PROXY: 'p.test:1', NO_PROXY });
  expect([...direct, ...proxied].filter(isDirect)).toEqual(direct);
});

/** GitHub's stand-in under a name that only the proxy knows. */
async function setUp(scheme = 'https') {
  const github = await startGithub();
  onTestFinished(github.close);
  const { port, pathname } = new URL(github.baseUrl);
  const proxy = await startForwardProxy(scheme === 'https' ? await behindTls(Number(port), identity) : Number(port));
  const options = { baseUrl: `${scheme}://github.test${pathname}`, token: github.token, repository: 'acme/app' };
  const variable = `${scheme.toUpperCase()}_PROXY`;
  useProxyVariables({ [variable]: proxy.url });
  const create = (call = context()) => githubRunner(options).create(intent(), call);
  return { github, proxy, options, variable, create };
}

test.each([
  ['https', 'http', /^CONNECT github.test:443$/],
  ['https', 'https', /^CONNECT github.test:443$/],
  ['http', 'https', /^POST http:\/\/github.test\//],
])(
  'a program reaches an %s API through an %s proxy, and a lost answer is unknown',
  async (scheme, proxyScheme, asked) => {
    const { github, proxy, options, variable } = await setUp(scheme);
    const own = selfSigned('localhost');
    const trusted = join(tempFolder(), 'ca.pem');
    writeFileSync(trusted, `${identity.cert}\n${own.cert}`);
    const secure = `https://me:${encodeURIComponent(password)}@localhost:${await behindTls(proxy.port, own)}`;
    github.inject((request, serve) =>
      github.exchanges.length === 0 ? serve() : losingAnswers('POST')(request, serve),
    );
    const program = `import { githubRunner } from 'closeout/github';
    const create = (name) => githubRunner(${JSON.stringify(options)})
      .create({ ...${JSON.stringify(intent())}, name }, { params: {}, signal: new AbortController().signal });
    console.log((await create('first')).id, await create('second').catch(({ kind }) => kind));`;
    const env = { [variable]: proxyScheme === 'https' ? secure : proxy.url, NODE_EXTRA_CA_CERTS: trusted, DEBUG: '*' };
    const { stdout, stderr } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
      cwd: root,
      env,
    });
    expect(stdout).toMatch(/^\d+:first unknown\n$/);
    expect(proxy.asked).toEqual([expect.stringMatching(asked), expect.stringMatching(asked)]);
    expect(stderr).not.toMatch(secret);
  },
);

test.each([
  ['https', 407, 'refused', 'Check the user and password'],
  ['http', 407, 'refused', 'Check the user and password'],
  ['https', 401, 'refused', 'Check the user and password'],
  ['https', 403, 'refused', 'answered 403'],
  ['https', 404, 'refused', 'answered 404'],
  ['https', 502, 'try-later', 'answered 502'],
  ['https', 'drop', 'try-later', 'no connection'],
  ['https', 'down', 'try-later', 'ECONNREFUSED'],
  ['http', 'down', 'try-later', 'ECONNREFUSED'],
  ['https', undefined, 'refused', 'NODE_EXTRA_CA_CERTS'],
])('an %s create that meets the fault %s at the proxy is %s, and not sent', async (scheme, fault, kind, words) => {
  const { github, proxy, variable, create } = await setUp(scheme);
  if (fault === 'down') await once(proxy.server.close(), 'close');
  proxy.fault = fault;
  const error = await create().catch((error) => error);
  expect(error).toMatchObject({ kind, message: expect.stringContaining(words) });
  expect(error.message).toContain(`the proxy http://127.0.0.1:${proxy.port} (${variable})`);
  expect(inspect(error)).not.toMatch(secret);
  expect(github.exchanges).toEqual([]);
});

test('a proxy that never answers holds up neither a call that is given up, nor a bucket past its timeout', async () => {
  const { proxy, create } = await setUp();
  proxy.fault = 'stall';
  const waiting = new AbortController();
  proxy.server.once('connect', () => waiting.abort());
  await expect(create({ ...context(), signal: waiting.signal })).rejects.toMatchObject({ kind: 'try-later' });
  const credentials = { accessKeyId: 'id', secretAccessKey: 'key' };
  const blobs = s3Blobs({ endpoint: 'https://s3.test', bucket: 'runs', credentials, timeoutMs: 50 });
  await expect(blobs.getOutput('a')).rejects.toThrow(/through the proxy .* timed out\.$/);
});

test.each(['socks5://me:w0rd@127.0.0.1:1', 'http://w0rd:1#2@127.0.0.1:1', 'http://me:w0rd@'])(
  'the proxy %s is refused, and not quoted',
  async (HTTPS_PROXY) => {
    const { create } = await setUp();
    useProxyVariables({ HTTPS_PROXY });
    const error = await create().catch((error) => error);
    expect(error).toMatchObject({ kind: 'refused', message: expect.stringContaining('HTTPS_PROXY is not the URL') });
    expect(inspect(error)).not.toMatch(secret);
  },
);

test('a server on loopback is reached directly', async () => {
  const { github, proxy, options } = await setUp('http');
  await githubRunner({ ...options, baseUrl: github.baseUrl }).create(intent(), context());
  expect([github.exchanges.length, proxy.asked]).toEqual([1, []]);
});
