import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { copyFile, mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { type IncomingMessage, request } from 'node:http';
import type { Server } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { dockerService } from '../docker/daemon.js';
import { podmanService } from './service.js';

const run = promisify(execFile);

/** The project `docker` runs some of this folder's tests against Docker Engine. */
export const isDocker = process.env.TEST_ENGINE === 'docker';

/** What differs between the engines. */
export interface Service {
  start(): Promise<void>;
  end(signal: NodeJS.Signals): Promise<void>;
  importImage(archive: string, name: string, flags: string[]): Promise<void>;
  /** A port on the loopback that the engine sees. */
  listen(): Promise<Server>;
  /** Removes what the engine leaves outside its folder. */
  tidy(): Promise<void>;
}

/** Only for Docker Engine. */
export interface ServiceOptions {
  /** More of its daemon.json. */
  daemon?: Record<string, unknown>;
  withoutMemoryCgroup?: boolean;
}

export interface ImageOptions {
  /** Dockerfile instructions, such as `USER app`. */
  changes?: string[];
  /** Text files by absolute path. They are executable. */
  files?: Record<string, string>;
  /** A shell of this machine, such as `/bin/dash`, to be the image's `/bin/sh` in place of busybox. */
  shell?: string;
  /** Tools of busybox to leave out. */
  without?: string[];
}

export type TestEngine = Awaited<ReturnType<typeof startEngine>>;

/** Starts an engine of the caller's own, with one busybox image. */
export async function startEngine(options: ServiceOptions = {}) {
  const dir = await mkdtemp(join(tmpdir(), 'engine-'));
  const socketPath = join(dir, 'api.sock');
  const service = await (isDocker ? dockerService : podmanService)(dir, socketPath, options);
  await service.start();

  async function restart(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    await service.end(signal);
    await service.start();
  }

  /** One call of the Docker API, past closeout. It rejects on an error status. */
  async function api(method: string, path: string, body?: unknown) {
    const headers = { 'content-type': 'application/json' };
    const call = request({ socketPath, method, path: `/v1.41${path}`, headers, agent: false });
    call.end(body === undefined ? undefined : JSON.stringify(body));
    const [response] = (await once(call, 'response')) as [IncomingMessage];
    const answer = await text(response);
    if ((response.statusCode ?? 500) >= 400) throw new Error(`${method} ${path}: ${answer}`);
    return answer && response.headers['content-type']?.includes('json') ? JSON.parse(answer) : answer;
  }

  async function importImage(name: string, options: ImageOptions = {}): Promise<string> {
    const flagged = (options.changes ?? []).flatMap((change) => ['--change', change]);
    await service.importImage(await rootArchive(dir, options), `localhost/${name}`, flagged);
    return `localhost/${name}:latest`;
  }

  const containers = (): Promise<{ Id: string; Names: string[]; State: string }[]> =>
    api('GET', '/containers/json?all=true');
  const volumes = async (): Promise<{ Name: string }[]> => (await api('GET', '/volumes')).Volumes;

  /** Removes every container and volume. */
  async function clear(): Promise<void> {
    for (const { Id } of await containers()) {
      await api('POST', `/containers/${Id}/kill`).catch(() => {});
      await api('DELETE', `/containers/${Id}?force=true&v=true`);
    }
    for (const { Name } of await volumes()) await api('DELETE', `/volumes/${Name}`);
  }

  async function stop(): Promise<void> {
    try {
      await clear();
    } finally {
      await service.end('SIGKILL');
      await service.tidy();
      await rm(dir, { recursive: true, force: true, maxRetries: 5 });
    }
  }

  const image = await importImage('busybox');
  return {
    dockerHost: `unix://${socketPath}`,
    socketPath,
    dir,
    image,
    api,
    importImage,
    containers,
    volumes,
    clear,
    restart,
    listen: service.listen,
    stop,
  };
}

/** Makes a tar of a small root file system, and gives its path. It has the users `root` and `app` (1000). */
export async function rootArchive(
  parent: string,
  { files = {}, shell, without = [] }: ImageOptions = {},
): Promise<string> {
  const root = await mkdtemp(join(parent, 'image-'));
  const place = async (path: string) => {
    await mkdir(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  };
  await copyFile('/bin/busybox', await place('/bin/busybox'));
  for (const applet of (await run('/bin/busybox', ['--list'])).stdout.trim().split('\n')) {
    if (!['busybox', shell && 'sh', ...without].includes(applet)) await symlink('busybox', join(root, 'bin', applet));
  }
  if (shell) {
    await copyFile(shell, join(root, 'bin/sh'));
    for (const library of (await run('ldd', [shell])).stdout.match(/\/\S+/g) ?? []) {
      await copyFile(library, await place(library));
    }
  }
  const users = {
    '/etc/passwd': 'root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/nonexistent:/bin/sh\n',
    '/etc/group': 'root:x:0:\napp:x:1000:\n',
    '/root/.profile': '',
  };
  for (const [path, content] of Object.entries({ ...users, ...files })) {
    await writeFile(await place(path), content, { mode: 0o755 });
  }
  await mkdir(join(root, 'tmp'));
  await run('chmod', ['1777', join(root, 'tmp')]);
  await run('chmod', ['755', root]);
  await run('tar', ['--owner=0', '--group=0', '-cf', `${root}.tar`, '-C', root, '.']);
  return `${root}.tar`;
}
