import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { clusterOf } from '../../../backends/kubernetes/cluster.js';
import { podCalls } from '../../../backends/kubernetes/pods/calls.js';
import { objectsIn } from '../../../backends/kubernetes/provider.js';
import { user } from '../../cli/home.js';
import { startForwardProxy, useProxyVariables } from '../../net/forward-proxy.js';
import { isThorough } from '../../thorough.js';
import { eventually } from '../kubernetes/cluster.js';
import { context, intent, pod } from '../kubernetes/namespace.js';
import { isExec, openAccount } from './account.js';

async function started(host) {
  const { id } = await host.create(intent(), context);
  await host.handshake(id, {}, context);
  return id;
}

function callsOf({ kubeconfig, namespace }) {
  const api = clusterOf({ kubeconfig });
  return podCalls(api, objectsIn(api, { namespace, manifest: pod }));
}

export function execTests(cluster): void {
  test.for(isThorough ? ['v5', 'v4'] : ['v5'])(
    'over %s of the protocol, a large file goes in and out whole, and a download waits for its reader',
    async (version, t) => {
      const account = await openAccount(cluster, t);
      account.gateway.fault = (request) =>
        isExec(request) &&
        void Object.assign(request.headers, { 'sec-websocket-protocol': `${version}.channel.k8s.io` });
      const host = account.host();
      const id = await started(host);
      const [dir, content] = [user(t).cwd, randomBytes(9 * 2 ** 20)];
      writeFileSync(join(dir, 'large'), content);
      await host.stage(id, { dir, include: [], exclude: [] }, context);
      const read = await host.readFile(id, 'large', content.length, context);
      expect((await buffer(read.bytes)).equals(content)).toBe(true);

      // The loss of an ended command's output depends on timing, so this looks at what prevents it.
      const calls = callsOf(account);
      await calls.run(id, ['truncate', '-s', '100000', '/tmp/slow'], context);
      let size = 0;
      for await (const piece of calls.download(id, '/tmp/slow', context)) {
        if (size === 0) {
          const processes = `${(await calls.run(id, ['sh', '-c', 'sleep 0.5; ps -o args'], context)).stdout}`;
          expect(processes).toContain('/tmp/slow');
        }
        size += piece.length;
      }
      expect(size).toBe(100_000);
    },
  );

  test('a failed exec is sorted by what the server said, and neither silence nor endless output holds a call', async (t) => {
    const account = await openAccount(cluster, t);
    const host = account.host();
    const id = await started(host);
    const report = (given = context) => host.report(id, { waitMs: 0 }, given);
    const answers = [
      [
        { status: 429, headers: { 'retry-after': '7' } },
        { kind: 'try-later', retryAfterMs: 7000 },
      ],
      [{ status: 502 }, { kind: 'unknown' }],
      [{ status: 404 }, { kind: 'unknown' }],
      [{ status: 200 }, { kind: 'unknown' }],
      ['drop', { kind: 'unknown' }],
    ] as const;
    for (const [answer, error] of answers) {
      account.gateway.fault = (request) => isExec(request) && answer;
      await expect(report()).rejects.toMatchObject(error);
    }
    const waiting = new AbortController();
    account.gateway.fault = () => new Promise(() => waiting.abort());
    await expect(report({ ...context, signal: waiting.signal })).rejects.toThrow(/abort/);

    account.gateway.fault = undefined;
    await expect(callsOf(account).run(id, ['yes'], context)).rejects.toThrow('more than 1 MiB');

    const role = `/apis/rbac.authorization.k8s.io/v1/namespaces/${account.namespace}/roles/closeout`;
    await cluster.admin('PATCH', role, { rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }] });
    const denied = { kind: 'refused', message: expect.stringContaining('resource "pods/exec"') };
    await eventually(() => expect(report()).rejects.toMatchObject(denied));
  });
}

export function proxyTests(cluster): void {
  test("exec takes a plugin's credentials, checks the certificate, and goes through either kind of proxy", async (t) => {
    const account = await openAccount(cluster, t);
    const id = await started(account.host());
    const port = Number(new URL(cluster.server).port);
    const [proxy, own] = [await startForwardProxy(port), await startForwardProxy(port)];
    useProxyVariables({ HTTPS_PROXY: proxy.url });
    const credential = cluster.write('credential.json', JSON.stringify({ status: { token: cluster.tokens.closeout } }));
    const plugin = { exec: { command: 'cat', args: [credential] } };
    const named = {
      server: 'https://cluster.test',
      'tls-server-name': 'kubernetes',
      'certificate-authority': cluster.caFile,
    };
    const report = (more = {}) =>
      account
        .host({ kubeconfig: cluster.kubeconfig({ user: plugin, cluster: { ...named, ...more } }) })
        .report(id, { waitMs: 0 }, context);

    expect([await report(), proxy.asked]).toEqual([{ state: 'not-started' }, ['CONNECT cluster.test:443']]);
    const untrusted = { kind: 'refused', message: expect.stringContaining('not trusted') };
    await expect(report({ 'tls-server-name': 'other.test' })).rejects.toMatchObject(untrusted);
    proxy.fault = 403;
    await expect(report()).rejects.toMatchObject({ kind: 'refused' });
    expect([await report({ 'proxy-url': own.url }), own.asked.length]).toEqual([{ state: 'not-started' }, 1]);
  });
}
