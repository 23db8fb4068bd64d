import { expect, test } from 'vitest';
import { runScript } from './run-example.js';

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
