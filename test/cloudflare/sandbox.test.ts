import { spawnSync } from 'node:child_process';
import { expect, onTestFinished, test, vi } from 'vitest';
import { cloudflareSandboxHost } from '../../backends/cloudflare/index.js';
import { containerOf, settingsOf } from '../../backends/cloudflare/sandbox-settings.js';
import { root } from '../project/sources.js';

const given = { baseUrl: 'https://sandboxes.invalid', token: 'made-up' };
const GIB = 2 ** 30;

test("the Worker compiles against Cloudflare's types", () => {
  const tsc = spawnSync('node_modules/.bin/tsc', ['-p', 'backends/cloudflare/worker'], { cwd: root, encoding: 'utf8' });
  expect([tsc.status, tsc.stdout]).toEqual([0, '']);
});

test("a missing address or token is refused by its variable's name, and the account's API token is not used", () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('CLOSEOUT_CLOUDFLARE_URL', undefined);
  vi.stubEnv('CLOSEOUT_CLOUDFLARE_TOKEN', '');
  vi.stubEnv('CLOUDFLARE_API_TOKEN', 'made-up');
  expect(() => cloudflareSandboxHost()).toThrow(/CLOSEOUT_CLOUDFLARE_URL.*CLOSEOUT_CLOUDFLARE_TOKEN/);
  vi.stubEnv('CLOSEOUT_CLOUDFLARE_URL', 'https://sandboxes.invalid/\r\n');
  expect(() => cloudflareSandboxHost()).toThrow(/^Set CLOSEOUT_CLOUDFLARE_TOKEN/);
  expect(cloudflareSandboxHost({ token: 'made-up' }).scope).toBe('https://sandboxes.invalid');
});

test.each([
  [{}, 'standard-1'],
  [{ size: 'lite' }, 'lite'],
  [{ cpus: 1.5 }, 'standard-3'],
  [{ memoryBytes: 6 * GIB }, 'standard-2'],
  [{ memoryBytes: GIB / 4 }, 'standard-1'],
  [{ cpus: 0.05, memoryBytes: GIB / 4 }, 'lite'],
  [{ cpus: 1, memoryBytes: 12 * GIB }, 'standard-4'],
])('the params %o give the size %s', (params, size) => {
  expect(containerOf(settingsOf(given), params).size).toBe(size);
});

test("a request's params come before the host's options", () => {
  const settings = settingsOf({ ...given, image: 'a', size: 'lite', network: 'none', user: 'app' });
  expect(containerOf(settings, {})).toEqual({ image: 'a', size: 'lite', internet: false, user: 'app' });
  const params = { image: 'b', size: 'standard-2', network: 'internet', user: 'root' };
  expect(containerOf(settings, params)).toEqual({ image: 'b', size: 'standard-2', internet: true, user: 'root' });
});

test.each([
  [{ baseUrl: 'https://elsewhere.invalid' }, 'no option called "baseUrl"'],
  [{ mounts: ['/a:/b'] }, 'no option called "mounts"'],
  [{ size: 'basic' }, 'size must be one of lite, standard-1'],
  [{ network: 'bridge' }, 'network must be internet or none'],
  [{ cpus: 8 }, '4 CPUs and 12 GiB'],
  [{ cpus: 1, size: 'lite' }, 'not both'],
])('the params %o are refused', (params, words) => {
  expect(() => cloudflareSandboxHost(given).check?.(params)).toThrow(words);
});
