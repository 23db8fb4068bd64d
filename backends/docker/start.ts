import { ProviderError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import type { TaskSpec } from '../host.js';
import { statPath, writeArchive } from './archive.js';
import { ROOT_FOLDER, type Waiting } from './boot.js';
import { awaitEnd, lifecycleOf, needContainer, pathOf, pollEngine, signalContainer, type Target } from './container.js';
import { readHistory, type TaskInfo } from './history.js';
import { BOOTED, CONTROL, exitMark, GRACE_MS, KILLED_STATUS, SHUT_OUT_SIGNAL } from './supervisor.js';
import { filesOf } from './task-files.js';

const MARK_TIMEOUT_MS = 10_000;

type Claim = 'started' | 'shut-out';

/** Starts the task, unless a stop gets there first. It returns once the task has either started or been shut out. */
export async function startTask(target: Target, { container, owner }: Waiting, task: TaskSpec): Promise<Claim> {
  const booted = await statPath(target, BOOTED);
  if (!booted) throw new ProviderError('refused', `The container has lost ${BOOTED}.`);
  const info: TaskInfo = {
    startedAt: container.State.StartedAt,
    bootedAtMs: booted.mtimeMs,
    deadlineMs: task.deadlineMs,
    phases: task.phases.map(({ name }) => name),
    hasFinally: task.phases.at(-1)?.always,
    assets: task.assets,
  };
  const entries = filesOf(task, info).map(({ header, body }) => ({ header: { ...header, ...owner }, body }));
  await writeArchive(target, CONTROL, entries);

  try {
    return await setEngineTimer(target, task.deadlineMs);
  } catch (cause) {
    // From here on, no failure may promise that nothing happened.
    throw new ProviderError('unknown', messageOf(cause), { cause });
  }
}

/**
 * Asks the engine to stop the container, with the whole deadline as its timeout. The stop signal starts the task, so
 * no task runs without this timer. It lives in the engine, out of the task's reach, and outlives the connection.
 */
async function setEngineTimer(target: Target, deadlineMs: number): Promise<Claim> {
  const call = {
    query: { t: Math.ceil((deadlineMs + GRACE_MS) / 1000) },
    // The request stays open until the container ends, because Docker 23.0 to 24.0.2 kills at once on a disconnect.
    signal: new AbortController().signal,
    onSocket: (socket: { unref(): void }): void => socket.unref(),
  };
  let failure: unknown;
  target.engine.status('POST', pathOf(target, '/stop'), call).catch((error: unknown) => {
    failure = error;
  });
  return pollEngine(target, async () => {
    const claim = await claimOf(target);
    if (claim === undefined && failure) throw failure;
    return claim;
  });
}

/**
 * Whether the task started or was shut out, or undefined while either can still happen. The log is read after the
 * state, so that for a container that has ended it is the whole log.
 */
async function claimOf(target: Target): Promise<Claim | undefined> {
  const lifecycle = lifecycleOf((await needContainer(target)).State.Status);
  if ((await readHistory(target)).start) return 'started';
  return lifecycle === 'alive' ? undefined : 'shut-out';
}

export async function stopTask(target: Target, unstartedOnly: boolean): Promise<Claim> {
  if (lifecycleOf((await needContainer(target)).State.Status) === 'created') {
    // A supervisor that finds this file exits at once.
    await writeArchive(target, '/', [ROOT_FOLDER, { header: { name: BOOTED.slice(1) } }]);
  }
  const claim = await pollEngine(target, async () => {
    const settled = await claimOf(target);
    // The signal is sent again and again, because a supervisor that is still booting does not hear it.
    if (settled === undefined) await signalContainer(target, SHUT_OUT_SIGNAL);
    return settled;
  });
  if (claim === 'started' && !unstartedOnly) {
    await markKill(target);
    await killContainer(target);
  }
  return claim;
}

/** Without the mark, a stopped task is reported as lost. That is no reason to let it run on, as when the disk is full. */
async function markKill(target: Target): Promise<void> {
  if (lifecycleOf((await needContainer(target)).State.Status) !== 'alive') return;
  const signal = AbortSignal.any([target.signal, AbortSignal.timeout(MARK_TIMEOUT_MS)]);
  await writeArchive({ ...target, signal }, '/', [{ header: { name: exitMark(KILLED_STATUS).slice(1) } }]).catch(
    () => {},
  );
}

/** Returns once the engine has seen process 1 go, which is after every other process. */
export async function killContainer(target: Target): Promise<void> {
  while (lifecycleOf((await needContainer(target)).State.Status) === 'alive') {
    await signalContainer(target, 'SIGKILL');
    await awaitEnd(target);
  }
}
