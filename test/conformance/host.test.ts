import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, readlinkSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { checkHost } from '../../verify/testing/conformance/index.js';
import { fails, killed, shellArgv, succeeds } from '../../verify/testing/conformance/probes.js';
import { rulesWith, smallHost } from './adapters.js';

test('a correct host passes every rule, and nothing is left', async () => {
  const { host, options, items } = smallHost();
  const result = await checkHost(host, options);
  expect(result.rules.filter(({ status }) => status !== 'passed')).toEqual([]);
  expect(items.size).toBe(0);
});

test('a host without interact has the session rules listed as not applying', async () => {
  const { host, options } = smallHost();
  const result = await checkHost({ ...host, interact: undefined }, options);
  expect(result.ok).toBe(true);
  expect(result.summary).toContain('session-runs-commands: does not apply; the host has no "interact"');
});

test.each([
  ['defaults the exit code to 0', ['missing-exit-code-is-not-zero', 'stop-ends-the-tree']],
  ['misses the deadline', ['deadline-holds', 'session-keeps-the-deadline']],
  ['starts a task twice', ['task-starts-once']],
  ['executes after stop', ['stop-shuts-out-execute']],
  ['follows symlinks', ['symlinks-stay-in']],
  ['ends the task with the wait', ['task-outlives-the-wait', 'deadline-holds']],
  ['leaves children running', ['stop-ends-the-tree', 'deadline-holds', 'session-keeps-the-deadline']],
  ['hides dot files', ['files-are-listed']],
  ['ignores the byte limit', ['byte-limit-holds']],
  ['runs commands after finish', ['session-ends-at-finish']],
  ['lets finish undo a timeout', ['session-keeps-the-deadline']],
])('a host that %s is caught, and nothing is left', async (defect, broken) => {
  const { host, options, items } = smallHost(defect);
  expect(rulesWith('broken', await checkHost(host, options))).toEqual(broken);
  expect(items.size).toBe(0);
});

function scratch() {
  const dir = mkdtempSync(join(tmpdir(), 'closeout-probe-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

function run(probe, cwd, env = {}) {
  const [program, ...args] = shellArgv(probe);
  return spawnSync(program, args, { cwd, env: { PATH: process.env.PATH, ...env }, encoding: 'utf8' });
}

test.each([fails, killed])('in a real shell, the probe "$name" does what its description says', (probe) => {
  const dir = scratch();
  const { exitCode: status, signal, stdout, stderr } = probe;
  expect(run(probe, dir)).toMatchObject({ status, signal, stdout, stderr });
  for (const [path, file] of Object.entries(probe.files)) {
    if (typeof file === 'string') expect(readFileSync(join(dir, path), 'utf8')).toBe(file);
    else expect(readlinkSync(join(dir, path))).toBe(file.symlink);
  }
});

test('the probe "succeeds" exits 0 only with every variable and secret', () => {
  const dir = scratch();
  const env = { ...succeeds.expectsEnv };
  for (const [name, text] of Object.entries(succeeds.expectsFiles)) {
    env[name] = join(dir, name);
    writeFileSync(env[name], text);
  }
  expect(run(succeeds, dir, env).status).toBe(0);
  for (const name of Object.keys(env)) expect(run(succeeds, dir, { ...env, [name]: 'other' }).status).toBe(9);
});
