import { spawn } from 'node:child_process';
import {
  chownSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test as inTurn } from 'vitest';
import { hostFrom } from '../../backends/kit/index.js';
import { PROGRAM_NAME } from '../../backends/kit/program.js';
import { isAlive, until } from '../cli/home.js';
import { contextOf, openSandbox, taskOf } from '../servers/podman/sandbox.js';
import { callerOf, sh } from '../sessions/calls-suite.js';
import { folderSandboxes } from './folder-host.js';

// These tests mostly wait, each in a sandbox of its own.
const test = inTurn.concurrent;

async function open({ onTestFinished }, options = {}, more = {}) {
  const { provider, calls, bin } = folderSandboxes(options);
  const sent = [];
  const run = (id, argv, context) => {
    sent.push(argv);
    return calls.run(id, argv, context);
  };
  const host = hostFrom(provider, { ...calls, run, ...more });
  const box = await openSandbox(host);
  const root = calls.root(box.id);
  onTestFinished(() => host.stop(box.id, { unstartedOnly: false }, contextOf()).catch(() => {}));
  const pids = () => readFileSync(join(root, 'workspace/pids'), 'utf8').trim().split('\n').map(Number);
  return {
    ...box,
    host,
    provider,
    calls,
    root,
    bin,
    pids,
    sent,
    supervisor: () => Number.parseInt(readlinkSync(join(root, 'control/claim')), 10),
  };
}

/** Children that leave their group, their session, their parent and their environment, and one that ignores SIGTERM. */
const escapees = `sleep 600 & echo $! >pids
  (setsid env -i /bin/sleep 600 </dev/null >/dev/null 2>&1 & echo $! >>pids)
  sh -c 'trap "" TERM; while :; do sleep 0.1; done' & echo $! >>pids; touch ready`;

describe.for(['dash', 'bash', 'busybox'])('under %s', (shell) => {
  test("the deadline ends the whole tree with no controller, and no other process of the task's user", async (t) => {
    const box = await open(t, { shell, plain: true });
    const ids = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
    const bystander = spawn('sleep', ['600'], ids);
    t.onTestFinished(() => void bystander.kill());
    const leaving = new AbortController();
    const task = taskOf([`${escapees}; wait`], { deadlineMs: 2500 });
    const executing = box.host.execute(box.id, task, contextOf({ signal: leaving.signal }));
    await until(() => existsSync(join(box.root, 'workspace/ready')));
    leaving.abort();
    await expect(executing).rejects.toThrow();

    await until(() => existsSync(join(box.root, 'control/envelope.json')));
    expect([box.pids().map(isAlive), isAlive(bystander.pid)]).toEqual([[false, false, false], true]);
    expect(await box.report(5000)).toMatchObject({
      result: { timedOut: true, durationMs: 2500, containment: 'best-effort' },
    });
  });

  test('no child outlives a normal exit, and the task has default signals and working /dev/stderr', async (t) => {
    const box = await open(t, { shell });
    const script = `${escapees}; grep SigIgn /proc/self/status >/dev/stderr; kill 0`;
    expect(await box.run(taskOf([script]))).toMatchObject({ signal: 'SIGTERM' });
    expect(box.pids().map(isAlive)).toEqual([false, false, false]);
    expect((await box.output()).stderr).toMatch(/^SigIgn:\s+0+$/m);
  });
});

test.for([
  ['setpriv', 'dash'],
  ['su', 'busybox'],
])(
  'where the sandbox gives root, the task runs as another user through %s, and cannot touch its supervisor',
  async ([, shell], t) => {
    const box = await open(t, { shell });
    const isRoot = process.getuid() === 0;
    const script =
      'id -u; ls ../control >/dev/null 2>&1 && echo open; cat "$KEY"; touch "$HOME/a" "$TMPDIR/b"; mkdir ../secrets/own';
    const task = taskOf([script], { secrets: { files: { KEY: { content: 'a-private-key' } } } });
    expect(await box.run(task)).toMatchObject({ exitCode: 0 });
    expect((await box.output()).stdout).toBe(isRoot ? '65534\n***' : `${process.getuid()}\nopen\n***`);
    expect(readdirSync(join(box.root, 'secrets'))).toEqual(['own']);
  },
);

test('nothing is run from, or written to, a root that someone else has prepared', async (t) => {
  const box = await open(t);
  // Only root can give a folder away. Anyone else puts a symlink in its place.
  const isRoot = process.getuid() === 0;
  const theirs = isRoot ? box.root : `${box.root}-theirs`;
  mkdirSync(theirs);
  writeFileSync(join(theirs, PROGRAM_NAME), 'touch "$1/ran"');
  if (isRoot) chownSync(theirs, 65534, 65534);
  else symlinkSync(theirs, box.root);
  await expect(box.report()).rejects.toThrow(/belongs to another user/);
  expect(readdirSync(theirs)).toEqual([PROGRAM_NAME]);
});

test('a supervisor that is killed leaves no result, and a stop still ends its task', async (t) => {
  const box = await open(t);
  const executing = box.host.execute(box.id, taskOf([`${escapees}; wait`]), contextOf());
  await until(() => existsSync(join(box.root, 'workspace/ready')));
  process.kill(box.supervisor(), 'SIGKILL');
  expect(await executing).toMatchObject({ state: 'invalid' });
  expect(await box.host.stop(box.id, { unstartedOnly: false }, contextOf())).toBe('started');
  expect(box.pids().map(isAlive)).toEqual([false, false, false]);
});

