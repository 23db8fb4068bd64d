import { defineConfig } from 'vitest/config';

/** Each of these starts a server of its own, and has its own npm script. */
const servers = ['postgres', 'podman', 'kubernetes', 'browser', 'isolate', 'package'];
const timeouts = { testTimeout: 120_000, hookTimeout: 120_000 };

export default defineConfig({
  test: {
    // Many tests mostly wait for processes and servers, so one more than two cores keeps both busy.
    maxWorkers: 3,
    projects: [
      { test: { name: 'default', include: ['test/**/*.test.ts'], exclude: ['test/servers/**'], ...timeouts } },
      ...servers.map((name) => ({ test: { name, include: [`test/servers/${name}/**/*.test.ts`], ...timeouts } })),
    ],
  },
});
