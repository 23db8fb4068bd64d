import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, type TestContext, test } from 'vitest';
import { parse } from 'yaml';
import { bin, user } from '../../cli/home.js';
import { startServer } from './server.js';

const workflow = parse(readFileSync(new URL('../../../examples/github-actions/closeout.yml', import.meta.url), 'utf8'));
const runId = 'gh-7-1-test';
const waiting = 'echo started; while [ -d $(DIR) ] && [ ! -e $(DIR)/go ]; do sleep 0.2; done';

/**
 * A repository whose `make test` runs this recipe, a build machine, and a stand-in for GitHub's runner that runs each
 * `run` step of a job. The store is a SQLite file, which outlives the runner as PostgreSQL would.
 */
async function project(t: TestContext, recipe: string) {
  const [server, me] = [await startServer(t), user(t)];
  const [, port] = server.read('sshd.conf').match(/127\.0\.0\.1:(\d+)/);
  const values = {
    'secrets.CLOSEOUT_STORE': join(me.dir, 'kept.db'),
    'secrets.SSH_KEY': server.read('client').trim(),
    'vars.SSH_KNOWN_HOSTS': `[127.0.0.1]:${port} ${server.read('host.pub')}`,
    'vars.BUILD_MACHINE': `ssh://root@127.0.0.1:${port}`,
    'github.run_id': '7',
    'github.run_attempt': '1',
  };
  // The task runs as another user, and looks for a file here.
  chmodSync(me.dir, 0o755);
  me.write('Makefile', `DIR = ${me.dir}\ntest:\n\t@${recipe}\n`);
  me.write('.gitignore', 'node_modules\n');
  chmodSync(me.write('node_modules/.bin/closeout', `#!/bin/sh\nexec '${process.execPath}' '${bin}' "$@"\n`), 0o755);
  await me.launch('git', ['init', '-q']).done;
  const temp = (name = '') => join(me.dir, 'temp', name);

  /** Gives each step's exit code. The job meets its `fate` once the task has started. */
  async function job(name: string, fate?: 'cancelled' | 'lost') {
    for (const folder of [me.home, temp()]) rmSync(folder, { recursive: true, force: true });
    mkdirSync(temp());
    writeFileSync(temp('path'), '');
    const codes = [];
    let status = 'success';
    for (const step of workflow.jobs[name].steps) {
      const isDue = [`${status}()`, 'always()'].includes(step.if ?? 'success()');
      if (!isDue || status === 'lost' || step.run === undefined || step.run === 'npm ci') continue;
      const given = Object.entries({ ...workflow.env, ...workflow.jobs[name].env, ...step.env });
      const env = {
        ...Object.fromEntries(
          given.map(([key, text]) => [key, text.replace(/\${{ (\S+) }}/g, (_, at) => values[at] ?? '')]),
        ),
        PATH: readFileSync(temp('path'), 'utf8').replace('\n', ':') + process.env.PATH,
        RUNNER_TEMP: temp(),
        GITHUB_PATH: temp('path'),
        GITHUB_STEP_SUMMARY: temp('summary'),
        GITHUB_SHA: '4f2a9c1',
        GITHUB_REPOSITORY: 'acme/shop',
      };
      writeFileSync(temp('step.sh'), step.run);
      const running = me.launch('bash', ['-e', temp('step.sh')], { env });
      if (step.name === 'Test' && fate) {
        await running.said('started');
        running.child.kill(fate === 'lost' ? 'SIGKILL' : 'SIGINT');
        status = fate;
      }
      const { code } = await running.done;
      if (code !== 0 && status === 'success') status = 'failure';
      codes.push(code);
    }
    return codes;
  }

  /** The run's record, once its folder on the machine is seen to be gone. */
  async function closedRecord() {
    const { value } = await me.json('show', runId, '--store', values['secrets.CLOSEOUT_STORE']);
    const { host } = value.cleanup.resources;
    expect([value.cleanup.status, host.status, existsSync(`/var/tmp/${host.name}`)]).toEqual([
      'verified',
      'removed',
      false,
    ]);
    return value;
  }
  return { me, job, closedRecord, summary: () => readFileSync(temp('summary'), 'utf8') };
}

test.concurrent('a failed task fails its step, and leaves a summary, a report and its artifacts', async (t) => {
  const { me, job, summary } = await project(t, 'echo "<failed/>" >junit.xml; echo expected $$((6 * 7)); false');
  expect(await job('test')).toEqual([0, 2, 0, 0]);
  expect(summary()).toContain('| Task | ✗ **failure** | exit 2');
  expect(me.read('results/report.html')).toContain('expected 42');
  expect(me.read('results/files/junit.xml')).toBe('<failed/>\n');
});

test.concurrent('a cancelled job stops its task, and its folder is removed', async (t) => {
  const { job, closedRecord } = await project(t, waiting);
  const codes = await job('test', 'cancelled');
  expect(codes).toEqual([0, 130, 0, 0, 0]);
  expect((await closedRecord()).task.outcome).toBe('cancelled');
});

test.concurrent("the scheduled job closes a lost runner's run", async (t) => {
  const { me, job, closedRecord } = await project(t, waiting);
  await job('test', 'lost');
  writeFileSync(join(me.dir, 'go'), '');
  expect(await job('cleanup')).toEqual([0, 0, 0]);
  expect((await closedRecord()).task.outcome).toBe('success');
});
