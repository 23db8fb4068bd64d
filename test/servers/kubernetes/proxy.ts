import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { request } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/**
 * Stands between the adapter and the real API server for one test. While `fault` is set, it decides each request:
 * `{ status, headers, body }` to answer in the server's place, 'lose-answer', 'cut-body', or nothing to pass it on.
 */
export async function startProxy(cluster) {
  const proxy = { fault: undefined, seen: [] };
  const server = createServer(async (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const body = await buffer(incoming);
    const seen = { method, url, body: body.toString() };
    proxy.seen.push(seen);
    const fault = await proxy.fault?.(seen);
    if (fault?.status) return outgoing.writeHead(fault.status, fault.headers).end(fault.body);
    const upstream = request(cluster.server + url, { method, headers, ca: readFileSync(cluster.caFile) });
    const [response] = await once(upstream.end(body), 'response');
    const answer = await buffer(response);
    seen.answer = answer.toString();
    if (fault === 'lose-answer') return outgoing.destroy();
    outgoing.writeHead(response.statusCode, response.headers);
    if (fault === 'cut-body') return outgoing.write(answer.subarray(0, 20), () => outgoing.destroy());
    outgoing.end(answer);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return Object.assign(proxy, {
    kubeconfig: cluster.kubeconfig({ cluster: { server: url, 'insecure-skip-tls-verify': true } }),
    disruption: (fault) => ({
      start: () => Object.assign(proxy, { fault }),
      end: () => Object.assign(proxy, { fault: undefined }),
    }),
  });
}
