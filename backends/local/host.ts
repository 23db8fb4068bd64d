import { ProviderError, refuseUnknown } from '../../events/errors.js';
import type { Resource } from '../../events/resource.js';
import { unlessAborted } from '../../util/unless-aborted.js';
import type { FileListOptions, Host, TaskSpec } from '../host.js';
import { inputEntries } from '../input-files.js';
import type { CallContext } from '../provider.js';
import { readInTurn } from '../read-files.js';
import { interactThrough } from '../sessions.js';
import { isWhole } from '../supervisor/control.js';
import type { Assignment } from '../supervisor/messages.js';
import { treeOf } from '../tar.js';
import type { OnStaged } from '../tree.js';
import { assignmentOf } from './assignment.js';
import { checkSandbox, INSIDE } from './bubblewrap.js';
import { readWorkspace } from './checkpoint.js';
import { listFiles, readFile } from './files.js';
import { awaitOutput, awaitReport, unlessDeleting } from './follow.js';
import { handshake } from './handshake.js';
import { type Launched, launch, withStdin } from './launch.js';
import { layoutOf, makeFolders, markDeleting, removeTrees } from './layout.js';
import { requirePerl } from './programs.js';
import { CREATE_WINDOW_MS, Registry } from './registry.js';
import { resolveRoot, scopeOfRoot } from './root.js';
import { sessionCalls } from './sessions.js';
import { checkUserCanReach, hostOptionNames, type LocalHostOptions, settingsOf } from './settings.js';
import { tmpParentOf } from './short-tmp.js';
import { stage } from './stage.js';
import { stateHome } from './state-home.js';
import { isRunning, stopTask } from './stop.js';

/** Runs each task in a private folder on this machine, under the supervisor. A host's id is that folder's path. */
export function localHost(options: LocalHostOptions = {}): Host {
  refuseUnknown('localHost', options, hostOptionNames);
  const root = resolveRoot(options.root);
  const registry = new Registry(root, '');
  const runtimeId = options.runtimeId ?? `local-${process.platform}-${process.arch}`;
  const pin = { runtimeId, ...options.pin };
  const withRunning = (resource: Resource): Resource => ({ ...resource, running: isRunning(resource.id) });

  /** Lets a call through only while its host exists, and fails it if the host went meanwhile. */
  function whilePresent<Args extends unknown[], Value>(
    call: (id: string, ...args: Args) => Promise<Value>,
  ): (id: string, ...args: Args) => Promise<Value> {
    return async (id, ...args) => {
      registry.require(id);
      const value = await call(id, ...args);
      if (!registry.read(id)) throw new Error(`${id} was deleted during the call.`);
      return value;
    };
  }

  function assign(id: string, task: TaskSpec, context: CallContext): Assignment {
    context.signal.throwIfAborted();
    return assignmentOf(
      id,
      { ...task, assets: { ...pin.assets, ...task.assets } },
      settingsOf(options, context.params),
    );
  }

  const sessions = sessionCalls(registry, assign);

  return {
    scope: scopeOfRoot(root),
    features: ['finally', 'git', 'stdin', 'workdir'],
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
    execute: whilePresent(async (id, task, context) => {
      if (task.phases.length === 0) throw new ProviderError('refused', 'A task needs at least one phase.');
      const assignment = assign(id, task, context);
      const launched = launch(task.stdin ? await withStdin(assignment, task.stdin.read(), context.signal) : assignment);
      await unlessAborted(conclusionOf(launched, assignment, context), context.signal).finally(launched.release);
      // Another call may have won the claim, and its task may still run.
      return unlessDeleting(id, await awaitReport(id, Number.POSITIVE_INFINITY, context.signal));
    }),
    sessions,
    interact: interactThrough(sessions),
    report: whilePresent(async (id, { waitMs }, { signal }) =>
      unlessDeleting(id, await awaitReport(id, waitMs, signal)),
    ),
    output: whilePresent((id, { cursor, waitMs }, { signal }) => awaitOutput(id, cursor, waitMs, signal)),
    stop: whilePresent((id, { unstartedOnly }, { signal }) => stopTask(id, unstartedOnly, signal)),
    listFiles: whilePresent((id, pattern, limit, { signal }, listing?: FileListOptions) =>
      listFiles(id, pattern, limit, signal, listing),
    ),
    readFile: whilePresent((id, path, maxBytes) => readFile(id, path, maxBytes)),
    // Through `this`, a host that is made from this one with a `readFile` of its own still sees every file.
    readFiles(id, wanted, context) {
      return readInTurn(wanted, (path, maxBytes) => this.readFile(id, path, maxBytes, context));
    },
    readWorkspace: whilePresent(async (id, { signal }) => readWorkspace(id, signal)),
    writeWorkspace: whilePresent((id, archive, { signal }, onStaged?: OnStaged) =>
      stage(id, treeOf(archive), signal, onStaged),
    ),
  };
}

/** The supervisor reads each asset once before it writes the envelope, and has no hook of its own to count with. */
async function conclusionOf({ gone }: Launched, { assets }: Assignment, context: CallContext): Promise<void> {
  if ((await gone) === 'concluded') for (const path of Object.keys(assets)) context.count('asset.read', path);
}
