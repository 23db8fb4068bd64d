import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, type TestContext, test } from 'vitest';
import { denied, startCloudflare } from '../../cloudflare/stand-in.js';
import { runScript } from '../../embed/run-example.js';
import { answering } from '../../github/loopback.js';
import { startEngine } from '../podman/engine.js';
import { deployWorker, importDefaultImage } from './workerd.js';

const engine = await startEngine();
afterAll(engine.stop);

// The image gets this machine's Node, so that the handshake and the build are real.
const libraries = `${execFileSync('ldd', [process.execPath])}`.match(/\/\S+/g) ?? [];
const files = Object.fromEntries(libraries.map((path) => [path, readFileSync(path)]));
await importDefaultImage(engine, { files: { ...files, '/bin/node': readFileSync(process.execPath) } });

async function setUp(t: TestContext) {
  const [worker, api] = [await deployWorker(t, engine), await startCloudflare()];
  t.onTestFinished(api.close);
  const dir = mkdtempSync(join(engine.dir, 'proof-'));
  const variables = {
    ...worker.env,
    CLOUDFLARE_API_BASE_URL: api.options.baseUrl,
    CLOUDFLARE_API_TOKEN: api.options.token,
    CLOUDFLARE_ACCOUNT_ID: api.options.accountId,
    STAGING_WORKER: api.options.worker,
  };
  async function prove(flags: string[], more = {}) {
    const args = [api.candidate, '--node', process.versions.node, ...flags];
    const result = await runScript('examples/build-proof/main.js', args, { ...variables, ...more });
    return { ...result, verdict: result.stdout ? JSON.parse(result.stdout) : expect.fail(result.stderr) };
  }
  const isRestored = async () => expect([api.active(), await worker.containers()]).toEqual([[api.baseline], []]);
  return { worker, api, dir, variables, prove, isRestored };
}

test('the build runs while the version is staged, and all three verdicts are good', async (t) => {
  const { worker, api, dir, prove, isRestored } = await setUp(t);
  const served = new Set<string>();
  worker.gateway.fault = ({ method }) => void (method === 'POST' && served.add(`${api.active()}`));
  const { code, verdict, left } = await prove(['--out', dir]);

  expect([code, verdict, left]).toEqual([0, { workload: 'none', evidence: 'passed', recovery: 'complete' }, []]);
  expect([...served]).toEqual([api.candidate]);
  const manifest = JSON.parse(readFileSync(join(dir, 'dist/manifest.json'), 'utf8'));
  expect(manifest).toMatchObject({ version: api.candidate, node: process.versions.node });
  await isRestored();
});

test('a sandbox with another Node than the pinned one is given no input', async (t) => {
  const { worker, prove, isRestored } = await setUp(t);
  const { code, verdict, stderr } = await prove(['--node', '1.2.3']);

  expect([code, verdict]).toEqual([1, { workload: 'other', evidence: 'failed', recovery: 'complete' }]);
  expect(stderr).toContain(`tool node is ${process.versions.node}, but 1.2.3 is pinned`);
  expect(worker.gateway.seen.filter(({ url }) => url.includes('upload-'))).toEqual([]);
  await isRestored();
});

test('a build that passes its deadline is a timeout with no evidence, and the old version comes back', async (t) => {
  const { dir, prove, isRestored } = await setUp(t);
  writeFileSync(join(dir, 'build.mjs'), 'setInterval(() => {}, 1000);');
  const { code, verdict } = await prove(['--project', dir, '--seconds', '1']);

  expect([code, verdict]).toEqual([1, { workload: 'timeout', evidence: 'failed', recovery: 'complete' }]);
  await isRestored();
});

test('a restore that is refused fails only the recovery, and the printed cleanup completes it', async (t) => {
  const { worker, api, dir, variables, prove, isRestored } = await setUp(t);
  worker.gateway.fault = ({ method }) => void (method === 'POST' && api.inject(answering('POST', denied)));
  const { code, verdict, stderr } = await prove([], { TMPDIR: dir });

  expect([code, verdict]).toEqual([1, { workload: 'none', evidence: 'passed', recovery: 'incomplete' }]);
  expect(stderr).toContain(`wrangler rollback ${api.baseline} --name app-staging\n`);
  worker.gateway.fault = undefined;
  api.inject();
  const args = /Next: closeout (cleanup.*) (--store) (.+) (--config) (.+)/.exec(stderr)?.slice(1) ?? [];
  const cleanup = await runScript('dist/cli/main.js', [...args[0].split(' '), ...args.slice(1)], variables);
  expect(cleanup).toMatchObject({ code: 0 });
  await isRestored();
});
