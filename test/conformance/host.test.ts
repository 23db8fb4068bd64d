import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { checkHost } from '../../verify/testing/conformance/index.js';
import { fails, idle, killed, shellArgv, succeeds } from '../../verify/testing/conformance/probes.js';
import { rulesWith } from './adapters.js';
import { smallHost } from './small-host.js';

const OTHER_BULK_RULES = ['bulk-limit-holds', 'bulk-refusal-costs-no-other', 'bulk-bytes-may-go-unread'];
const CHECKPOINT_RULES = ['checkpoint-holds-the-workspace', 'checkpoint-is-restored'];
const CUT_OFF_RULES = ['timeout-ends-one-command', 'kill-ends-one-command'];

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

test('a host with only the required calls passes, and each optional rule is listed as not applying', async () => {
  const { host, options } = smallHost();
  const required = {
    ...host,
    stage: (id, input, context) => host.stage(id, input, context),
    listFiles: (id, pattern, limit, context) => host.listFiles(id, pattern, limit, context),
    readFiles: undefined,
    readWorkspace: undefined,
    writeWorkspace: undefined,
    sessions: undefined,
  };
  const result = await checkHost(required, options);
  result.assert({ complete: true });
  expect(rulesWith('not-applicable', result)).toEqual([
    'staged-files-are-told',
    'modes-are-listed',
    'exclusions-are-not-listed',
    'inside-links-are-kept',
    'outside-links-are-marked',
    'empty-folders-are-listed',
    'bulk-read-is-exact',
    ...OTHER_BULK_RULES,
    ...CHECKPOINT_RULES,
    'command-runs-once',
    'command-id-is-not-reused',
    'command-output-is-masked',
    ...CUT_OFF_RULES,
    'finish-can-be-repeated',
  ]);
});

test('an "argv" that cannot show what is executable has that rule listed as not applying', async () => {
  const { host, options } = smallHost();
  const argv = (probe) => options.argv({ ...probe, showsExecutable: undefined });
  const result = await checkHost(host, { ...options, argv });
  result.assert({ complete: true });
  expect(rulesWith('not-applicable', result)).toEqual(['input-keeps-its-modes']);
});

test('a host whose stage copies nothing is caught', async () => {
  const { host, options } = smallHost();
  const result = await checkHost({ ...host, stage: (id) => host.stage(id, null) }, options);
  expect(result.summary).toContain('saw: bin/run.sh gave {"refused":"not-found"}, not {"bytes":10,');
});

test('the folders that the suite makes on this machine are removed, also after a broken rule', async () => {
  const dir = scratch();
  vi.stubEnv('TMPDIR', dir);
  onTestFinished(() => vi.unstubAllEnvs());
  const { host, options } = smallHost('writes through a link, and then throws');
  expect((await checkHost(host, options)).ok).toBe(false);
  expect(readdirSync(dir)).toEqual([]);
});

