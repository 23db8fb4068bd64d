import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, lstatSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import sshpk from 'sshpk';
import { expect, onTestFinished, test, vi } from 'vitest';
import { localBackend, localHost, localKey } from '../../backends/local/index.js';
import { contextOf, folderWith, intentOf, isAlive, LOCAL_ENTRY, sandbox } from './sandbox.js';

const context = contextOf();
const everything = { labels: { owner: 'tests' } };

test('a key is a matching ed25519 pair that only its owner can read, and a task gets its path', async () => {
  const box = await sandbox();
  const key = localKey({ root: box.root });
  const { id } = await key.create(intentOf(), context);
  expect(statSync(id).mode & 0o777).toBe(0o600);
  const signer = sshpk.parsePrivateKey(readFileSync(id), 'openssh').createSign('sha512');
  const verifier = sshpk.parseKey(readFileSync(`${id}.pub`), 'ssh').createVerify('sha512');
  signer.update('message');
  verifier.update('message');
  expect(verifier.verify(signer.sign())).toBe(true);
  const secrets = await key.secrets?.(id, context);
  const { stdout } = await box.run('echo $CLOSEOUT_KEY_FILE; cat $CLOSEOUT_KEY_FILE', { secrets });
  expect(stdout).toBe(`${id}\n***`);
});

test('the key is optional unless every run is to have one', () => {
  const root = folderWith();
  expect(localBackend({ root })).toMatchObject({ name: 'local', optional: ['key'], dependsOn: { host: ['key'] } });
  expect(localBackend({ root, tempKey: true }).optional).toEqual([]);
});

test('a root has one scope, whether or not it exists yet and however it is spelled', async () => {
  const dir = folderWith();
  symlinkSync(dir, join(dir, 'alias'));
  vi.stubEnv('CLOSEOUT_HOME', join(dir, 'alias/state'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const before = localHost();
  await before.create(intentOf(), context);
  expect(localHost({ root: join(dir, 'state/sandboxes') }).scope).toBe(before.scope);
  expect(localHost({ root: dir }).scope).not.toBe(before.scope);
});

test.each([
  [{ image: 'node' }, /no param "image"/],
  [{ network: 'none' }, /only if it is isolated/],
  [{ isolate: 'yes' }, /true or false/],
  [{ isolate: true, network: 'bridge' }, /"host" or "none"/],
  [{ user: 'nobody' }, /uid, gid/],
])('the params %j are refused', async (params, message) => {
  await expect(localHost({ root: folderWith() }).check?.(params)).rejects.toThrow(message);
});

test('isolation is refused without bubblewrap, and a request cannot lift it', async () => {
  const root = folderWith();
  vi.stubEnv('PATH', root);
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(localHost({ root }).check?.({ isolate: true })).rejects.toThrow(/Install the "bubblewrap" package/);
  await expect(localHost({ root, isolate: true }).check?.({ isolate: false })).rejects.toThrow(/bubblewrap/);
});

test.each([
  ['host', localHost],
  ['key', localKey],
])('a %s is labelled at every instant of create and delete, so a kill leaks nothing', async (kind, make) => {
  const root = folderWith();
  const script = `const provider = (await import('${LOCAL_ENTRY}')).${make.name}({ root: process.argv[1] });
    const context = { signal: new AbortController().signal };
    for (let n = 0; n < 5000; n++) {
      const { id } = await provider.create({ ...${JSON.stringify(intentOf())}, name: 'n' + n }, context);
      await provider.delete(id, null, context);
    }`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script, root], { stdio: 'inherit' });
  onTestFinished(() => void child.kill('SIGKILL'));
  const provider = make({ root });
  for (const seen = new Set<string>(); seen.size < 25; await new Promise(setImmediate)) {
    expect(child.exitCode).toBeNull();
    for (const entry of readdirSync(root)) {
      const name = entry.split('.')[0] ?? '';
      const resource = await provider.inspect(join(root, kind === 'key' ? `${name}.key` : name), context);
      const isStillThere = lstatSync(join(root, entry), { throwIfNoEntry: false });
      if (isStillThere && resource?.labels.owner !== 'tests') throw new Error(`${entry} has no labels`);
      seen.add(name);
    }
  }
  child.kill('SIGKILL');
  await once(child, 'exit');
  for (const { id, revision } of (await provider.list(everything, null, context)).resources) {
    await provider.delete(id, revision, context);
  }
  expect(readdirSync(root)).toEqual([]);
});

