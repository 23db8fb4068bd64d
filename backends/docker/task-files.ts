import { randomUUID } from 'node:crypto';
import type { TaskSpec } from '../host.js';
import { commandScript, maskedJson, surroundings, taskVariables, words } from '../kit/scripts.js';
import type { Entry } from './archive.js';
import type { TaskInfo } from './history.js';
import { CONTROL, PROGRAM, RUN_PHASES, SERVE, SYSTEM_PATH, WORKSPACE } from './supervisor.js';

/**
 * The files that describe a task to the supervisor. Each try has a folder of its own, and `complete` comes last, so
 * that the supervisor never reads half a task.
 */
export function filesOf(task: TaskSpec, info: TaskInfo): Entry[] {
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
  const env = `PATH=\${PATH%:${SYSTEM_PATH}}\n${surroundings(task, (name) => `${path}/secret-${name}`)}`;
  const facts = `${variables} co_facts=${words(JSON.stringify(info))} co_control=${CONTROL} co_workspace=${WORKSPACE}\n`;
  if (task.phases.length === 0) {
    const script = `${facts}co_task_folder=${path} co_variables=${words(variables)}\n${SERVE}`;
    return { 'program.sh': PROGRAM, 'masked.json': maskedJson(task), 'env.sh': env, 'task.sh': script };
  }
  const phases = task.phases.map(({ argv }, index) => `co_phase_${index}=${words(commandScript({ argv }))}\n`);
  const input = `exec 6<${task.stdin ? `${path}/stdin` : '/dev/null'}\n`;
  return { 'task.sh': `${facts}co_env=${words(env)}\n${phases.join('')}${input}${RUN_PHASES}` };
}
