import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { connect, type Server } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { onTestFinished, vi } from 'vitest';

export const password = 'p@ss/w0rd';

/** Listens on loopback for one test, and gives the port. */
export async function listen(server: Server): Promise<number> {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

function join(socket, port: number) {
  const onward = connect(port, '127.0.0.1').on('error', () => socket.destroy());
  socket
    .on('close', () => onward.destroy())
    .pipe(onward)
    .pipe(socket);
}

/** Puts TLS in front of a port on loopback. */
export function behindTls(port: number, identity: { key: string; cert: string }): Promise<number> {
  return listen(
    createTlsServer(identity, (socket) =>
      join(
        socket.on('error', () => {}),
        port,
      ),
    ),
  );
}

/** Sets these proxy variables for one test, and no others. */
export function useProxyVariables(variables: Record<string, string>) {
  for (const name of ['https_proxy', 'http_proxy', 'no_proxy'].flatMap((name) => [name, name.toUpperCase()])) {
    vi.stubEnv(name, variables[name]);
  }
  onTestFinished(() => void vi.unstubAllEnvs());
}

/**
 * A proxy that wants a password, and leads every name to one port on loopback. `fault` is a status to answer with, or
 * `drop` or `stall`, in place of making a tunnel.
 */
export async function startForwardProxy(port: number) {
  const proxy = { asked: [], fault: undefined };
  const refusalOf = ({ method, url, headers }) => {
    proxy.asked.push(`${method} ${url}`);
    return headers['proxy-authorization'] === `Basic ${btoa(`me:${password}`)}` ? proxy.fault : 407;
  };
  const server = createServer((incoming, outgoing) => {
    const refusal = refusalOf(incoming);
    if (refusal) return outgoing.writeHead(refusal).end();
    const { method, headers, url } = incoming;
    const onward = request({ host: '127.0.0.1', port, method, headers, path: url.replace(/^http:\/\/[^/]+/, '') });
    onward.on('response', (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)));
    incoming.pipe(onward.on('error', () => outgoing.destroy()));
  });
  server.on('connect', (incoming, socket) => {
    const refusal = refusalOf(incoming);
    if (refusal === 'drop') socket.destroy();
    else if (typeof refusal === 'number') socket.end(`HTTP/1.1 ${refusal} No\r\n\r\n`);
    else if (!refusal) socket.write('HTTP/1.1 200 OK\r\n\r\n', () => join(socket, port));
  });
  const own = await listen(server);
  return Object.assign(proxy, { server, port: own, url: `http://me:${encodeURIComponent(password)}@127.0.0.1:${own}` });
}
