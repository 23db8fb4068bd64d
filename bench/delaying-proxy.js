import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A way to a database on loopback that holds each answer back, and so adds `delayMs` to every round trip. */
export async function delayingProxy(url, delayMs) {
  const { hostname, port } = new URL(url);
  const proxy = createServer({ noDelay: true }, (client) => {
    const database = connect({ host: hostname, port, noDelay: true });
    // Timers of one length fire in the order in which they were set.
    database.on('data', (data) => setTimeout(() => client.write(data), delayMs));
    database.on('error', () => {}).on('close', () => setTimeout(() => client.end(), delayMs));
    client.on('error', () => database.destroy()).pipe(database);
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  return { url: Object.assign(new URL(url), { port: proxy.address().port }).href, close: () => proxy.close() };
}
