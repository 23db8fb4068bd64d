import { spawnSync } from 'node:child_process';
import {
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  rmdirSync,
  writeFileSync,
} from 'node:fs';
import { basename } from 'node:path';
import { expect, test, vi } from 'vitest';
import { sshBackend, sshHost } from '../../../backends/ssh/index.js';
import { isAlive, until } from '../../cli/home.js';
import { contextOf, intentOf, taskOf } from '../podman/sandbox.js';
import { startServer } from './server.js';

const context = contextOf();
const mine = { labels: { owner: 'test' } };
const asNobody = 'pass setpriv --reuid 65534 --regid 65534 --clear-groups sh';

test.concurrent('a create that is held up cannot land once its window has passed', async (t) => {
  const server = await startServer(t);
  const host = sshHost(server.options);
  server.hook('case $call in *co_create*) echo "$line" >$dir/held; hang_up ;; esac; pass');
  await expect(host.create(intentOf(), context)).rejects.toMatchObject({ kind: 'unknown' });
  await new Promise((resolve) => setTimeout(resolve, host.createWindowMs));
  const late = spawnSync('sh', { input: Buffer.from(server.read('held'), 'base64'), encoding: 'utf8' });
  expect([late.stderr, server.folders()]).toEqual([expect.stringContaining('too late'), []]);
});

test.concurrent.for([
  ['lives', 'pass'],
  ['was killed', 'pass'],
  ['lives, under a login that is not root', asNobody],
] as const)('a delete ends a task that hides, whose supervisor %s', async ([supervisor, hook], t) => {
  const server = await startServer(t);
  mkdirSync(server.options.root);
  chmodSync(server.options.root, 0o1777);
  server.hook(hook);
  const host = sshHost(server.options);
  const { id } = await host.create(intentOf(), context);
  expect(await host.inspect(id, context)).toMatchObject({ running: false });
  await host.stage(id, null, context);
  const script = `mkdir -p a/b; chmod 0 a; trap '' TERM; (cd /; env -i setsid sleep 600 & echo $!) >pid; mv pid ready; sleep 600`;
  const executing = host.execute(id, taskOf([script]), context).catch(() => {});
  await until(() => existsSync(`${id}/box/workspace/ready`));
  const pids = [readlinkSync(`${id}/box/control/claim`), readFileSync(`${id}/box/workspace/ready`, 'utf8')].map(
    (text) => Number.parseInt(text, 10),
  );
  if (supervisor === 'was killed') process.kill(pids[0], 'SIGKILL');
  await until(() => isAlive(pids[0]) === (supervisor !== 'was killed'));
  expect((await host.list(mine, null, context)).resources).toMatchObject([{ id, running: isAlive(pids[0]) }]);

  expect(await host.delete(id, null, context)).toBe('accepted');
  expect(pids.filter(isAlive)).toEqual([]);
  await executing;
  expect([await host.inspect(id, context), server.folders()]).toEqual([null, []]);
});

test.concurrent.for([
  ['before it starts', 'touch $dir/held; until [ -e $dir/go ]; do sleep 0.05; done; pass'],
  ['just before it makes folders', 'PATH=$dir/slow:$PATH; pass'],
] as const)('a call that is held up %s does not bring a deleted folder back', async ([, hold], t) => {
  const server = await startServer(t);
  const host = sshHost(server.options);
  const { id } = await host.create(intentOf(), context);
  mkdirSync(server.at('slow'));
  const wait = `touch ${server.at('held')}; until [ -e ${server.at('go')} ]; do sleep 0.05; done`;
  writeFileSync(server.at('slow/mkdir'), `#!/bin/sh\n${wait}; exec /bin/mkdir "$@"`, { mode: 0o755 });
  server.hook(`case $call in *control/inbox*) ${hold} ;; *) pass ;; esac`);
  const staging = host.stage(id, null, context).catch((error) => error);
  await until(() => existsSync(server.at('held')));
  await host.delete(id, null, context);
  writeFileSync(server.at('go'), '');
  expect([await staging, server.folders()]).toEqual([expect.any(Error), []]);
});

