import { defineConfig } from 'vitest/config';

/** Each of these starts a server of its own, and has its own npm script. */
const servers = ['postgres', 'podman', 'kubernetes', 'browser', 'isolate', 'package', 'ssh'];
/** The tests of the container host in which the engine makes a difference. They run against Docker Engine too. */
const onBothEngines = ['conformance', 'engine', 'files', 'interactive', 'mounts', 'pulls', 'session-calls', 'task'];
/** No test may read the logins and contexts of whoever runs it. */
const env = { DOCKER_CONFIG: '/nonexistent', DOCKER_CONTEXT: '' };
const common = { testTimeout: 120_000, hookTimeout: 120_000, env };

export default defineConfig({
  test: {
    // Many tests mostly wait for processes and servers, so one more than two cores keeps both busy.
    maxWorkers: 3,
    projects: [
      { test: { name: 'default', include: ['test/**/*.test.ts'], exclude: ['test/servers/**'], ...common } },
      ...servers.map((name) => ({ test: { name, include: [`test/servers/${name}/**/*.test.ts`], ...common } })),
      {
        test: {
          name: 'docker',
          include: [
            'test/servers/docker/*.test.ts',
            ...onBothEngines.map((name) => `test/servers/podman/${name}.test.ts`),
          ],
          ...common,
          env: { ...env, TEST_ENGINE: 'docker' },
        },
      },
    ],
  },
});
