import { once } from 'node:events';
import { createServer, type RequestListener, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { s3Blobs } from '../../../stores/s3/index.js';
import { startForwardProxy, useProxyVariables } from '../../net/forward-proxy.js';
import { blobsContract } from '../../stores/blobs-contract.js';
import { script } from '../../stores/child.js';
import { chunks } from '../../stores/samples.js';
import { startSeaweed } from './seaweed.js';

let server: Awaited<ReturnType<typeof startSeaweed>>;
let prefixes = 0;
beforeAll(async () => {
  server = await startSeaweed();
});
afterAll(() => server.stop());

const open = (changes = {}) => s3Blobs({ ...server.options, prefix: `/é & co+${++prefixes}/runs/`, ...changes });
const unavailable = (words: string) => ({ code: 'store-unavailable', message: expect.stringContaining(words) });

const forward: RequestListener = (incoming, outgoing) => {
  const { method, headers, url: path } = incoming;
  const onward = request(server.options.endpoint, { method, headers, path }, (answer) => {
    answer.pipe(outgoing.writeHead(answer.statusCode ?? 500, answer.headers));
  });
  incoming.pipe(onward.on('error', () => outgoing.destroy()));
};

async function proxy(listener: RequestListener) {
  const front = createServer(listener).listen(0, '127.0.0.1');
  onTestFinished(() => front.close().closeAllConnections());
  await once(front, 'listening');
  return `http://127.0.0.1:${(front.address() as AddressInfo).port}`;
}

blobsContract(open);

test('a wrong key or a missing bucket is an error, never "not found", and shows no secret', async () => {
  const credentials = async () => ({ ...server.options.credentials, secretAccessKey: 'wrong-secret' });
  const error = await open({ credentials })
    .getOutput('a')
    .catch((error) => error);
  expect(error).toMatchObject(unavailable('SignatureDoesNotMatch'));
  expect(inspect(error)).not.toContain('wrong-secret');
  await expect(open({ bucket: 'missing' }).getOutput('a')).rejects.toMatchObject(unavailable('NoSuchBucket'));
});

test.each([{ endpoint: 'http://key:secret@127.0.0.1' }, { bucket: 'a/b' }, { prefix: '../b' }, { credentials: {} }])(
  'the option %j is refused at once',
  (changes) => expect(() => open(changes)).toThrow(expect.objectContaining({ code: 'bad-request' })),
);

test('a busy server and a dropped connection are tried again', async () => {
  let puts = 0;
  const endpoint = await proxy((incoming, outgoing) => {
    if (incoming.method !== 'PUT' || ++puts > 2) forward(incoming, outgoing);
    else if (puts === 1) outgoing.writeHead(503).end();
    else outgoing.destroy();
  });
  const blobs = open({ endpoint });
  expect(await text(blobs.get('a', (await blobs.put('a', chunks('whole'))).sha256))).toBe('whole');
  expect(puts).toBe(3);
});

async function expectToWork(blobs) {
  expect(await text(blobs.get('a', (await blobs.put('a', chunks('whole'))).sha256))).toBe('whole');
  await blobs.check();
  expect(await blobs.remove('a')).toBe(5);
}

const regionOf = ({ headers }) => headers.authorization.split('/')[2];

test('a server that has no If-None-Match works', async () => {
  const endpoint = await proxy((incoming, outgoing) =>
    incoming.headers['if-none-match'] ? outgoing.writeHead(501).end() : forward(incoming, outgoing),
  );
  await expectToWork(open({ endpoint }));
});

test.each([
  ['a 301 with a header', 301, { 'x-amz-bucket-region': 'eu-west-1' }, '', 1],
  ['a 400 with a body', 400, {}, '<Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region>', 2],
])('the region that %s names is used from then on', async (_, status, headers, body, refusals) => {
  let refused = 0;
  const endpoint = await proxy((incoming, outgoing) => {
    if (regionOf(incoming) === 'eu-west-1') return forward(incoming, outgoing);
    refused++;
    outgoing.writeHead(status, headers).end(body);
  });
  await expectToWork(open({ endpoint }));
  expect(refused).toBe(refusals);
});

test("through HTTP_PROXY, a 301 leads to the region's own host", async () => {
  const front = await proxy((incoming, outgoing) => {
    const isRight = incoming.headers.host === 's3.eu-west-1.cloud.test' && regionOf(incoming) === 'eu-west-1';
    if (isRight) forward(incoming, outgoing);
    else outgoing.writeHead(301, { 'x-amz-bucket-region': 'eu-west-1' }).end();
  });
  useProxyVariables({ HTTP_PROXY: (await startForwardProxy(Number(new URL(front).port))).url });
  await expectToWork(open({ endpoint: 'http://s3.us-east-1.cloud.test' }));
});

test('a Location is followed to another server, and a loop of redirects ends', async () => {
  const movingTo = (origin) =>
    proxy(({ url }, outgoing) => outgoing.writeHead(307, { location: origin() + url }).end());
  await expectToWork(open({ endpoint: await movingTo(() => server.options.endpoint) }));
  const [first, second] = [await movingTo(() => second), await movingTo(() => first)];
  await expect(open({ endpoint: first }).check()).rejects.toMatchObject(unavailable('307'));
});

test('a redirect to a server that has since failed is forgotten', async () => {
  let isMoved = true;
  const other = await proxy((incoming, outgoing) => (isMoved ? forward(incoming, outgoing) : outgoing.destroy()));
  const endpoint = await proxy((incoming, outgoing) =>
    isMoved ? outgoing.writeHead(307, { location: other + incoming.url }).end() : forward(incoming, outgoing),
  );
  const blobs = open({ endpoint });
  expect(await blobs.getOutput('moved')).toBeNull();
  isMoved = false;
  expect(await blobs.getOutput('moved')).toBeNull();
});

test('a check that passes is shared and leaves nothing, and one that fails is made again', async () => {
  const [seen, refused] = [[], new Set(['PUT'])];
  const endpoint = await proxy((incoming, outgoing) => {
    seen.push(incoming.method);
    if (refused.has(incoming.method)) outgoing.writeHead(403).end('<Code>AccessDenied</Code>');
    else forward(incoming, outgoing);
  });
  const blobs = open({ endpoint });
  await expect(blobs.check()).rejects.toMatchObject(unavailable('PUT was answered with 403 AccessDenied'));
  refused.clear();
  await Promise.all([blobs.check(), blobs.check()]);
  await blobs.check();
  expect(seen).toEqual(['PUT', 'PUT', 'GET', 'DELETE']);
  refused.add('DELETE');
  await open({ endpoint }).check();
  refused.add('GET');
  await expect(open({ endpoint }).check()).rejects.toMatchObject(unavailable('GET was answered with 403'));
});

test('a download that stalls is an error, never a short file', async () => {
  const endpoint = await proxy((_, outgoing) => outgoing.writeHead(200, { 'content-length': 9 }).write('half'));
  const download = text(open({ endpoint, timeoutMs: 100 }).get('a', '0'.repeat(64)));
  await expect(download).rejects.toMatchObject(unavailable('Cannot use the bucket'));
});

test('a large artifact goes up and comes down in less memory than its size', async () => {
  const size = 256 * 2 ** 20;
  const { next } = script(`
    import { s3Blobs } from './stores/s3/index.js';
    const blobs = s3Blobs(${JSON.stringify(server.options)});
    const before = process.memoryUsage.rss();
    const { sha256 } = await blobs.put('large', Array(256).fill(Buffer.alloc(2 ** 20)));
    let bytes = 0;
    for await (const chunk of blobs.get('large', sha256)) bytes += chunk.length;
    console.log(JSON.stringify({ bytes, grown: process.resourceUsage().maxRSS * 1024 - before }));`)([]);
  const { bytes, grown } = await next();
  expect(bytes).toBe(size);
  expect(grown).toBeLessThan(size * 0.75);
});
