import { defineConfig } from 'vitest/config';
import { isThorough } from './test/thorough.js';

/** Each of these starts a server of its own, and has its own npm script. */
const servers = ['postgres', 'kubernetes', 'browser', 'isolate', 'ssh', 'hosted'];
// A kubelet runs only in the namespaces that test/servers/pods/private.sh makes around Vitest.
if (process.env.CLOSEOUT_TEST_PODS) servers.push('pods');
const containerTests = (...names: string[]) => names.map((name) => `test/servers/podman/${name}.test.ts`);
/** The tests of the container host in which the engine makes a difference. */
const onBothEngines = containerTests('conformance', 'engine', 'pulls', 'task', 'upgrade');
/** These too, but they start many containers, which Podman does slowly. So CI runs them on Docker Engine alone. */
const long = containerTests('files', 'interactive', 'mounts', 'phases', 'session-calls');
/** These need no server, but start so many processes, or search so long, that `npm test` would pass three minutes. CI runs them. */
const slow = [
  'test/cli/!(run|values).test.ts',
  'test/conformance/example.test.ts',
  'test/crash/{contention,killed}.test.ts',
  'test/embed/examples.test.ts',
  'test/files/local.test.ts',
  'test/host-kit/{conformance,session-calls,suites,unreliable}.test.ts',
  'test/kit/service.test.ts',
  'test/local/{git,mask,output,patterns,phases,session-calls}.test.ts',
  'test/project/shapes.test.ts',
  'test/proof/{pool,reductions}.test.ts',
];
/** No test may read the logins and contexts of whoever runs it. */
const noLogins = { DOCKER_CONFIG: '/nonexistent', DOCKER_CONTEXT: '' };
/** Every Node process that a test starts would parse these certificates, and only the npm registry needs them. */
const env = { ...noLogins, NODE_EXTRA_CA_CERTS: '' };
const common = {
  testTimeout: 180_000,
  hookTimeout: 180_000,
  env,
  isolate: false,
  setupFiles: ['test/between-files.ts'],
  // Node itself loads the built package, which is quicker than Vitest's loader. The long searches use that.
  server: { deps: { external: [/\/dist\//] } },
};

export default defineConfig({
  test: {
    // Many tests mostly wait for processes and servers, so it takes four to keep two cores busy.
    maxWorkers: 4,
    projects: [
      { test: { name: 'default', include: ['test/**/*.test.ts'], exclude: ['test/servers/**', ...slow], ...common } },
      { test: { name: 'slow', include: slow, ...common } },
      ...servers.map((name) => ({ test: { name, include: [`test/servers/${name}/**/*.test.ts`], ...common } })),
      { test: { name: 'package', include: ['test/servers/package/*.test.ts'], ...common, env: noLogins } },
      {
        test: {
          name: 'cloudflare',
          include: ['test/servers/cloudflare/*.test.ts'],
          ...common,
          env: { ...env, TEST_ENGINE: 'docker' },
        },
      },
      { test: { name: 'podman', include: containerTests('*'), exclude: isThorough ? [] : long, ...common } },
      {
        test: {
          name: 'docker',
          include: ['test/servers/docker/*.test.ts', ...onBothEngines, ...long],
          ...common,
          env: { ...env, TEST_ENGINE: 'docker' },
        },
      },
    ],
  },
});
