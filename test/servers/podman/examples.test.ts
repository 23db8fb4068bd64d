import { afterAll, expect, onTestFinished, test } from 'vitest';
import { runScript } from '../../embed/run-example.js';
import { answering } from '../../github/loopback.js';
import { startGithub } from '../../github/stand-in.js';
import { startEngine } from './engine.js';

const engine = await startEngine();
afterAll(engine.stop);

// In place of GitHub's runner, a script that needs what the runner needs, and prints it.
const runner = `#!/bin/sh
test -n "$ACTIONS_RUNNER_INPUT_JITCONFIG" && grep -q 'OPENSSH PRIVATE KEY' "$CLOSEOUT_KEY_FILE" || exit 9
echo "job done with $ACTIONS_RUNNER_INPUT_JITCONFIG"
echo "2026-01-05 10:00:00Z: Job build completed with result: Succeeded"
`;
const image = await engine.importImage('runner', { files: { '/home/runner/run.sh': runner } });

const main = 'examples/ci-fleet/main.js';

async function setUp() {
  const github = await startGithub();
  onTestFinished(github.close);
  const variables = {
    DOCKER_HOST: engine.dockerHost,
    GITHUB_API_URL: github.baseUrl,
    FLEET_REPOSITORY: 'acme/app',
    FLEET_TOKEN: github.token,
    FLEET_IMAGE: image,
    FLEET_DEPLOY_KEY: '1',
  };
  return { github, variables };
}

test('the CI fleet example gives a container a runner and a deploy key, and removes all three', async () => {
  const { github, variables } = await setUp();
  const result = await runScript(main, [], variables);

  expect(result).toMatchObject({ code: 0, stderr: '', left: [] });
  expect(result.stdout).toMatch(
    /job done with .*\n.*Succeeded\ntask: success\nkey: removed\nhost: removed\nrunner: removed\n$/,
  );
  expect(github.configs).toHaveLength(1);
  expect(result.stdout).not.toContain(github.configs[0]);
  expect(github.at('repos/acme/app')).toEqual({ runners: [], keys: [] });
  expect(await engine.containers()).toEqual([]);
});

test('a runner that exits 0 with no job is a failure, and no deploy key is made unless one is asked for', async () => {
  const { github, variables } = await setUp();
  const refusal = ['echo', 'Must not run interactively with sudo'];
  const { code, stdout, stderr } = await runScript(main, refusal, { ...variables, FLEET_DEPLOY_KEY: '' });

  expect([code, stderr]).toEqual([1, 'The runner ended without completing a job.\n']);
  expect(stdout).toMatch(/sudo\ntask: failure.*\nhost: removed\nrunner: removed\n/);
  expect(github.exchanges.filter(({ request }) => request.url.pathname.includes('/keys'))).toEqual([]);
});

test('when GitHub refuses the deletes, the example fails though its job passed, and says what closes the run', async () => {
  const { github, variables } = await setUp();
  github.inject(answering('DELETE', { status: 403, body: { message: 'Forbidden' } }));
  const { code, stdout } = await runScript(main, [], { ...variables, TMPDIR: engine.dir });

  expect(code).toBe(1);
  expect(stdout).toContain(
    'task: success\nkey: unconfirmed\nhost: removed\nrunner: unconfirmed\nNext: closeout cleanup',
  );

  github.inject();
  const [, runId = '', store = '', config = ''] =
    /Next: closeout cleanup (\S+) --store (.+) --config (.+)/.exec(stdout) ?? [];
  const args = ['cleanup', runId, '--store', store, '--config', config];
  expect(await runScript('dist/cli/main.js', args, variables)).toMatchObject({ code: 0 });
  expect(github.at('repos/acme/app')).toEqual({ runners: [], keys: [] });
});
