import { ProviderError, refuseUnknown } from '../../events/errors.js';
import type { Resource } from '../../events/resource.js';
import type { FileListOptions, Host, TaskSpec } from '../host.js';
import { inputEntries } from '../input-files.js';
import { taskCalls } from '../protocol/calls.js';
import type { Control } from '../protocol/control.js';
import type { CallContext } from '../provider.js';
import { readingCalls } from '../read-files.js';
import { stateHome } from '../state-home.js';
import { isWhole } from '../supervisor/control-folder.js';
import type { Assignment } from '../supervisor/messages.js';
import { treeOf } from '../tar.js';
import type { OnStaged } from '../tree.js';
import { assignmentOf } from './assignment.js';
import { checkSandbox, INSIDE } from './bubblewrap.js';
import { readWorkspace } from './checkpoint.js';
import { localControl } from './control.js';
import { listFiles, readFile } from './files.js';
import { handshake } from './handshake.js';
import { layoutOf, makeFolders, markDeleting, removeTrees } from './layout.js';
import { requirePerl } from './programs.js';
import { CREATE_WINDOW_MS, Registry } from './registry.js';
import { resolveRoot, scopeOfRoot } from './root.js';
import { checkUserCanReach, hostOptionNames, type LocalHostOptions, settingsOf } from './settings.js';
import { tmpParentOf } from './short-tmp.js';
import { stage } from './stage.js';
import { isRunning, stopTask } from './stop.js';

/** Runs each task in a private folder on this machine, under the supervisor. A host's id is that folder's path. */
export function localHost(options: LocalHostOptions = {}): Host {
  refuseUnknown('localHost', options, hostOptionNames);
  const root = resolveRoot(options.root);
  const registry = new Registry(root, '');
  const runtimeId = options.runtimeId ?? `local-${process.platform}-${process.arch}`;
  const pin = { runtimeId, ...options.pin };
  const withRunning = (resource: Resource): Resource => ({ ...resource, running: isRunning(resource.id) });

  function whilePresent<Args extends unknown[], Value>(
    call: (id: string, ...args: Args) => Promise<Value>,
  ): (id: string, ...args: Args) => Promise<Value> {
    return (id, ...args) => registry.during(id, () => call(id, ...args));
  }

  function controlOf(id: string, context: CallContext): Control {
    const assign = (task: TaskSpec): Assignment =>
      assignmentOf(id, { ...task, assets: { ...pin.assets, ...task.assets } }, settingsOf(options, context.params));
    return localControl(registry, id, assign, context);
  }

  return {
    scope: scopeOfRoot(root),
    createWindowMs: CREATE_WINDOW_MS,
    pin,
    masksOutput: true,
    workspacePath: (id, params) => (settingsOf(options, params).isolate ? INSIDE : layoutOf(id)).workspace,
    async check(params) {
      const settings = settingsOf(options, params);
      requirePerl();
      if (settings.isolate) await checkSandbox(root, settings);
      else if (settings.user) checkUserCanReach(root, settings.user);
    },
    async create(intent) {
      const id = await registry.register(intent);
      makeFolders(id);
      return { id };
    },
    async inspect(id) {
      const resource = registry.read(id);
      return resource && withRunning(resource);
    },
    async list(query) {
      const page = await registry.list(query);
      return { ...page, resources: page.resources.map(withRunning) };
    },
    delete: (id, revision, { signal }) =>
      registry.remove(id, revision, async () => {
        if (isRunning(id)) await markDeleting(id);
        await stopTask(id, false, signal);
        // The control folder, which holds the claim, is removed last. So a supervisor that starts late never finds both
        // a free claim and a workspace.
        await removeTrees([tmpParentOf(id), id, layoutOf(id).control]);
      }),
    handshake: whilePresent((id, wanted, context) => {
      if (!isWhole(layoutOf(id).control)) throw new ProviderError('refused', `The create of ${id} was cut short.`);
      return handshake(runtimeId, [pin, wanted], context);
    }),
    stage: whilePresent((id, input, { signal }, onStaged?: OnStaged) =>
      stage(id, input && inputEntries(input, [stateHome(), root], signal), signal, onStaged),
    ),
    ...taskCalls(controlOf),
    listFiles: whilePresent((id, pattern, limit, { signal }, listing?: FileListOptions) =>
      listFiles(id, pattern, limit, signal, listing),
    ),
    ...readingCalls(whilePresent((id, path, maxBytes) => readFile(id, path, maxBytes))),
    readWorkspace: whilePresent(async (id, { signal }) => readWorkspace(id, signal)),
    writeWorkspace: whilePresent((id, archive, { signal }, onStaged?: OnStaged) =>
      stage(id, treeOf(archive), signal, onStaged),
    ),
  };
}
