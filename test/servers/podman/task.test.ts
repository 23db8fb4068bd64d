import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmod, mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { dockerHost, selfTest } from '../../../backends/docker/index.js';
import { startEngine } from './engine.js';
import { contextOf, openSandbox, resultOf, taskOf } from './sandbox.js';

const engine = await startEngine();
afterAll(engine.stop);
const newHost = () => dockerHost({ dockerHost: engine.dockerHost, image: engine.image });
const host = newHost();
const patiently = { timeout: 60_000, interval: 100 };

const ASSET = 'baked\n';
const assets = { '/opt/asset': createHash('sha256').update(ASSET).digest('hex') };
const custom = {
  changes: ['USER app', 'ENTRYPOINT ["/bin/false"]', 'CMD ["x"]', 'ENV PATH=/opt/bin:/bin', 'ENV FROM_IMAGE=yes'],
  files: {
    '/usr/bin/env': '#!/bin/sh\nexec /bin/env "$@"\n',
    '/opt/bin/tool': '#!/bin/sh\necho "tool version 1.2.3"\n',
    '/opt/asset': ASSET,
  },
};
const dash = await engine.importImage('dash', { ...custom, shell: '/bin/dash' });
const bash = await engine.importImage('bash', { ...custom, shell: '/bin/bash' });
const shells = [
  { shell: 'busybox', params: { user: 'app' } },
  { shell: 'dash', params: { image: dash } },
  { shell: 'bash', params: { image: bash } },
];
const AWKWARD = `it's "é" ぁ $HOME \\n \`id\`\nline two\n`;

