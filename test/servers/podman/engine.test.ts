import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { dockerHost } from '../../../backends/docker/index.js';
import { user } from '../../cli/home.js';
import { folderWith } from '../../local/sandbox.js';
import { startEngine } from './engine.js';
import { contextOf, openSandbox, resultOf, taskOf } from './sandbox.js';

const engine = await startEngine();
afterAll(engine.stop);
const host = dockerHost({ dockerHost: engine.dockerHost, image: engine.image });
const inContainer = ['--backend', 'docker', '--image', engine.image];

describe.concurrent('what engines do in different ways', () => {
  test('long lines keep their bytes, wherever the log cuts them', async () => {
    const lines = [`a${'é'.repeat(9000)}`, ...[16383, 16384, 16385, 32768].map((size) => 'x'.repeat(size))];
    const text = `${lines.join('\n')}\n\nshort\n${lines[0]}`;
    const box = await openSandbox(host);
    // This name makes the supervisor's own start note a long line too.
    const phases = [{ name: 'p'.repeat(20_000), argv: ['sh', '-c', 'printf %s "$0"; echo "$0" >&2', text] }];
    await box.run(taskOf([], { phases }));
    const { stdout, stderr } = await box.output();
    expect([stdout === text, stderr === `${text}\n`]).toEqual([true, true]);
  });

  test('an input link that leads out of the workspace stays a link', async () => {
    const dir = folderWith({ 'sub/file': '' });
    const links = { 'sub/out': '../../outside', far: '../../../../../outside', absolute: '/etc/passwd' };
    for (const [path, target] of Object.entries(links)) symlinkSync(target, join(dir, path));
    const box = await openSandbox(host, { user: 'app' });
    await host.stage(box.id, { dir, include: [], exclude: [], gitOnly: false }, contextOf());
    await box.run(
      taskOf([`for link in ${Object.keys(links).join(' ')}; do readlink $link; done; stat -c '%a %u' .. .`]),
    );
    expect((await box.output()).stdout).toBe(`${Object.values(links).join('\n')}\n1777 0\n755 1000\n`);
  });

  test('a network that does not exist is named, and the image is not blamed', async (t) => {
    const me = user(t, { DOCKER_HOST: engine.dockerHost });
    const { code, stdout } = await me.closeout('run', ...inContainer, '--network', 'absent', 'true');
    expect([code, stdout]).toEqual([125, expect.stringContaining('no network "absent"')]);
    expect(stdout).not.toContain('The image needs');
  });

  test('new privileges are denied unless a param allows them, which the log shows', async (t) => {
    const me = user(t, { DOCKER_HOST: engine.dockerHost });
    const run = async (...flags: string[]) =>
      (await me.closeout('run', '--quiet', ...inContainer, ...flags, 'grep', 'NoNewPrivs', '/proc/self/status')).stdout;
    expect(await run()).toBe('NoNewPrivs:\t1\n');
    expect(await run('--id', 'a', '--param', 'host.allowNewPrivileges=true')).toBe('NoNewPrivs:\t0\n');
    expect((await me.json('events', 'a')).value[0].data.request.params.host.allowNewPrivileges).toBe(true);
  });

  test('a shell that may not be executed, as under Snap, leads to that param', async () => {
    const files = { '/bin/sh': '#!/bin/ash\necho "exec /bin/sh: operation not permitted" >&2\n' };
    const box = await openSandbox(host, { image: await engine.importImage('snap', { shell: '/bin/false', files }) });
    await expect(host.handshake(box.id, {}, contextOf())).rejects.toThrow('host.allowNewPrivileges=true');
  });

  test.for([255, 137])("a task's own exit %i is not taken for the engine's", async (exitCode) => {
    const box = await openSandbox(host, { user: 'app' });
    expect(await box.run(taskOf([`exit ${exitCode}`]))).toMatchObject({ exitCode });
  });

  test('a task that is stopped was killed, and one that is killed from outside is lost', async () => {
    const boxes = [await openSandbox(host), await openSandbox(host)];
    const [stopped, lost] = boxes.map(({ id }) => host.execute(id, taskOf(['sleep 600']), contextOf()));
    for (const box of boxes) await vi.waitUntil(async () => (await box.report()).state === 'running', 60_000);
    await host.stop(boxes[0].id, { unstartedOnly: false }, contextOf());
    await engine.api('POST', `/containers/${boxes[1].id}/kill`);
    expect(resultOf(await stopped)).toMatchObject({ signal: 'SIGKILL' });
    expect(await lost).toMatchObject({ state: 'invalid', detail: expect.stringContaining('killed from outside') });
  });

  test("a container of release 0.1.0, with its kind of log and no exit mark, keeps its task's status and output", async () => {
    const { Config } = await engine.api('GET', `/containers/${(await openSandbox(host)).id}/json`);
    const Entrypoint = Config.Entrypoint.map((word) => word.replace(/^.*(\/exit-\$1|co_note end).*\n/gm, ''));
    const HostConfig = { LogConfig: { Type: 'json-file' } };
    const { Id } = await engine.api('POST', '/containers/create', { ...Config, Entrypoint, Labels: {}, HostConfig });
    const task = taskOf(['printf "%20000s\\n%20000s" a b; exit 255']);
    expect(resultOf(await host.execute(Id, task, contextOf()))).toMatchObject({ exitCode: 255 });
    const { chunks } = await host.output(Id, { cursor: null, waitMs: 0 }, contextOf());
    expect(Buffer.concat(chunks.map(({ bytes }) => bytes)).toString()).toBe(
      `${'a'.padStart(20_000)}\n${'b'.padStart(20_000)}`,
    );
  });
});
