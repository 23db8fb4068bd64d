import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../stores/samples.js';
import { root, runScript } from './run-example.js';

test.each([
  'library',
  'service',
  'actor',
  'core-loop',
  'projection',
  'agent',
  'session',
  'conversation',
  'openai-agents',
  'deepagents',
])('examples/%s.js passes its own checks, and leaves no file', async (name) => {
  expect(await runScript(`examples/${name}.js`)).toMatchObject({ code: 0, stderr: '', left: [] });
});

test('with no variables set, the CI fleet example names them and stops', async () => {
  const result = await runScript('examples/ci-fleet/main.js');
  expect(result).toMatchObject({ code: 2, stdout: '', left: [] });
  expect(result.stderr).toMatch(/^Set these variables first\.\n {2}DOCKER_HOST: .*\n {2}GITHUB_API_URL: /);
});

test.each([
  ['Job build completed with result: Succeeded', 0, 0],
  ['Job build completed with result: Failed', 0, 0],
  ['Job build completed with result: Succeeded', 3, 3],
  ['Job build completed with result: Abandoned', 0, 1],
  ['Running job: build', 0, 1],
  ['Runner listener exit with terminated error, stop the service, no retry needed.', 0, 1],
])('in the CI fleet, a runner that prints %j and exits %i gives exit %i', (line, code, status) => {
  const args = [join(root, 'examples/ci-fleet/one-job.sh'), 'sh', '-c', `echo '${line}'; exit ${code}`];
  expect(spawnSync('sh', args, { cwd: tempFolder(), encoding: 'utf8' })).toMatchObject({ status, stdout: `${line}\n` });
});