describe.concurrent('tasks', () => {
  test.for(shells)('under $shell, phases get their exact words and stop at the first failure', async ({ params }) => {
    const sandbox = await openSandbox(host, params);
    const phases = [
      { name: 'words', argv: ['printf', '%s|', AWKWARD, ''] },
      { name: 'env', argv: ['sh', '-c', 'printf %s "$V $CLOSEOUT_RUN_ID"; touch ~/a "$TMPDIR/a" a; cat; sleep 0.3'] },
      { name: 'guard', argv: ['sh', '-c', '! (: </proc/1/mem) 2>&- && ! (: >/proc/1/fd/0) 2>&- && ! (: >&3) 2>&-'] },
      { name: 'signal', argv: ['sh', '-c', 'echo bye >/dev/stderr; kill -USR1 $$'] },
      { name: 'never', argv: ['echo', 'never'] },
    ];
    const result = await sandbox.run(taskOf([], { phases, env: { V: AWKWARD } }));
    expect(await sandbox.output()).toMatchObject({ stdout: `${AWKWARD}||${AWKWARD} run-1`, stderr: 'bye\n' });
    expect(result).toMatchObject({ signal: 'SIGUSR1', timedOut: false, containment: 'complete' });
    expect(result.phases?.map(({ name }) => name)).toEqual(['words', 'env', 'guard', 'signal']);
    expect(result.phases?.[1]?.durationMs).toBeGreaterThanOrEqual(280);
    expect(result.phases?.reduce((sum, { durationMs }) => sum + durationMs, 0)).toBe(result.durationMs);
  });

  test("the task runs as the image's user with its ENV and PATH, and owns a fresh copy of the input", async () => {
    const dir = await mkdtemp(join(engine.dir, 'input-'));
    await mkdir(join(dir, 'sub é'));
    await writeFile(join(dir, 'sub é/run.sh'), '#!/bin/sh\necho ran\n');
    await chmod(join(dir, 'sub é/run.sh'), 0o700);
    await symlink('sub é/run.sh', join(dir, 'link'));
    await writeFile(join(dir, 'stale'), 'x'.repeat(300_000));
    const sandbox = await openSandbox(host, { image: dash });
    const stage = () => host.stage(sandbox.id, { dir, include: [], exclude: [], gitOnly: false }, contextOf());
    const first = await stage();
    await rm(join(dir, 'stale'));
    const second = await stage();
    expect([first.files, second.files, second.bytes]).toEqual([3, 2, 19]);
    await sandbox.run(
      taskOf(['id -u; echo $FROM_IMAGE; tool; ./link; printf "%s\\n" *; touch "sub é/new" && readlink link']),
    );
    expect((await sandbox.output()).stdout).toBe('1000\nyes\ntool version 1.2.3\nran\nlink\nsub é\nsub é/run.sh\n');
  });

  test('a stage leaves nothing that the image, a tool or a try that was cut short put in the workspace', async () => {
    const image = await engine.importImage('littered', {
      files: { '/closeout/workspace/baked': '', '/closeout/unstaged': '' },
    });
    const tool = { '/bin/tool': '#!/bin/sh\ntouch /closeout/workspace/.toolrc; echo 1.0' };
    const asked = await openSandbox(host, { image: await engine.importImage('littering', { files: tool }) });
    expect((await host.handshake(asked.id, { tools: { tool: '1.0' } }, contextOf())).tools).toEqual({ tool: '1.0' });
    const [littered, cut] = [await openSandbox(host, { image }), await openSandbox(host)];
    const [dir, empty] = [await mkdtemp(join(engine.dir, 'input-')), await mkdtemp(join(engine.dir, 'input-'))];
    for (const name of ['a', 'b']) await writeFile(join(dir, name), Buffer.alloc(2 ** 22));
    const inputOf = (dir: string) => ({ dir, include: [], exclude: [], gitOnly: false });
    const breakOff = () => expect.unreachable('cut short');
    await expect(host.stage(cut.id, inputOf(dir), contextOf(), breakOff)).rejects.toThrow('cut short');
    expect(await cut.list('a')).toHaveLength(1);
    for (const sandbox of [littered, asked, cut]) {
      await host.stage(sandbox.id, inputOf(empty), contextOf());
      await sandbox.run(taskOf(['ls -A; echo listed']));
      expect((await sandbox.output()).stdout).toBe('listed\n');
    }
  });

  test('phases need only the six tools, and find no script or secret variable on disk', async () => {
    const needed = ['chmod', 'cp', 'id', 'mkdir', 'rm', 'sleep'];
    const applets = execFileSync('/bin/busybox', ['--list'], { encoding: 'utf8' }).split('\n');
    const without = applets.filter((name) => !needed.includes(name));
    const sandbox = await openSandbox(host, {
      image: await engine.importImage('six-tools', { shell: '/bin/dash', without }),
      user: 'app',
    });
    const list = 'cd /closeout/control/task-* && echo *; echo "$TOKEN"; exit 3';
    const task = taskOf([list, 'echo no', 'echo last'], { secrets: { env: { TOKEN: 'hunter' } } });
    Object.assign(task.phases[2], { always: true });
    expect(await sandbox.run(task)).toMatchObject({ exitCode: 3, failedPhase: 'phase-1' });
    expect((await sandbox.output()).stdout).toBe('complete\nhunter\nlast\n');
  });

  test.for(['0 9 5 1', '0 failed 7 1', 'none'])(
    'a journal that is made to say "%s" costs only the phases',
    async (text) => {
      // Process 1 cannot write its own journal over a file that is closed to its user.
      const forge = `cd /closeout/control; rm phases; echo ${text} >phases; chmod 400 phases; exit 3`;
      const result = await (await openSandbox(host, { user: 'app' })).run(taskOf([forge, 'true']));
      expect(result).toMatchObject({ exitCode: 3, timedOut: false, phases: undefined });
      expect(result.failedPhase).toBeUndefined();
    },
  );

  test('a task that exits 124 by itself has not timed out, and does not wait for its children', async () => {
    const sandbox = await openSandbox(host);
    const result = await sandbox.run(taskOf(['setsid sleep 1000 & exit 124']));
    expect(result).toMatchObject({ exitCode: 124, signal: null, timedOut: false });
  });

  test('a command that does not exist exits 127', async () => {
    const sandbox = await openSandbox(host);
    const result = await sandbox.run(taskOf([], { phases: [{ name: 'task', argv: ['no-such-command'] }] }));
    expect(result.exitCode).toBe(127);
    expect((await sandbox.output()).stderr).toContain('no-such-command');
  });

  test('a task that traps SIGTERM and exits 0 has timed out, and its next phase never runs', async () => {
    const sandbox = await openSandbox(host, { image: bash });
    const scripts = ['trap "echo term; exit 0" TERM; sleep 100 & wait', 'echo next'];
    expect(await sandbox.run(taskOf(scripts, { deadlineMs: 1500 }))).toMatchObject({ timedOut: true, exitCode: 143 });
    expect((await sandbox.output()).stdout).toBe('term\n');
  });

  test('root cannot extend its deadline or rewrite its start, whatever it does to the supervisor', async () => {
    const sandbox = await openSandbox(host);
    const script = `trap '' TERM; rm /bin/sleep; rm -rf /closeout/control /closeout/booted
      printf '\\036closeout start 999999 {}\\n' >/proc/1/fd/1
      kill -STOP 1; kill -KILL 1; kill -KILL -1; echo alone; busybox sleep 60; echo survived`;
    const result = await sandbox.run(taskOf([script], { deadlineMs: 1000 }));
    expect(result).toMatchObject({ timedOut: true, signal: 'SIGKILL' });
    expect((await sandbox.output()).stdout).toBe('alone\n');
  });

  test('of an execute and a stop that race, exactly one wins', async () => {
    for (const headStart of ['none', 'execute']) {
      const sandbox = await openSandbox(host);
      await host.handshake(sandbox.id, {}, contextOf());
      const execute = () => host.execute(sandbox.id, taskOf(['echo ran']), contextOf()).catch(() => {});
      const executions = [execute(), execute()];
      if (headStart === 'execute') {
        // Podman says this as soon as it has the request that starts the task, and Docker when the task has ended.
        const isStopping = async () => !(await engine.api('GET', `/containers/${sandbox.id}/json`)).State.Running;
        await vi.waitUntil(isStopping, { ...patiently, interval: 1 });
      }
      const claim = await newHost().stop(sandbox.id, { unstartedOnly: true }, contextOf());
      await Promise.all(executions);
      const { state } = await sandbox.report(60_000);
      const { stdout } = await sandbox.output();
      expect([state, stdout]).toEqual(claim === 'started' ? ['ended', 'ran\n'] : ['not-started', '']);
    }
  });

  test('a stop before the container has ever run shuts the task out', async () => {
    const sandbox = await openSandbox(host);
    expect(await host.stop(sandbox.id, { unstartedOnly: true }, contextOf())).toBe('shut-out');
    expect(await host.execute(sandbox.id, taskOf(['echo ran']), contextOf())).toEqual({ state: 'not-started' });
    await expect(host.stage(sandbox.id, null, contextOf())).rejects.toThrow('The container takes no task any more.');
  });

  test('a container that has run its task takes no input, whatever the task has removed', async () => {
    const sandbox = await openSandbox(host);
    await sandbox.run(taskOf(['echo private >&2; rm /closeout/booted']));
    await expect(host.stage(sandbox.id, null, contextOf())).rejects.toThrow('The container takes no task any more.');
  });

  test('a container that someone starts again does not run its task again, and its report is invalid', async () => {
    const sandbox = await openSandbox(host);
    await sandbox.run(taskOf(['echo ran']));
    await engine.api('POST', `/containers/${sandbox.id}/start`);
    expect((await sandbox.report()).state).toBe('invalid');
    expect((await sandbox.output()).stdout).toBe('ran\n');
  });

  test('a pinned asset that the task changes fails the integrity check', async () => {
    const sandbox = await openSandbox(host, { image: dash, user: 'root' });
    const result = await sandbox.run(taskOf(['echo changed >/opt/asset'], { assets }));
    expect(result).toMatchObject({ exitCode: 0, integrityFailed: true });
  });

  test('secrets reach the task, and show in no inspection of the container', async () => {
    const sandbox = await openSandbox(host, { image: dash });
    const secrets = { env: { TOKEN: 'hunter-env' }, files: { KEY: { content: 'hunter-file' } } };
    expect((await host.inspect(sandbox.id, contextOf()))?.running).toBe(false);
    const session = await sandbox.interact({ secrets, assets });
    expect((await host.inspect(sandbox.id, contextOf()))?.running).toBe(true);
    const { stdout } = await session.exec({ argv: ['sh', '-c', 'echo $TOKEN; cat $KEY; stat -c " %a" $KEY'] });
    expect(stdout).toBe('***\n*** 600\n');
    const inspection = await engine.api('GET', `/containers/${sandbox.id}/json`);
    const execs = await Promise.all(inspection.ExecIDs.map((id: string) => engine.api('GET', `/exec/${id}/json`)));
    expect(JSON.stringify([inspection, execs])).not.toMatch(/hunter|TOKEN|inline/);
    expect(inspection).toMatchObject({ Mounts: [], HostConfig: { Privileged: false } });
    expect([execs.length, inspection.HostConfig.CapAdd ?? []]).toEqual([1, []]);
    expect(resultOf(await session.finish(0))).toMatchObject({ exitCode: 0, integrityFailed: false });
  });

  test('output keeps its exact bytes over many pages, for a reader that starts halfway', async () => {
    const sandbox = await openSandbox(host);
    await sandbox.run(taskOf([`printf 'a\\0\\377\\r\\n'; head -c 2500000 /dev/zero; printf 'end\\036clo'`]));
    const wanted = Buffer.concat([
      Buffer.from('a\0\xff\r\n', 'latin1'),
      Buffer.alloc(2_500_000),
      Buffer.from('end\x1eclo'),
    ]);
    expect((await sandbox.output()).bytes.equals(wanted)).toBe(true);
    const first = await host.output(sandbox.id, { cursor: null, waitMs: 0 }, contextOf());
    const second = await newHost().output(sandbox.id, { cursor: first.cursor, waitMs: 0 }, contextOf());
    const both = Buffer.concat([...first.chunks, ...second.chunks].map(({ bytes }) => bytes));
    expect(both.length).toBeGreaterThan(2_000_000);
    expect(both.length).toBeLessThan(wanted.length);
    expect(both.equals(wanted.subarray(0, both.length))).toBe(true);
  });

  test('hard links and odd names are read, and symlinks and special files are refused', async () => {
    const sandbox = await openSandbox(host);
    await sandbox.run(
      taskOf([
        `mkdir -p o 'app/[id]' app/i; echo one >o/a; ln o/a o/b; mkfifo o/fifo; ln -s nowhere o/dangling
        echo right >'app/[id]/p'; echo wrong >app/i/p; ln app/i/p 'app/z*'; ln -s /etc 'app/[etc]'`,
      ]),
    );
    const plain = (path: string, bytes: number) => ({ path, plain: true, bytes });
    const odd = (path: string) => ({ path, plain: false, bytes: 0 });
    expect(await sandbox.list('./o/')).toEqual([plain('o/a', 4), plain('o/b', 4), odd('o/dangling'), odd('o/fifo')]);
    expect(await sandbox.list('o', 1)).toHaveLength(2);
    expect(await sandbox.list('app/[id]/p')).toEqual([plain('app/[id]/p', 6)]);
    const paths = ['o/b', 'app/[id]/p', 'app/z*', 'o/fifo', 'o/dangling', 'app/[etc]/passwd'];
    const refused = { refused: 'not-a-plain-file' };
    const reads = await Promise.all(paths.map((path) => sandbox.read(path)));
    expect(reads).toEqual(['one\n', 'right\n', 'wrong\n', refused, refused, refused]);
    await expect(sandbox.read('../booted')).rejects.toThrow('must stay inside');
  });

  test.for([
    ['a loop', '$(basename $path)'],
    ['a link through a file', '/bin/busybox/x'],
    ['a link to too long a name', 'x'.repeat(300)],
  ])('%s is a symlink, in the workspace and in place of the journal or an asset', async ([, target]) => {
    const sandbox = await openSandbox(host, { image: dash, user: 'root' });
    const script = `for path in odd /opt/asset /closeout/control/phases; do rm -f $path; ln -s ${target} $path; done`;
    const result = await sandbox.run(taskOf([script, 'exit 3'], { assets }));
    expect(result).toMatchObject({ exitCode: 3, integrityFailed: true, phases: undefined });
    expect(await sandbox.read('odd/x')).toEqual({ refused: 'not-a-plain-file' });
    expect(await sandbox.list('odd')).toEqual([{ path: 'odd', plain: false, bytes: 0 }]);
  });

  test('nothing leaves a workspace that has itself become a symlink', async () => {
    const sandbox = await openSandbox(host);
    await sandbox.run(taskOf(['cd ..; rmdir workspace; ln -s /etc workspace']));
    expect(await sandbox.read('passwd')).toEqual({ refused: 'not-a-plain-file' });
    expect(await sandbox.list('**')).toEqual([{ path: '.', plain: false, bytes: 0 }]);
  });
});

