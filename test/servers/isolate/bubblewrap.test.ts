import { once } from 'node:events';
import { chmodSync, copyFileSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { localKey } from '../../../backends/local/index.js';
import { processTable, readProc } from '../../../backends/supervisor/processes.js';
import { folderWith, intentOf, sandbox } from '../../local/sandbox.js';

const isolated = () => sandbox({}, { isolate: true });
const sh = (script: string) => ({ argv: ['sh', '-c', script] });
const processesWith = (mark: string) => processTable().filter(({ pid }) => readProc(pid, 'cmdline')?.includes(mark));

test('an isolated task writes to its own folders, and the system is read-only', async () => {
  const box = await isolated();
  const script = `echo made >out; touch $HOME/a $TMPDIR/b; echo err >/dev/stderr
    for dir in / /usr /etc /closeout/secrets; do [ -w $dir ] && echo $dir; done; grep CapEff /proc/self/status`;
  expect(await box.run(script)).toMatchObject({
    stdout: 'CapEff:\t0000000000000000\n',
    stderr: 'err\n',
    containment: 'complete',
  });
  expect(readFileSync(join(box.workspace, 'out'), 'utf8')).toBe('made\n');
  expect([join(box.id, 'home/a'), join(box.id, 'tmp/b')].filter(existsSync)).toHaveLength(2);
});

test("it sees neither the user's home, nor closeout's state, nor other processes", async () => {
  const home = folderWith({ '.ssh/id': 'private' });
  vi.stubEnv('HOME', home);
  onTestFinished(() => void vi.unstubAllEnvs());
  const box = await isolated();
  const paths = [homedir(), box.root, `${box.id}.control`, '/run', '/var'];
  const script = `for path in ${paths.join(' ')}; do [ -e $path ] && echo $path; done; echo /proc/[0-9]*`;
  expect((await box.run(script)).stdout).toBe('/proc/1 /proc/2\n');
});

test('it cannot kill, pause or speak for its runner', async () => {
  const script = `grep -q closeout-runner /proc/$PPID/comm || exit 99
    kill -9 $PPID; kill -STOP $PPID; echo end ok 1 1 >/proc/$PPID/fd/3; head -c1 /proc/$PPID/environ || exit 7`;
  expect(await (await isolated()).run(script)).toMatchObject({ exitCode: 7, timedOut: false });
});

test('signals are reported as they are', async () => {
  expect(await (await isolated()).run('kill -35 $$')).toMatchObject({ exitCode: null, signal: 'SIG35' });
});

test('the deadline gives SIGTERM first, and leaves no process', async () => {
  const mark = `600.${process.pid}`;
  const script = `trap "echo bye; exit 0" TERM; (env -i setsid sleep ${mark} &); sleep 600 & wait`;
  expect(await (await isolated()).run(script, { deadlineMs: 1500 })).toMatchObject({ timedOut: true, stdout: 'bye\n' });
  expect(processesWith(mark)).toEqual([]);
});

test("network 'none' hides a server on this machine's loopback, which 'host' can reach", async () => {
  const server = createServer((socket) => socket.end()).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  const probe = `net.connect(${port}, '127.0.0.1', () => console.log('open')).on('error', (e) => console.log(e.code))`;
  const attempt = async (network: string) =>
    (await (await sandbox({}, { isolate: true, network })).run(['node', '-e', probe])).stdout;
  expect([await attempt('host'), await attempt('none')]).toEqual(['open\n', 'ECONNREFUSED\n']);
});

test('Node tools under the home folder work, and show nothing that lies beside them', async () => {
  const cli = '.nvm/v20/lib/node_modules/npm/bin/npm-cli.js';
  const home = folderWith({
    [cli]: '#!/usr/bin/env node\nconsole.log(process.execPath, require("../package.json").name)',
    '.nvm/v20/lib/node_modules/npm/package.json': '{"name":"npm"}',
    '.nvm/v20/bin/private-script': '',
    '.npmrc': 'token',
    'sdk/tool': 'shared',
  });
  const bin = join(home, '.nvm/v20/bin');
  copyFileSync(process.execPath, join(bin, 'node'));
  chmodSync(join(home, cli), 0o755);
  symlinkSync('../lib/node_modules/npm/bin/npm-cli.js', join(bin, 'npm'));
  vi.stubEnv('HOME', home);
  vi.stubEnv('PATH', `${bin}:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  const box = await sandbox({ isolate: true, readOnly: [join(home, 'sdk')] });
  const { stdout } = await box.run(`npm; ls -A ${home}; ls ${bin}; cat ${home}/sdk/tool`);
  expect(stdout).toBe(`${bin}/node npm\n.nvm\nsdk\nnode\nnpm\nshared`);
});

test('the real npm runs a script', async () => {
  const box = await isolated();
  const dir = folderWith({ 'package.json': '{"scripts":{"test":"node -p 6*7"}}' });
  await box.host.stage(box.id, { dir, include: [], exclude: [], gitOnly: false }, box.context);
  const result = await box.run(['npm', 'test', '--silent', '--no-update-notifier', '--offline']);
  expect(result).toMatchObject({ exitCode: 0, stdout: '42\n' });
});

test('the temporary key is usable inside, and its copy goes when the task ends', async () => {
  const box = await isolated();
  const key = localKey({ root: box.root });
  const { id } = await key.create(intentOf(), box.context);
  const secrets = await key.secrets?.(id, box.context);
  const { stdout } = await box.run('cat $CLOSEOUT_KEY_FILE $CLOSEOUT_KEY_FILE.pub', { secrets });
  expect(stdout).toBe(`***${readFileSync(`${id}.pub`, 'utf8')}`);
  expect(existsSync(join(box.id, 'secrets/CLOSEOUT_KEY_FILE'))).toBe(false);
});

test("an interactive task's commands share one sandbox", async () => {
  const session = await (await isolated()).interact();
  await session.writeFile('note', Buffer.from('hello'));
  const { stdout: pid } = await session.exec(sh('sleep 600 & echo $!'));
  expect(await session.exec(sh(`cat note; kill -0 ${pid}`))).toMatchObject({ exitCode: 0, stdout: 'hello' });
  expect(await session.finish(0)).toMatchObject({ result: { exitCode: 0 } });
});
