import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { checkHost } from '../../verify/testing/conformance/index.js';
import { folderSandboxes } from './folder-host.js';

test.concurrent.for([
  { shell: 'dash', plain: true },
  { shell: 'bash', plain: false },
  { shell: 'busybox', plain: false },
])('a host on the kit passes the conformance suite under $shell, with a plain user: $plain', async (options) => {
  const { host, dir } = folderSandboxes(options);
  const { ok, summary } = await checkHost(host);
  expect(ok, summary).toBe(true);
  expect(summary).not.toMatch(/does not apply; (the host|"listFiles")/);
  expect(readdirSync(dir)).toEqual([]);
});
