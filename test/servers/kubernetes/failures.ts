import { rootCertificates } from 'node:tls';
import { inspect } from 'node:util';
import { KubeConfig } from '@kubernetes/client-node';
import { expect, onTestFinished, test, vi } from 'vitest';
import { kubernetesObject } from '../../../backends/kubernetes/index.js';
import { startForwardProxy, useProxyVariables } from '../../net/forward-proxy.js';
import { eventually } from './cluster.js';
import { context, intent, pod, podSpec, secret } from './namespace.js';
import { startProxy } from './proxy.js';

const failure = (kind, text = '') => ({ kind, message: expect.stringContaining(text) });
const status = (reason, details) => JSON.stringify({ kind: 'Status', reason, details });

export function failureTests() {
  test.for([
    ['a rate limit', { status: 429, headers: { 'retry-after': '7' } }, { kind: 'try-later', retryAfterMs: 7000 }],
    ['a quota conflict', { status: 409, body: status('Conflict') }, { kind: 'try-later' }],
    ['a timeout', { status: 504, body: status('Timeout') }, { kind: 'unknown' }],
    ["a login page's 200", { status: 200, body: '<html>' }, { kind: 'unknown' }],
    ['a body that is cut off', 'cut-body', { kind: 'unknown' }],
  ])('a create that meets %s is sorted, and sent once', async ([, fault, sorted], { cluster, space }) => {
    const proxy = await startProxy(cluster);
    proxy.fault = ({ method }) => method === 'POST' && fault;
    await expect(
      space.provider(secret, { kubeconfig: proxy.kubeconfig }).create(intent(), context),
    ).rejects.toMatchObject(sorted);
    expect(proxy.seen.filter(({ method }) => method === 'POST')).toHaveLength(1);
  });

  test('a failure before the create is sent is not an unanswered create', async ({ cluster, space }) => {
    const proxy = await startProxy(cluster);
    const provider = space.provider(secret, { kubeconfig: proxy.kubeconfig });
    proxy.fault = () => 'lose-answer';
    await expect(provider.create(intent(), context)).rejects.toMatchObject({ kind: 'try-later' });
    proxy.fault = undefined;
    await expect(provider.create(intent(), { ...context, unwanted: AbortSignal.abort() })).rejects.toMatchObject({
      kind: 'refused',
    });
    expect(await space.names('secrets')).toEqual([]);
  });

  test('a 404 that does not name the object is not absence', async ({ cluster, space }) => {
    const proxy = await startProxy(cluster);
    const provider = space.provider(secret, { kubeconfig: proxy.kubeconfig });
    const made = intent();
    const { id } = await provider.create(made, context);
    for (const body of [
      'Not Found',
      status('NotFound', {}),
      status('NotFound', { kind: 'clusters', name: made.name }),
    ]) {
      proxy.fault = () => ({ status: 404, body });
      await expect(provider.inspect(id, context)).rejects.toMatchObject({ kind: 'unknown' });
      await expect(provider.delete(id, null, context)).rejects.toMatchObject({ kind: 'unknown' });
    }
  });

  test('a gateway that hides the UID gives one fixed name, and a failure gives none', async ({ cluster, space }) => {
    const proxy = await startProxy(cluster);
    const provider = space.provider(secret, { kubeconfig: proxy.kubeconfig });
    for (const status of [200, 403, 404]) {
      proxy.fault = () => ({ status });
      expect(await provider.instance(context)).toBe('a cluster that gives no UID');
    }
    for (const fault of [
      { status: 401 },
      { status: 502 },
      { status: 200, headers: { 'x-kubernetes-pf-prioritylevel-uid': '' } },
    ]) {
      proxy.fault = () => fault;
      await expect(provider.instance(context)).rejects.toMatchObject({ name: 'ProviderError' });
    }
  });

  test('an abort ends a call that gets no answer', async ({ cluster, space }) => {
    const proxy = await startProxy(cluster);
    const wait = new AbortController();
    proxy.fault = ({ method }) => method === 'POST' && new Promise(() => wait.abort());
    const create = space
      .provider(secret, { kubeconfig: proxy.kubeconfig })
      .create(intent(), { ...context, signal: wait.signal });
    await expect(create).rejects.toMatchObject({ kind: 'unknown' });
  });

  test.for([
    ['a misspelt field', { ...secret, stringDta: {} }, 'unknown field "stringDta"'],
    ['a missing field', { ...pod, spec: { containers: [{ name: 'main' }] } }, 'spec.containers[0].image'],
    ['an unknown kind', { apiVersion: 'v1', kind: 'Sekret' }, 'does not serve the kind Sekret'],
    ['an unknown group', { apiVersion: 'nothing.example.com/v1', kind: 'Thing' }, 'does not serve the kind Thing'],
    ['a kind without a namespace', { apiVersion: 'v1', kind: 'Namespace' }, 'is not namespaced'],
    ['another namespace', { ...secret, metadata: { namespace: 'default' } }, 'metadata.namespace'],
    ['no grace period', { ...pod, spec: { ...podSpec, terminationGracePeriodSeconds: 0 } }, 'forced'],
  ])('a manifest with %s is refused, and the error says why', async ([, manifest, why], { space }) => {
    await expect(space.provider(manifest).create(intent(), context)).rejects.toMatchObject(failure('refused', why));
  });

  test('a manifest function that throws, or gives another kind, is a refusal', async ({ space }) => {
    const create = (manifest) =>
      space.provider(manifest, { apiVersion: 'v1', kind: 'Secret' }).create(intent(), context);
    await expect(create(() => Promise.reject(new Error('no image')))).rejects.toMatchObject(
      failure('refused', 'no image'),
    );
    await expect(create(() => pod)).rejects.toMatchObject(failure('refused', 'expected "Secret"'));
  });

  test('an error does not quote a value that the server rejects', async ({ cluster, space }) => {
    const badPod = { ...pod, spec: { ...podSpec, hostname: 'correct horse' } };
    const invalid = await space.provider(badPod).create(intent(), context).catch(inspect);
    expect(invalid).toContain('spec.hostname');
    expect(invalid).not.toContain('correct horse');

    const admission = '/apis/admissionregistration.k8s.io/v1';
    const metadata = { name: space.namespace };
    const matchConstraints = {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': space.namespace } },
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }],
    };
    const validations = [{ expression: 'false', messageExpression: "'too weak: ' + string(object.data.password)" }];
    await cluster.admin('POST', `${admission}/validatingadmissionpolicies`, {
      metadata,
      spec: { matchConstraints, validations },
    });
    const spec = { policyName: space.namespace, validationActions: ['Deny'] };
    await cluster.admin('POST', `${admission}/validatingadmissionpolicybindings`, { metadata, spec });
    const provider = space.provider(secret);
    await eventually(() =>
      expect(provider.create(intent(), context)).rejects.toMatchObject(failure('refused', 'too weak: [secret]')),
    );
  });

  test('bad options and kubeconfigs are refused at once, and no token is quoted', ({ cluster, space }) => {
    const broken = cluster.write('broken.yaml', 'users:\n- user:\n    token: hunter2\n  bad: [\n');
    const cases = [
      [() => secret, {}, 'kind is needed'],
      ['kind: Secret', {}, 'parse YAML first'],
      [secret, { namespace: '../other' }, 'must be a DNS label'],
      [secret, { context: 'missing' }, 'no cluster for the context "missing"'],
      [secret, { kubeconfig: `${broken}.missing` }, 'ENOENT'],
      [secret, { kubeconfig: broken }, /^(?!.*hunter2).*is not valid/s],
    ];
    for (const [manifest, options, why] of cases) expect(() => space.provider(manifest, options)).toThrow(why);
  });

  test('credentials come from KUBECONFIG, a loaded configuration or a plugin', async ({ cluster, space }) => {
    const { namespace } = space;
    onTestFinished(() => vi.unstubAllEnvs());
    vi.stubEnv('KUBECONFIG', cluster.kubeconfig({ namespace }));
    const loaded = new KubeConfig();
    loaded.loadFromFile(cluster.kubeconfig({ namespace }));
    const credential = cluster.write('credential.json', JSON.stringify({ status: { token: cluster.tokens.closeout } }));
    const plugin = cluster.kubeconfig({ namespace, user: { exec: { command: 'cat', args: [credential] } } });
    for (const kubeconfig of [undefined, loaded, plugin]) {
      await kubernetesObject({ manifest: secret, kubeconfig }).create(intent(), context);
    }
    expect(await space.names('secrets')).toHaveLength(3);
  });

  test('HTTPS_PROXY leads to the server, unless the kubeconfig names a proxy of its own', async ({
    cluster,
    space,
  }) => {
    const port = Number(new URL(cluster.server).port);
    const [proxy, own] = [await startForwardProxy(port), await startForwardProxy(port)];
    useProxyVariables({ HTTPS_PROXY: proxy.url });
    const named = {
      server: 'https://cluster.test',
      'tls-server-name': 'kubernetes',
      'certificate-authority': cluster.caFile,
    };
    const create = (more = {}) =>
      space
        .provider(secret, { kubeconfig: cluster.kubeconfig({ cluster: { ...named, ...more } }) })
        .create(intent(), context);
    await create();
    expect(new Set(proxy.asked)).toEqual(new Set(['CONNECT cluster.test:443']));
    await expect(create({ 'tls-server-name': 'other.test' })).rejects.toMatchObject(failure('refused', 'not trusted'));
    proxy.fault = 403;
    await expect(create()).rejects.toMatchObject(failure('refused', '(HTTPS_PROXY) answered 403'));
    await create({ 'proxy-url': own.url });
    expect(await space.names('secrets')).toHaveLength(2);
  });

  test('a wrong token or certificate authority is a refusal, and a failing plugin is "try later"', async ({
    cluster,
    space,
  }) => {
    const create = (config) =>
      space.provider(secret, { kubeconfig: cluster.kubeconfig(config) }).create(intent(), context);
    const untrusted = { server: cluster.server, 'certificate-authority-data': btoa(rootCertificates[0]) };
    await expect(create({ user: { token: 'wrong' } })).rejects.toMatchObject(failure('refused', '401'));
    await expect(create({ cluster: untrusted })).rejects.toMatchObject(failure('refused', 'certificate-authority'));
    await expect(create({ user: { exec: { command: 'false' } } })).rejects.toMatchObject(
      failure('try-later', 'credentials'),
    );
  });
}
