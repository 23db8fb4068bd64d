import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { ProviderError } from '../../events/errors.js';
import { pathPrefixes } from '../file-patterns.js';
import type { ExecResult, ExecSpec, Session, TaskSpec } from '../host.js';
import type { CallContext } from '../provider.js';
import { readArchive, statPath, writeArchive } from './archive.js';
import { needWaiting } from './boot.js';
import { Channel } from './channel.js';
import { awaitEnd, lifecycleOf, needContainer, type Target } from './container.js';
import { asEngineFailure } from './engine.js';
import { checkedPath } from './files.js';
import { readHistory } from './history.js';
import { reportOf, writeFinish } from './report.js';
import { endingOf, exportsOf, quote, withNonShellVariables } from './shell.js';
import { killContainer, startTask } from './start.js';
import { CONTROL, KEPT_BYTES, NOTE_PREFIX, ROOT, scriptArgv, TAIL_BYTES } from './supervisor.js';

/** How long the engine may take to see the end of a container whose streams have closed. */
const SETTLE_MS = 5000;
const CALL_TIMEOUT_MS = 10 * 60_000;
/** The status with which `write-file.sh` says that a symlink is in the way. */
const SYMLINK_STATUS = 3;
/** The status with which it says that the path cannot be opened for writing. */
const UNWRITABLE_STATUS = 4;

/** Commands go through the supervisor's standard input and not through the engine's exec, which would show them. */
export async function openSession(first: Target, task: TaskSpec, count: CallContext['count']): Promise<Session> {
  const waiting = await needWaiting(first);
  const channel = await Channel.open(first);
  try {
    await startTask(first, waiting, task);
    if (!(await readHistory(first)).start) throw new ProviderError('refused', 'The task was stopped before it began.');
  } catch (error) {
    channel.close();
    throw error;
  }
  // The session outlives the call that opened it, and so that call's signal.
  const target = (): Target => ({ ...first, signal: AbortSignal.timeout(CALL_TIMEOUT_MS) });
  const isAlive = async (): Promise<boolean> => lifecycleOf((await needContainer(target())).State.Status) === 'alive';
  let finishedWith: number | undefined;
  let isFinishWritten = false;

  /** Does the engine's part of a call, once the caller's part has been checked. */
  async function whileRunning<Value>(work: () => Promise<Value>): Promise<Value> {
    if (finishedWith !== undefined) throw new ProviderError('refused', 'The task has ended.');
    return needRunning().then(work).catch(asEngineFailure);
  }

  async function needRunning(): Promise<void> {
    if (!(await isAlive())) throw new Error('The task has ended.');
    if (!channel.isOpen) throw new Error('The connection to the container broke, so no more commands can be sent.');
  }

  /** The line that has the supervisor run a command. */
  function lineOf(id: string, { argv, env = {}, cwd = '.' }: ExecSpec): string {
    if (argv.length === 0) throw new ProviderError('refused', 'A command needs at least a program in its argv.');
    const words = [id, checkedPath(cwd), exportsOf(env), ...withNonShellVariables({ ...task.env, ...env }, argv)];
    return `co_command ${quote(...words)}`;
  }

  /** The command's status, or null if it was cut off. */
  async function run(id: string, line: string): Promise<number | null> {
    const streams = new Set<string>();
    const status = await channel.ask(line, ({ stream, note }) =>
      note.startsWith(`done ${id} `) && streams.add(stream).size === 2 ? Number(note.split(' ')[2]) : undefined,
    );
    if (status !== null || channel.isOpen) return status;
    await awaitEnd(target(), SETTLE_MS);
    if (await isAlive()) throw new Error('The connection to the container broke. The command may still be running.');
    return null;
  }

  return {
    async exec(spec) {
      const id = randomUUID();
      const line = lineOf(id, { ...spec, cwd: spec.cwd ?? task.workdir });
      return whileRunning(async () => {
        const status = await run(id, line);
        await channel.ask(`co_collect ${id}`, ({ note }) => note === `collected ${id}` || undefined);
        const output = await outputOf(target(), id);
        channel.send(`co_forget ${id}`);
        return { ...(status === null ? { exitCode: null, signal: 'SIGKILL' } : endingOf(status)), ...output };
      });
    },

    async writeFile(text, bytes) {
      const path = checkedPath(text);
      const id = randomUUID();
      const args = [
        SYMLINK_STATUS,
        UNWRITABLE_STATUS,
        `${ROOT}/${id}`,
        path,
        posix.dirname(path),
        ...pathPrefixes(path),
      ];
      const line = lineOf(id, { argv: scriptArgv('writeFile', ...args.map(String)) });
      const status = await whileRunning(async () => {
        await writeArchive(target(), ROOT, [{ header: { name: id, mode: 0o600, ...waiting.owner }, body: bytes }]);
        return run(id, line);
      });
      channel.send(`co_forget ${id}`);
      if (status === 0) return;
      const cannot = `Cannot write ${JSON.stringify(path)}`;
      if (status === SYMLINK_STATUS) throw new ProviderError('refused', `${cannot}: a symlink is in the way.`);
      if (status === UNWRITABLE_STATUS)
        throw new ProviderError('refused', `${cannot}: it is not a file that the task may write.`);
      throw new Error(`${cannot}: the copy in the container ${status === null ? 'was cut off' : `exited ${status}`}.`);
    },

    // Any step can fail and the call be repeated, so the container is never killed before it holds the exit code.
    async finish(exitCode) {
      finishedWith ??= exitCode;
      try {
        if (!isFinishWritten && (await isAlive())) await writeFinish(target(), waiting.container, finishedWith);
        isFinishWritten = true;
        await killContainer(target());
        return await reportOf(target(), count);
      } finally {
        channel.close();
      }
    },
  };
}

async function outputOf(target: Target, id: string): Promise<Omit<ExecResult, 'exitCode' | 'signal'>> {
  const output = { stdout: '', stderr: '', truncated: false };
  const folder = `${CONTROL}/${id}`;
  try {
    for await (const { header, body } of readArchive(target, folder)) {
      const stream = posix.relative(folder, header.name);
      if (stream !== 'stdout' && stream !== 'stderr') continue;
      let kept: Buffer = Buffer.alloc(0);
      for await (const piece of body) kept = Buffer.concat([kept, piece]).subarray(-KEPT_BYTES);
      // What follows the note is from children that the command left running.
      const end = kept.lastIndexOf(`${NOTE_PREFIX}done ${id} `);
      const own = end === -1 ? kept : kept.subarray(0, end);
      output[stream] = own.subarray(-TAIL_BYTES).toString();
      output.truncated ||= own.length > TAIL_BYTES || kept.length === KEPT_BYTES;
    }
  } catch (error) {
    // The container can end before the command has a folder.
    if (await statPath(target, folder)) throw error;
  }
  return output;
}
