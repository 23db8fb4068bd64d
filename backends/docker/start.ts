import { randomUUID } from 'node:crypto';
import { ProviderError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import type { TaskSpec } from '../host.js';
import {
  commandScript,
  exportLines,
  maskedJson,
  surroundings,
  taskExports,
  taskVariables,
  words,
} from '../kit/scripts.js';
import { type Entry, statPath, writeArchive } from './archive.js';
import { ROOT_FOLDER, type Waiting } from './boot.js';
import { awaitEnd, lifecycleOf, needContainer, pathOf, pollEngine, signalContainer, type Target } from './container.js';
import { readHistory, type TaskInfo } from './history.js';
import {
  BOOTED,
  CONTROL,
  exitMark,
  GRACE_MS,
  KILLED_STATUS,
  PROGRAM,
  ROOT,
  RUN_PHASES,
  SERVE,
  SHUT_OUT_SIGNAL,
  SYSTEM_PATH,
  WORKSPACE,
} from './supervisor.js';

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
 * The files that describe a task to the supervisor. Each try has a folder of its own, and `complete` comes last, so
 * that the supervisor never reads half a task.
 */
function filesOf(task: TaskSpec, info: TaskInfo): Entry[] {
  const folder = `task-${randomUUID()}`;
  const file = ([name, text]: readonly [string, string]): Entry => ({
    header: { name: `${folder}/${name}`, mode: 0o600 },
    body: Buffer.from(text),
  });
  const { secrets, stdin } = task;
  const path = `${CONTROL}/${folder}`;
  return [
    { header: { name: folder, type: 'directory', mode: 0o700 } },
    ...Object.entries(secrets.files ?? {}).map(([name, { content }]) => file([`secret-${name}`, content])),
    ...(stdin ? [{ header: { name: `${folder}/stdin`, mode: 0o400, size: stdin.bytes }, body: stdin.read() }] : []),
    ...Object.entries(scriptsOf(task, info, path)).map(file),
    file(['complete', '']),
  ];
}

/** The task as the kit's scripts take it. Process 1 runs `task.sh`, and removes it before the task starts. */
function scriptsOf(task: TaskSpec, info: TaskInfo, path: string): Record<string, string> {
  const variables = taskVariables(task);
  const env = [
    `PATH=\${PATH%:${SYSTEM_PATH}}\n`,
    surroundings(task, ROOT),
    `[ -d "$TMPDIR" ] || ${exportLines({ TMPDIR: `${ROOT}/tmp` })}`,
    taskExports(task, (name) => `${path}/secret-${name}`),
  ].join('');
  const facts = `${variables} co_facts=${words(JSON.stringify(info))} co_control=${CONTROL} co_workspace=${WORKSPACE}\n`;
  if (task.phases.length === 0) {
    const script = `${facts}co_task_folder=${path} co_variables=${words(variables)}\n${SERVE}`;
    return { 'program.sh': PROGRAM, 'masked.json': maskedJson(task), 'env.sh': env, 'task.sh': script };
  }
  const phases = task.phases.map(({ argv }, index) => `co_phase_${index}=${words(commandScript({ argv }))}\n`);
  const input = `exec 6<${task.stdin ? `${path}/stdin` : '/dev/null'}\n`;
  return { 'task.sh': `${facts}co_env=${words(env)}\n${phases.join('')}${input}${RUN_PHASES}` };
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
