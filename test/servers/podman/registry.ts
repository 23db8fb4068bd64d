import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';
import type { TestEngine } from './engine.js';

export const LOGIN = { username: 'puller', password: 'pull?>secret~' };

const digestOf = (bytes: Buffer) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

/** A stand-in for a private image registry, on the engine's loopback. */
export async function startRegistry(engine: TestEngine) {
  const bodies = new Map<string, { type: string; bytes: Buffer }>();
  const registry = {
    address: '',
    /** Each download of a blob waits for this. */
    gate: Promise.resolve() as Promise<unknown>,
    /** The digest of the manifest of each image that has been published. */
    digests: {} as Record<string, string>,
    /** Serves a root file system as `name:latest`. */
    publish(name: string, root: Buffer): string {
      const serve = (path: (digest: string) => string, mediaType: string, bytes: Buffer) => {
        bodies.set(`/v2/${name}/${path(digestOf(bytes))}`, { type: mediaType, bytes });
        return { mediaType, size: bytes.length, digest: digestOf(bytes) };
      };
      const blob = (digest: string) => `blobs/${digest}`;
      const json = (value: unknown) => Buffer.from(JSON.stringify(value));
      const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
      const rootfs = { type: 'layers', diff_ids: [digestOf(root)] };
      const settings = { architecture, os: 'linux', config: { Labels: { name } }, rootfs };
      const config = serve(blob, 'application/vnd.oci.image.config.v1+json', json(settings));
      const layers = [serve(blob, 'application/vnd.oci.image.layer.v1.tar+gzip', gzipSync(root))];
      const mediaType = 'application/vnd.oci.image.manifest.v1+json';
      const manifest = json({ schemaVersion: 2, mediaType, config, layers });
      serve((digest) => `manifests/${digest}`, mediaType, manifest);
      registry.digests[name] = serve(() => 'manifests/latest', mediaType, manifest).digest;
      return `${registry.address}/${name}`;
    },
    stop: () => server.close().closeAllConnections(),
  };

  const server = createServer(async ({ url = '', headers }, response) => {
    const fail = (status: number, code: string, message: string) =>
      response
        .writeHead(status, { 'content-type': 'application/json', 'www-authenticate': 'Basic realm="test"' })
        .end(JSON.stringify({ errors: [{ code, message }] }));
    if (headers.authorization !== `Basic ${btoa(`${LOGIN.username}:${LOGIN.password}`)}`) {
      return fail(401, 'UNAUTHORIZED', 'authentication required');
    }
    if (url === '/v2/') return response.end();
    const body = bodies.get(url);
    if (!body) return fail(404, 'MANIFEST_UNKNOWN', 'manifest unknown');
    if (url.includes('/blobs/')) await registry.gate;
    return response.writeHead(200, { 'content-type': body.type, 'content-length': body.bytes.length }).end(body.bytes);
  });
  await once(server.listen(await engine.listen()), 'listening');
  registry.address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return registry;
}