test('a host whose create was cut short is present, refuses the handshake, and can be deleted', async () => {
  const { host, id, root } = await sandbox();
  for (const folder of [id, `${id}.control`]) rmSync(folder, { recursive: true });
  expect(await host.inspect(id, context)).toMatchObject({ labels: { owner: 'tests' }, running: false });
  await expect(host.handshake(id, {}, context)).rejects.toMatchObject({ kind: 'refused' });
  await host.delete(id, null, context);
  expect(readdirSync(root)).toEqual([]);
});

test('labels and report outlive a task that removes its whole host folder', async () => {
  const box = await sandbox();
  expect(await box.run(['rm', '-rf', box.id])).toMatchObject({ exitCode: 0 });
  expect((await box.host.list(everything, null, context)).resources).toMatchObject([{ id: box.id }]);
  expect(await box.host.listFiles(box.id, '.', 10, context)).toEqual([]);
});

test('a running host says so, and its delete leaves no process and follows no link', async () => {
  const outside = folderWith({ precious: 'kept' });
  const box = await sandbox();
  const running = box.execute(`ln -s ${outside} link; rmdir $HOME; ln -s ${outside} $HOME; echo $$ >pid; sleep 600`);
  running.catch(() => {});
  const pids = await box.pids('pid');
  expect(await box.host.inspect(box.id, context)).toMatchObject({ running: true });
  expect(await box.host.delete(box.id, null, context)).toBe('accepted');
  expect(pids.filter(isAlive)).toEqual([]);
  expect(readdirSync(box.root)).toEqual([]);
  expect(readdirSync(outside)).toEqual(['precious']);
});

test('an ordinary user can delete a host with locked folders, and one deeper than any path', () => {
  const root = folderWith();
  chmodSync(root, 0o777);
  const script = `const fs = await import('node:fs');
    const host = (await import('${LOCAL_ENTRY}')).localHost({ root: process.argv[1] });
    if (process.getuid() === 0) process.setuid(65534);
    const context = { signal: new AbortController().signal };
    const { id } = await host.create(${JSON.stringify(intentOf())}, context);
    process.chdir(id + '/work');
    fs.mkdirSync('a/b/c', { recursive: true });
    fs.chmodSync('a/b', 0o000);
    fs.chmodSync('a', 0o500);
    for (let depth = 0; depth < 30; depth++) { fs.mkdirSync('d'.repeat(200)); process.chdir('d'.repeat(200)); }
    process.chdir('/');
    await host.delete(id, null, context);`;
  execFileSync(process.execPath, ['--input-type=module', '-e', script, root]);
  expect(readdirSync(root)).toEqual([]);
});

test('delete refuses an id outside the root, an unlabelled folder and a stale revision', async () => {
  const dir = folderWith({ 'other/file': '', 'root/mine/file': '' });
  const { host, id, root } = await sandbox({ root: join(dir, 'root') });
  for (const wrong of [join(dir, 'other'), `${root}/../other`, root, `${id}/work`, join(root, 'mine')]) {
    await expect(host.delete(wrong, null, context)).rejects.toMatchObject({ kind: 'refused' });
    expect(existsSync(wrong)).toBe(true);
  }
  await expect(host.delete(id, 'old', context)).rejects.toMatchObject({ kind: 'stale' });
  expect(existsSync(id)).toBe(true);
});
