import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { type AddressInfo, connect, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';

/** workerd takes `cloudflare/debian-trixie` from Docker Hub. The tests' own image is used in its place. */
const DEFAULT_IMAGE = 'localhost/default:latest';

/**
 * Stands between workerd and the test engine. workerd gives each container a network through a sidecar, whose image
 * the tests do not have. So the sidecar is played here, and the real containers get no network at all.
 */
export async function startEngineProxy(enginePath: string, path: string) {
  /** `METHOD /path` of each call about a real container, and the body of each create. */
  const calls: string[] = [];
  const creates: { Image: string }[] = [];
  /** What workerd has told the sidecars. */
  const egress: unknown[] = [];
  const sockets = new Set<Socket>();

  const sidecar = createServer(async (incoming, outgoing) => {
    const body = await buffer(incoming);
    if (incoming.url === '/egress') egress.push(JSON.parse(`${body}`));
    outgoing.end();
  });
  await once(sidecar.listen(0, '127.0.0.1'), 'listening');
  const Ports = { '39001/tcp': [{ HostPort: `${(sidecar.address() as AddressInfo).port}` }] };

  function played(method: string, url: string): [number, unknown?] | undefined {
    if (url === '/networks/bridge')
      return [200, { IPAM: { Config: [{ Gateway: '127.0.0.1', Subnet: '127.0.0.0/8' }] } }];
    if (url.startsWith('/images/create')) return [403, { message: 'The tests pull no image.' }];
    if (!/-proxy([/?]|$)/.test(url)) return undefined;
    if (method === 'GET') return [200, { State: { Status: 'running' }, NetworkSettings: { Ports } }];
    if (url.startsWith('/containers/create')) return [201, { Id: 'sidecar' }];
    return url.includes('/wait') ? [200, { StatusCode: 0 }] : [204];
  }

  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, async (incoming, outgoing) => {
    const { method = '' } = incoming;
    const url = (incoming.url ?? '').replace(/^\/images\/docker\.io[^/]+/, `/images/${DEFAULT_IMAGE}`);
    let body = await buffer(incoming).catch(() => Buffer.alloc(0));
    const [status, answer] = played(method, url) ?? [];
    if (status) return outgoing.writeHead(status).end(JSON.stringify(answer));
    calls.push(`${method} ${url}`);
    if (url.startsWith('/containers/create')) {
      const config = JSON.parse(`${body}`);
      creates.push(config);
      const Image = config.Image.startsWith('docker.io/') ? DEFAULT_IMAGE : config.Image;
      body = Buffer.from(
        JSON.stringify({ ...config, Image, HostConfig: { ...config.HostConfig, NetworkMode: 'none' } }),
      );
    }
    const headers = { 'content-type': 'application/json', connection: 'keep-alive' };
    const upstream = request({ socketPath: enginePath, method, path: url, headers, agent: false });
    outgoing.on('close', () => upstream.destroy());
    upstream.on('error', () => outgoing.destroy()).end(body);
    upstream.on('response', (response) => {
      outgoing.writeHead(response.statusCode ?? 500, response.headers).flushHeaders();
      pipeline(response, outgoing, () => {});
    });
  });
  // A command's input ends when one half of its connection closes, and its output must go on.
  server.on('upgrade', ({ method, url, headers }, socket, first) => {
    const upstream = connect({ path: enginePath, allowHalfOpen: true });
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(`${method} ${url} HTTP/1.1\r\n${lines.join('')}\r\n`);
    upstream.write(first);
    for (const [from, to] of [
      [socket, upstream],
      [upstream, socket],
    ]) {
      from.on('error', () => to.destroy()).pipe(to);
    }
  });
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(path), 'listening');

  return {
    calls,
    creates,
    egress,
    close() {
      server.close();
      sidecar.close().closeAllConnections();
      for (const socket of sockets) socket.destroy();
    },
  };
}
