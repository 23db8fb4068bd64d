import { existsSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { checkEnv, refuse } from '../checks.js';
import type { TaskSpec } from '../host.js';
import { secretValues } from '../mask.js';
import { homeFoldersAbove } from '../mounts.js';
import { controlFiles } from '../supervisor/control-folder.js';
import type { Assignment } from '../supervisor/messages.js';
import { INSIDE, sandboxCommand } from './bubblewrap.js';
import { layoutOf } from './layout.js';
import { inheritedEnv, requirePerl } from './programs.js';
import type { Settings } from './settings.js';
import { canWriteSystemTmp, tmpParentOf } from './short-tmp.js';
import { findToolchains } from './toolchains.js';

/** Spells out a task for the supervisor: its environment, its secret files and its sandbox. */
export function assignmentOf(id: string, task: TaskSpec, settings: Settings): Assignment {
  const layout = layoutOf(id);
  const seen = settings.isolate ? INSIDE : { ...layout, pipes: controlFiles(layout.control).pipes };
  const canUseLocalPaths = !settings.isolate && !settings.user;
  const files = Object.entries(task.secrets.files ?? {});
  const fileEnv: Record<string, string> = {};
  const secretFiles: { path: string; content: string }[] = [];
  for (const [name, { content, localPath }] of files) {
    if (!/^\w+$/.test(name)) refuse(`${JSON.stringify(name)} cannot name a secret file. Use letters, digits and _.`);
    if (localPath !== undefined && canUseLocalPaths) {
      fileEnv[name] = localPath;
      continue;
    }
    fileEnv[name] = join(seen.secrets, name);
    secretFiles.push({ path: join(layout.secrets, name), content });
    // A key keeps its public half beside it, wherever the task finds it.
    if (localPath !== undefined && existsSync(`${localPath}.pub`)) {
      secretFiles.push({
        path: join(layout.secrets, `${name}.pub`),
        content: readFileSync(`${localPath}.pub`, 'utf8'),
      });
    }
  }
  const tmpParent = !settings.isolate && canWriteSystemTmp() ? tmpParentOf(id) : null;
  const shortTmp = tmpParent && join(tmpParent, 'tmp');
  const gitBarriers = settings.isolate ? [] : [id, ...(tmpParent ? [tmpParent] : [])];
  const homeFolders = homeFoldersAbove(settings.mounts.map(({ target }) => target));
  const env = {
    ...inheritedEnv(),
    ...findToolchains().env,
    HOME: seen.home,
    TMPDIR: shortTmp ?? seen.tmp,
    // With this, git stops short of the barriers, and gives its usual message.
    ...(settings.isolate ? {} : { GIT_CEILING_DIRECTORIES: gitBarriers.join(':') }),
    ...task.env,
    ...task.secrets.env,
    ...fileEnv,
    CLOSEOUT_RUN_ID: task.runId,
  };
  checkEnv(env);
  return {
    controlDir: layout.control,
    phases: task.phases,
    deadlineMs: Math.ceil(task.deadlineMs),
    workdir: task.workdir,
    env,
    masked: secretValues(task.secrets),
    secretFiles,
    assets: task.assets,
    user: settings.user,
    taskDir: id,
    tmpParent,
    folders: shortTmp ? [shortTmp] : homeFolders.map((folder) => join(layout.home, relative(INSIDE.home, folder))),
    gitBarriers,
    runner: {
      wrapper: settings.isolate ? sandboxCommand(id, settings, Object.keys(task.assets)) : [],
      perl: requirePerl(),
      workspace: seen.workspace,
      pipesDir: seen.pipes,
    },
  };
}