describe.concurrent('interactive tasks', () => {
  test.for(shells)('under $shell, commands overlap, hear signals and leave children running', async ({ params }) => {
    const sandbox = await openSandbox(host, params);
    const session = await sandbox.interact();
    const sh = (script: string) => session.exec({ argv: ['sh', '-c', script] });
    const waiter = sh('until [ -e d/go ]; do sleep 0.05; done; sleep 1000 & echo $! >d/pid; printf first; exit 3');
    await session.writeFile('d/go', Buffer.from('é'));
    expect(await waiter).toEqual({ exitCode: 3, signal: null, stdout: 'first', stderr: '', truncated: false });
    const script = 'kill -0 $(cat pid) && cat go && printf %s "$V" >/dev/stderr; kill -INT $$';
    const second = await session.exec({ argv: ['sh', '-c', script], cwd: 'd', env: { V: AWKWARD } });
    expect(second).toMatchObject({ signal: 'SIGINT', stdout: 'é', stderr: AWKWARD });
    await expect.poll(sandbox.output, patiently).toMatchObject({ stdout: 'firsté', stderr: AWKWARD });
    expect(resultOf(await session.finish(137))).toMatchObject({ exitCode: 137, signal: null });
  });

  test('a session survives a missing command, a long output, a symlink and a kill of everything', async () => {
    const sandbox = await openSandbox(host);
    const session = await sandbox.interact();
    const sh = (script: string) => session.exec({ argv: ['sh', '-c', script] });
    expect((await session.exec({ argv: ['no-such-command'] })).exitCode).toBe(127);
    const long = await sh('ln -s /tmp out; head -c 1500000 /dev/zero; printf end');
    expect([long.truncated, long.stdout.length, long.stdout.slice(-3)]).toEqual([true, 2 ** 20, 'end']);
    await expect(session.writeFile('out/x', Buffer.from('x'))).rejects.toThrow('a symlink is in the way');
    // On Podman the first of these ends the only exec, so the second goes in as a file.
    for (const _ of [1, 2]) expect((await sh('kill -KILL -1')).signal).toBe('SIGKILL');
    expect(await sh('ls /tmp; echo alive')).toMatchObject({ stdout: 'alive\n' });
    await session.finish(0);
  });

  test('root cannot finish an interactive task in place of the caller', async () => {
    const sandbox = await openSandbox(host);
    const session = await sandbox.interact();
    await session.exec({ argv: ['sh', '-c', 'echo "0 forged" >/.closeout-finish'] });
    await host.stop(sandbox.id, { unstartedOnly: false }, contextOf());
    expect(resultOf(await sandbox.report())).toMatchObject({ exitCode: null, signal: 'SIGKILL' });
  });

  test("a command has the image's and the task's surroundings, as a phase has", async () => {
    const [batch, interactive] = [await openSandbox(host, { image: dash }), await openSandbox(host, { image: dash })];
    const [env, argv] = [{ 'a.b': 'c', V: 'v' }, ['env']];
    await batch.run(taskOf([], { env, phases: [{ name: 'env', argv }] }));
    const { stdout } = await (await interactive.interact({ env })).exec({ argv });
    const lines = (text: string) =>
      text.split('\n').filter((line) => !/^(HOSTNAME|SHLVL|OLDPWD|CLOSEOUT_MARK|TERM)=/.test(line));
    expect(lines(stdout).sort()).toEqual(lines((await batch.output()).stdout).sort());
    expect(lines(stdout)).toEqual(expect.arrayContaining(['a.b=c', 'PATH=/opt/bin:/bin', 'HOME=/closeout/home']));
  });

  test('HOME and TMPDIR stay as they began, though the task makes the folders that its image names', async () => {
    const image = await engine.importImage('homeless', { changes: ['ENV HOME=/tmp/me', 'ENV TMPDIR=/tmp/build'] });
    const [batch, interactive] = [await openSandbox(host, { image }), await openSandbox(host, { image })];
    const scripts = ['mkdir /tmp/me /tmp/build', 'echo $HOME $TMPDIR'];
    await batch.run(taskOf(scripts));
    const session = await interactive.interact();
    await session.exec({ argv: ['sh', '-c', scripts[0]] });
    const printed = [await batch.output(), await session.exec({ argv: ['sh', '-c', scripts[1]] })];
    expect(printed.map(({ stdout }) => stdout)).toEqual(Array(2).fill('/closeout/home /closeout/tmp\n'));
  });

  test('an image that lacks a tool is told which', async () => {
    const image = await engine.importImage('no-tee', { shell: '/bin/dash', without: ['tee'] });
    await expect((await openSandbox(host, { image })).interact()).rejects.toThrow('needs tee, which the image lacks');
  });

  test('with no awk, commands run, and only a timeout is refused', async () => {
    const image = await engine.importImage('no-awk', { shell: '/bin/dash', without: ['awk', 'grep'] });
    const session = await (await openSandbox(host, { image })).interact();
    expect(await session.exec({ argv: ['echo', 'hi'] })).toMatchObject({ stdout: 'hi\n' });
    const timed = { argv: ['true'], timeoutMs: 1000 };
    await expect(session.exec(timed)).rejects.toThrow('needs awk and grep');
  });
});

test('a self-test compares the handshake with the pin, and leaves nothing behind', async () => {
  await engine.clear();
  const options = { dockerHost: engine.dockerHost, image: dash };
  const { Id: runtimeId } = await engine.api('GET', `/images/${dash}/json`);
  const pin = { runtimeId, tools: { tool: '1.2.3', missing: '1.0' }, assets };
  expect(await selfTest({ ...options, pin })).toEqual({
    ok: false,
    handshake: { runtimeId, tools: { tool: '1.2.3' }, assets },
    mismatches: ['tool missing is missing, but 1.0 is pinned'],
  });
  await expect(selfTest({ ...options, user: 'nobody-here' })).rejects.toThrow('nobody-here');
  expect(await engine.containers()).toEqual([]);
});
