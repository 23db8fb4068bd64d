// A closeout sandbox as a session of the OpenAI Agents SDK, for its shell and filesystem capabilities.
import { posix } from 'node:path';
import { applyDiff } from '@openai/agents-core';
import { Manifest } from '@openai/agents-core/sandbox';
// The SDK exports these for sandbox providers. They may change between its versions.
import { imageOutputFromBytes, truncateOutput } from '@openai/agents-core/sandbox/internal';

/** Tells the model why an edit failed. */
const told = (edit) => (operation) => edit(operation).catch((error) => ({ status: 'failed', output: error.message }));

function refuseUser(runAs) {
  if (runAs) throw new Error('A closeout session has one user, which its backend sets. Remove runAs.');
}

/**
 * The SDK leaves a session that it is given open, so the caller finishes it, with a verdict, and gets the record.
 * Give the agent no manifest: files and variables come from the request to `open`.
 * @param {import('closeout').Sandbox} sandbox
 * @returns {import('@openai/agents-core/sandbox').SandboxSession}
 */
export function agentSession(sandbox, { timeoutMs = 120_000 } = {}) {
  async function remove(path) {
    const { exitCode, stderr } = await sandbox.exec(['rm', '--', path]);
    if (exitCode !== 0) throw new Error(stderr);
  }

  const editor = {
    createFile: told(async ({ path, diff }) => sandbox.writeFile(path, applyDiff('', diff, 'create'))),
    updateFile: told(async ({ path, diff, moveTo }) => {
      const target = moveTo || path;
      await sandbox.writeFile(target, applyDiff(`${await sandbox.readFile(path)}`, diff));
      if (posix.resolve(sandbox.root, target) !== posix.resolve(sandbox.root, path)) await remove(path);
    }),
    deleteFile: told(async ({ path }) => {
      // The read refuses a path that is outside the workspace, which rm would not.
      await sandbox.readFile(path);
      await remove(path);
    }),
  };

  return {
    state: { manifest: new Manifest({ root: sandbox.root }) },
    // There is no terminal, so a command runs to its end or its timeout.
    async execCommand({ cmd, workdir, shell, maxOutputTokens = 10_000, runAs }) {
      refuseUser(runAs);
      const result = await sandbox.exec([shell || 'sh', '-c', cmd], { cwd: workdir || undefined, timeoutMs });
      const ending = result.timedOut
        ? `timed out after ${timeoutMs} ms`
        : `exited with ${result.exitCode ?? result.signal}`;
      const { text } = truncateOutput(result.stdout + result.stderr, maxOutputTokens);
      return `Process ${ending}\nOutput${result.truncated ? ' (its start is cut)' : ''}:\n${text}`;
    },
    viewImage: async ({ path }) => imageOutputFromBytes(path, await sandbox.readFile(path)),
    createEditor(runAs) {
      refuseUser(runAs);
      return editor;
    },
  };
}