test.concurrent('another machine has another name, and cannot say that a folder has gone', async (t) => {
  const server = await startServer(t);
  const host = sshHost(server.options);
  const [{ id }, instance] = [await host.create(intentOf(), context), await host.instance(context)];
  writeFileSync(server.at('elsewhere'), `hostname other; mount -t tmpfs none "${server.options.root}"; exec sh "$@"`);
  server.hook('pass unshare -m -u sh $dir/elsewhere');
  expect(await host.instance(context)).not.toBe(instance);
  for (const call of [() => host.inspect(id, context), () => host.delete(id, null, context)]) {
    await expect(call()).rejects.toMatchObject({ kind: 'unknown', message: expect.stringMatching('another machine') });
  }
  expect(server.folders()).toEqual([basename(id)]);
});

test.concurrent("another user's folder is not listed or removed, and a root that is not safe is refused", async (t) => {
  const server = await startServer(t);
  const host = sshHost(server.options);
  const { id } = await host.create(intentOf(), context);
  chownSync(id, 65534, 65534);
  expect((await host.list(mine, null, context)).resources).toEqual([]);
  await expect(host.delete(id, null, context)).rejects.toMatchObject({ kind: 'unknown' });
  chmodSync(server.options.root, 0o777);
  await expect(host.create(intentOf(), context)).rejects.toMatchObject({ kind: 'refused' });
  expect(server.folders()).toEqual([basename(id)]);
});

test.concurrent('twenty calls at once share three connections', async (t) => {
  const server = await startServer(t);
  const host = sshHost(server.options);
  // A call shows that its connection is open by its first output.
  server.hook('echo; touch $dir/in-$$; until [ "$(ls $dir | grep -c ^in-)" = 20 ]; do sleep 0.2; done; pass');
  const names = await Promise.all(Array.from({ length: 20 }, () => host.instance(contextOf())));
  expect([new Set(names).size, server.logins()]).toEqual([1, 3]);
});

test.concurrent('an unknown host key is refused, and an open connection serves no other destination', async (t) => {
  const server = await startServer(t);
  const host = sshHost(server.options);
  await host.instance(context);
  writeFileSync(server.at('known'), '');
  await expect(sshHost({ ...server.options, destination: 'build2' }).instance(context)).rejects.toThrow('not known');
  expect([server.read('known'), server.logins()]).toEqual(['', 1]);
});

test("no socket goes in a folder that is another user's", async (t) => {
  const server = await startServer(t);
  // The folder is named for this uid, and is made by root.
  const uid = 4e9 + process.pid;
  const getuid = vi.spyOn(process, 'getuid').mockReturnValue(uid);
  t.onTestFinished(() => {
    getuid.mockRestore();
    rmdirSync(`/tmp/closeout-ssh-${uid}`);
  });
  await expect(sshHost(server.options).instance(context)).rejects.toThrow('Another user could answer');
  expect(server.logins()).toBe(0);
});

test.for([
  [{}, {}, 'Name a machine'],
  [{}, { destination: '-oProxyCommand=true' }, 'must be an alias'],
  [{}, { destination: 'me@-x' }, 'must be an alias'],
  [{}, { destination: 'a$(b)' }, 'must be an alias'],
  [{}, { destination: 'ssh://me:password@a' }, 'must be an alias'],
  [{}, { destination: 'a:22' }, 'ssh://[user@]host[:port]'],
  [{}, { destination: 'a', configFile: '/a' }, "may not set the SSH host's configFile"],
  [{ destination: 'a' }, { destination: 'b' }, "may not set the SSH host's destination"],
  [{ destination: 'a' }, { user: 'root' }, "may not set the SSH host's user"],
  [{ destination: 'a' }, { root: '/etc' }, "may not set the SSH host's root"],
  [{ destination: 'a', allowParams: ['root'] }, { root: '~/runs' }, 'root: must be an absolute path'],
  [{ destination: 'a' }, { image: 'node' }, 'no option called "image"'],
] as const)('with the options %j, the params %j are refused', ([options, params, message]) => {
  expect(() => sshHost(options).check(params)).toThrow(message);
});

test.for(['build1', 'me@corp@10.0.0.1', 'me@fe80::1', 'ssh://me@[::1]:2222'])(
  'a backend with no settings finds %s again from its scope',
  (destination) => {
    const { scope } = sshHost({ destination, configFile: 'a?b&c=d %2F', root: '/runs é/' });
    expect(sshBackend().at(scope).providers.host.scopeOf({ configFile: '/other' })).toBe(scope);
  },
);