test.each([
  ['defaults the exit code to 0', ['missing-exit-code-is-not-zero', 'stop-ends-the-tree']],
  ['misses the deadline', ['deadline-holds', 'session-keeps-the-deadline']],
  ['starts a task twice', ['task-starts-once']],
  ['executes after stop', ['stop-shuts-out-execute']],
  ['follows symlinks', ['symlinks-stay-in']],
  ['ends the task with the wait', ['task-outlives-the-wait', 'deadline-holds']],
  ['leaves children running', ['stop-ends-the-tree', 'deadline-holds', 'session-keeps-the-deadline', ...CUT_OFF_RULES]],
  ['hides dot files', ['files-are-listed']],
  ['ignores the byte limit', ['byte-limit-holds']],
  ['runs commands after finish', ['session-ends-at-finish']],
  ['lets finish undo a timeout', ['session-keeps-the-deadline']],
  ['stages files as text', ['input-is-copied', 'checkpoint-holds-the-workspace']],
  ['lets the task write to the input folder', ['input-is-copied']],
  ['leaves bytes out of the digest', ['digest-follows-the-input']],
  ['leaves modes out of the digest', ['digest-follows-the-input']],
  ['stages over what is there', ['stage-leaves-no-stale-file', 'checkpoint-is-restored']],
  ["ignores the input's exclusions", ['excluded-input-stays-out', 'staged-files-are-told']],
  ['stages without modes', ['input-keeps-its-modes', 'modes-are-listed', 'checkpoint-holds-the-workspace']],
  ['stages without links', ['input-keeps-its-links', 'checkpoint-holds-the-workspace']],
  ['tells of a wrong hash', ['staged-files-are-told']],
  ['runs only the first phase', ['phases-run-in-order', 'failed-phase-ends-the-task']],
  ['swaps two phases', ['phases-run-in-order']],
  ['gives only the first phase its variables', ['phases-run-in-order', 'failed-phase-ends-the-task']],
  ['goes on after a failed phase', ['failed-phase-ends-the-task']],
  ['lists one mode for all', ['modes-are-listed']],
  ["ignores a listing's exclusions", ['exclusions-are-not-listed']],
  ['excludes after the limit', ['exclusions-are-not-listed']],
  ['never keeps links', ['inside-links-are-kept']],
  ['always keeps links', ['inside-links-are-kept']],
  ['takes every link for an inside one', ['outside-links-are-marked']],
  ['lists no empty folder', ['empty-folders-are-listed']],
  ['streams a file twice', ['bulk-read-is-exact', ...OTHER_BULK_RULES]],
  ['streams a wrong hash', ['bulk-read-is-exact', ...OTHER_BULK_RULES]],
  ['streams past the limit', ['bulk-limit-holds']],
  ['ends the stream at a missing file', ['bulk-refusal-costs-no-other']],
  ['streams files from under a link', ['bulk-refusal-costs-no-other']],
  ['streams unread bytes as the next file', ['bulk-bytes-may-go-unread']],
  ['packs without modes', ['checkpoint-holds-the-workspace']],
  ['packs with a wrong hash', CHECKPOINT_RULES],
  ['restores without links', ['checkpoint-is-restored']],
  ['restores without modes', ['checkpoint-is-restored']],
  ['writes through a link, on another machine', ['written-files-stay-in']],
  ['writes through a link, and then throws', ['written-files-stay-in']],
  ['runs a repeated command again', ['command-runs-once']],
  ["gives a command's output only once", ['command-runs-once', 'finish-can-be-repeated']],
  ['takes another command for a repeat', ['command-id-is-not-reused']],
  ['does not sort the error for a taken id', ['command-id-is-not-reused']],
  ["masks only a command's stdout", ['command-output-is-masked']],
  ["ignores a command's timeout", ['timeout-ends-one-command']],
  ['ends every command at a timeout', ['timeout-ends-one-command']],
  ['ignores a kill', ['kill-ends-one-command']],
  ['ends every command at a kill', ['kill-ends-one-command']],
  ['calls a kill a timeout', ['kill-ends-one-command']],
  ['gives a command that was cut off exit code 0', CUT_OFF_RULES],
  ['lets a second finish change the exit code', ['finish-can-be-repeated']],
  ['refuses a second finish', ['finish-can-be-repeated']],
  ['forgets its commands at finish', ['finish-can-be-repeated']],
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

test('in a real shell, a probe makes its folders and shows what is executable', () => {
  const dir = scratch();
  writeFileSync(join(dir, 'a program'), '', { mode: 0o700 });
  writeFileSync(join(dir, 'data'), '');
  const probe = { ...idle, folders: ['new/empty'], showsExecutable: ['a program', 'data'] };
  expect(run(probe, dir).stdout).toBe('a program: yes\ndata: no\n');
  expect(readdirSync(join(dir, 'new/empty'))).toEqual([]);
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