test('a command can still be killed, or have its input ended, once its supervisor has been killed', async (t) => {
  const box = await open(t);
  const caller = callerOf(box.host, box.id);
  await caller.open();
  await caller.start('sleeper', sh('echo up; sleep 600'));
  await caller.start('reader', sh('echo up; cat', { stdin: 'open' }));
  process.kill(box.supervisor(), 'SIGKILL');
  expect(await box.report(60_000)).toMatchObject({ state: 'invalid' });
  await Promise.all([caller.kill('sleeper'), caller.write('reader', null)]);
  expect([await caller.run('sleeper'), await caller.run('reader')]).toMatchObject([
    { signal: 'SIGTERM' },
    { exitCode: 0 },
  ]);
});

test('if the process that runs the phases is killed, the task is ended with no result, and is no timeout', async (t) => {
  const box = await open(t, { plain: true });
  const task = taskOf(['echo $$ >pids; kill -KILL $PPID; exec sleep 600'], { deadlineMs: 60_000 });
  expect(await box.host.execute(box.id, task, contextOf())).toMatchObject({ state: 'invalid' });
  expect(box.pids().map(isAlive)).toEqual([false]);
});

test('a task whose script could not be read is no success', async (t) => {
  const box = await open(t);
  writeFileSync(join(box.bin, 'cat'), '#!/bin/sh\n[ -z "$CLOSEOUT_MARK" ] && exec /bin/cat "$@"', { mode: 0o755 });
  expect(await box.run(taskOf(['true']))).toMatchObject({ exitCode: 126 });
});

test('a program with = in its path is never taken for a variable', async (t) => {
  const box = await open(t);
  const phases = [{ name: 'task', argv: ['v=1/tool', 'true'] }];
  expect(await box.run(taskOf([], { phases, env: { 'a.b': 'c' } }))).toMatchObject({ exitCode: 126 });
});

test("a workspace that becomes a link between a file's check and its copy gives nothing away", async (t) => {
  const box = await open(t);
  const caller = callerOf(box.host, box.id);
  await caller.open();
  await caller.says('echo own >f; echo other >../tmp/f');
  const run = (id, argv, context) => {
    if (argv.includes('file')) {
      renameSync(join(box.root, 'workspace'), join(box.root, 'aside'));
      symlinkSync('tmp', join(box.root, 'workspace'));
    }
    return box.calls.run(id, argv, context);
  };
  const host = hostFrom(box.provider, { ...box.calls, run });
  expect(await host.readFile(box.id, 'f', 100, contextOf())).toEqual({ refused: 'not-a-plain-file' });
});

test('a sandbox that is wiped under its task gives no result, and the task ends', async (t) => {
  const box = await open(t);
  const executing = box.host.execute(box.id, taskOf([`${escapees}; wait`]), contextOf());
  await until(() => existsSync(join(box.root, 'workspace/ready')));
  // A wipe before the start is answered would fail that call instead. The call that follows it is a report.
  await until(() => box.sent.at(-1).includes('report'));
  const pids = box.pids();
  rmSync(box.root, { recursive: true, maxRetries: 5 });
  expect((await executing).state).toMatch(/invalid|running/);
  await until(() => !pids.some(isAlive));
});

test('a changed asset fails the task, and a pinned tool is reported', async (t) => {
  const box = await open(t, { plain: true });
  const asset = join(box.root, 'tmp/asset');
  const { tools, assets } = await box.host.handshake(
    box.id,
    { tools: { git: '', absent: '' }, assets: { '/etc/passwd': '', [asset]: '' } },
    contextOf(),
  );
  expect([Object.keys(tools), Object.keys(assets)]).toEqual([['git'], ['/etc/passwd']]);
  const task = taskOf(['echo new >"$TMPDIR/asset"'], { assets: { ...assets, [asset]: '0'.repeat(64) } });
  expect(await box.run(task)).toMatchObject({ exitCode: 0, integrityFailed: true });
});

test('a secret is masked across pages, by a process that was never told it', async (t) => {
  const box = await open(t);
  const script =
    'head -c 1048570 /dev/zero; printf "%s|" "$TOKEN"; printf hunter; sleep 0.5; printf 2-hunter2; printf "|hunt"';
  const running = box.run(taskOf([script], { secrets: { env: { TOKEN: 'hunter2-hunter2' } } }));
  let live = '';
  for (let cursor = null; !live.endsWith('|hunt'); ) {
    const page = await box.host.output(box.id, { cursor, waitMs: 1000 }, contextOf());
    live += Buffer.concat(page.chunks.map(({ bytes }) => bytes));
    cursor = page.cursor;
  }
  await running;
  expect([live, (await box.output()).stdout].map((text) => text.slice(1_048_570))).toEqual([
    '***|***|hunt',
    '***|***|hunt',
  ]);
});

test('of a flood of output the head and the tail are kept, and the reader is told what is not', async (t) => {
  const box = await open(t);
  await box.run(taskOf(['echo head; head -c 120000000 /dev/zero; echo tail']));
  const { bytes, stderr } = await box.output();
  const dropped = Number(/(\d+) bytes of output were not kept/.exec(stderr)?.[1]);
  expect([`${bytes.subarray(0, 4)}`, `${bytes.subarray(-5)}`, bytes.length + dropped]).toEqual([
    'head',
    'tail\n',
    120_000_010,
  ]);
  expect(bytes.length).toBeLessThan(80 * 2 ** 20);
});
