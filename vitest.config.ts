import { defineConfig } from 'vitest/config';

/** Each of these starts a server of its own, and has its own npm script. */
const servers = ['postgres', 'kubernetes', 'browser', 'isolate', 'package', 'ssh'];
const containerTests = (...names: string[]) => names.map((name) => `test/servers/podman/${name}.test.ts`);
/** The tests of the container host in which the engine makes a difference. */
const onBothEngines = containerTests('conformance', 'engine', 'mounts', 'pulls', 'session-calls', 'task');
/** These start many containers, which Docker Engine does in a third of the time. */
const onDockerAlone = containerTests('files', 'interactive', 'phases');
/** No test may read the logins and contexts of whoever runs it. */
const env = { DOCKER_CONFIG: '/nonexistent', DOCKER_CONTEXT: '' };
// Node itself loads the built package, which runs half as fast again as through Vitest. The long searches use that.
const common = { testTimeout: 180_000, hookTimeout: 180_000, env, server: { deps: { external: [/\/dist\//] } } };

export default defineConfig({
  test: {
    // Many tests mostly wait for processes and servers, so it takes four to keep two cores busy.
    maxWorkers: 4,
    projects: [
      { test: { name: 'default', include: ['test/**/*.test.ts'], exclude: ['test/servers/**'], ...common } },
      ...servers.map((name) => ({ test: { name, include: [`test/servers/${name}/**/*.test.ts`], ...common } })),
      { test: { name: 'podman', include: containerTests('*'), exclude: onDockerAlone, ...common } },
      {
        test: {
          name: 'docker',
          include: ['test/servers/docker/*.test.ts', ...onBothEngines, ...onDockerAlone],
          ...common,
          env: { ...env, TEST_ENGINE: 'docker' },
        },
      },
    ],
  },
});
