import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { faultyConfig } from './configs.js';
import { isAlive, user } from './home.js';

describe.concurrent('run', () => {
  test('an npm project is tested in a copy, with the ignored files that are asked for', async (t) => {
    const me = user(t);
    execFileSync('git', ['init', '-q'], { cwd: me.cwd });
    me.write('.gitignore', 'node_modules\n.env\n');
    me.write('.env', 'private');
    me.write('package.json', JSON.stringify({ scripts: { test: 'checker && test ! -e .env' } }));
    me.write('node_modules/checker/cli.js', "#!/usr/bin/env node\nrequire('fs').writeFileSync('junit.xml', '<ok/>')");
    execFileSync('sh', ['-c', 'chmod +x node_modules/checker/cli.js; mkdir node_modules/.bin'], { cwd: me.cwd });
    symlinkSync('../checker/cli.js', join(me.cwd, 'node_modules/.bin/checker'));

    const flags = [
      '--include',
      'node_modules',
      '--artifact',
      './junit.xml',
      '--out',
      './out/',
      '--env',
      'npm_config_update_notifier=false',
    ];
    const { code, stdout, stderr } = await me.closeout('run', '--temp-key', ...flags, '--', 'npm', 'test');
    expect(stderr).toMatch(/copied 4 files \(.+\) from .*my project é/);
    expect(stdout).toMatch(/run \w+ {2}complete\n\n {2}✓ host +removed +seen absent at [^\n]+\n {2}✓ key +removed/);
    expect(stdout).toContain('junit.xml (5 B)');
    expect([code, me.read('out/junit.xml'), me.has('junit.xml'), me.leftovers()]).toEqual([0, '<ok/>', false, []]);
  });

  test.for([
    ['exit 3', 3, { outcome: 'failure', reason: 'exit-code', exitCode: 3 }],
    ['exit 124', 124, { outcome: 'failure', reason: 'exit-code' }],
    ['kill -9 $$', 137, { outcome: 'failure', reason: 'killed' }],
    ['kill -35 $$', 163, { outcome: 'failure', reason: 'killed' }],
  ] as const)('a task that ends by "%s" gives exit code %i', async ([script, code, task], t) => {
    const result = await user(t).json('run', '--', 'sh', '-c', script);
    expect(result).toMatchObject({ code, value: { task, cleanup: { status: 'verified' } } });
  });

  test('a command that does not exist gives 127', async (t) => {
    const { code, stderr } = await user(t).closeout('run', 'no-such-command');
    expect([code, stderr]).toEqual([127, expect.stringContaining('no-such-command')]);
  });

  test('flags after the first word are the task’s, and its two streams stay apart', async (t) => {
    const script = 'printf "%s," "$@"; echo problem >/dev/stderr';
    const result = await user(t).closeout('run', '--quiet', 'sh', '-c', script, 'sh', '--json', '--', '--help');
    expect(result).toMatchObject({ code: 0, stdout: '--json,--,--help,', stderr: 'problem\n' });
  });

  test('with --json, standard output is the record alone, and the task gets only the variables given', async (t) => {
    const flags = ['--id', 'mine', '--env', 'A=b=c', '--tag', 'team=x y', '--source', 'abc123'];
    const script = 'echo "[$A|$PRIVATE|$CLOSEOUT_RUN_ID]"; cat';
    const { value, stderr } = await user(t, { PRIVATE: 'x' }).json('run', ...flags, '--', 'sh', '-c', script);
    expect(stderr).toContain('[b=c||mine]');
    expect(value).toMatchObject({ runId: 'mine', phase: 'complete', tags: { team: 'x y' }, source: 'abc123' });
  });

  test('a task that traps SIGTERM and exits 0 after its deadline has timed out', async (t) => {
    const script = 'trap "exit 0" TERM; while :; do sleep 0.1; done';
    const { code, value } = await user(t).json('run', '--deadline', '1s', '--', 'sh', '-c', script);
    expect([code, value.task]).toMatchObject([124, { outcome: 'failure', reason: 'timeout', durationMs: 1000 }]);
  });

  test('a task’s background children neither hold the run up nor survive it', async (t) => {
    const script = 'sleep 600 & echo $!; setsid env -i /bin/sleep 600 & echo $!';
    const { code, stdout } = await user(t).closeout('run', '--quiet', '--', 'sh', '-c', script);
    expect([code, stdout.trim().split('\n').map(Number).map(isAlive)]).toEqual([0, [false, false]]);
  });

  test('phases run in order until one fails, and the record names it', async (t) => {
    const phases = ['--phase', 'build=echo built >a', '--phase', 'check=cat a; exit 4'];
    const { code, stdout } = await user(t).closeout('run', ...phases, '--', 'echo', 'never');
    expect([code, stdout]).toEqual([4, expect.stringMatching(/^built\n\nrun .*exit 4 in .*, in phase check/s)]);
  });

  test('symlinks, wrong hashes and large files are refused, and cleanup is still verified', async (t) => {
    const me = user(t);
    const script =
      'mkdir real; printf a >real/f; ln -s real/f link; ln -s real via; printf a >good; printf b >bad; seq 999 >big';
    const flags = [
      ...['link', 'via/f', 'big'].flatMap((path) => ['--artifact', path]),
      ...['good', 'bad'].flatMap((path) => ['--expect-sha256', `${path}=${hash('sha256', 'a')}`]),
      ...['--optional-artifact', 'none', '--max-artifact-bytes', '1kB', '--out', 'out'],
    ];
    const { code, value } = await me.json('run', ...flags, '--', 'sh', '-c', script);
    expect(Object.fromEntries(value.artifacts.items.map(({ path, reason }) => [path, reason]))).toEqual({
      link: 'not-a-plain-file',
      'via/f': 'not-a-plain-file',
      big: 'too-large',
      good: null,
      bad: 'rejected',
      none: 'not-found',
    });
    expect([code, value.cleanup.status, readdirSync(join(me.cwd, 'out'))]).toEqual([125, 'verified', ['good']]);
  });

  test('a secret that the task prints is nowhere in the state folder', async (t) => {
    const me = user(t, { TOKEN: 'hunter-two-secret' });
    const script = 'echo "is $TOKEN"; echo "$TOKEN" >&2; printf %s "$TOKEN" | wc -c';
    const { stdout, stderr } = await me.closeout('run', '--id', 'a', '--secret', 'TOKEN', '--', 'sh', '-c', script);
    const files = readdirSync(me.home, { recursive: true, encoding: 'utf8' }).map((path) => join(me.home, path));
    const kept = files.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path, 'latin1'));
    expect(stdout).toMatch(/^is \*\*\*\n *17\n/);
    expect(kept.join()).toContain('is ***');
    expect([stdout, stderr, ...kept].join()).not.toContain('hunter-two-secret');
  });

  test('a pin that the host does not meet keeps the task from starting', async (t) => {
    const me = user(t);
    const asset = me.write('asset', 'baked');
    const { code, value, stderr } = await me.json('run', '--pin-asset', `${asset}=${'0'.repeat(64)}`, 'echo', 'it ran');
    expect([code, value.task.reason, stderr.includes('it ran')]).toEqual([125, 'sandbox-unavailable', false]);
  });

  test('--retry runs once more after a platform failure, and the job summary has the retry’s record', async (t) => {
    const me = user(t, { GITHUB_STEP_SUMMARY: 'summary.md' });
    me.write('first-fails', '');
    me.write('summary.md', 'earlier step\n');
    const { code, value } = await me.json(
      'run',
      '--config',
      faultyConfig(me),
      '--id',
      'a',
      '--retry',
      '--job-summary',
      'true',
    );
    expect([code, value]).toMatchObject([0, { runId: 'a-retry', retryOf: 'a', attempt: 2 }]);
    expect(me.read('summary.md')).toMatch(/^earlier step\n+### .*a-retry/);
  });

  test('if the artifacts cannot be copied out, the record is still printed and the files are still kept', async (t) => {
    const me = user(t);
    me.write('out/a/in-the-way', '');
    const { code, value, stderr } = await me.json('run', '--artifact', 'a', '--out', 'out', 'sh', '-c', 'echo x >a');
    expect([code, value.phase, stderr]).toEqual([125, 'complete', expect.stringContaining('closeout artifacts')]);
    rmSync(join(me.cwd, 'out/a'), { recursive: true });
    await me.closeout('artifacts', value.runId, '--out', 'out');
    expect(me.read('out/a')).toBe('x\n');
  });
});
