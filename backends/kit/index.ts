import { badRequest, ProviderError, refuseUnknown } from '../../events/errors.js';
import type { Host, SessionCalls } from '../host.js';
import { inputEntries } from '../input-files.js';
import { stateHome } from '../local/state-home.js';
import type { CallContext, Provider } from '../provider.js';
import { readInTurn } from '../read-files.js';
import { interactThrough } from '../sessions.js';
import { treeOf } from '../tar.js';
import type { SandboxCalls } from './calls.js';
import { commandCalls } from './commands.js';
import { readFile, readFiles } from './files.js';
import { Link, rootOf } from './link.js';
import { listFiles } from './listing.js';
import { OutputReader } from './output.js';
import { awaitReport, finishTask, handshake, MAX_WAIT_MS, replaced, startTask, stopTask } from './task.js';
import { readWorkspace, stage } from './workspace.js';

export type { RunResult, SandboxCalls } from './calls.js';

/** For the calls that may hash large assets or walk a large folder. */
const READ_MS = 10 * 60_000;

/** The provider's own members, bound to it, since it may be an instance of a class. */
function membersOf(provider: Provider): Provider {
  const names = [
    ...(['scope', 'scopeOf', 'instance', 'readLagMs', 'createWindowMs', 'tries', 'check'] as const),
    ...(['idempotentCreate', 'oneTimeSecret', 'create', 'inspect', 'list', 'delete', 'secrets'] as const),
  ];
  const pairs = names.flatMap((name) => {
    const member = provider[name];
    return member === undefined ? [] : [[name, typeof member === 'function' ? member.bind(provider) : member]];
  });
  return Object.fromEntries(pairs);
}

/** Makes a whole host from a provider of Linux sandboxes and three calls that reach one. */
export function hostFrom(provider: Provider, calls: SandboxCalls): Host {
  // An instance of a class may keep fields of its own beside the calls.
  if (Object.getPrototypeOf(calls) === Object.prototype) {
    refuseUnknown('hostFrom', calls, ['run', 'upload', 'download', 'root', 'user', 'pin']);
  }
  const lacking = (['run', 'upload', 'download'] as const).find((name) => typeof calls[name] !== 'function');
  if (lacking) throw badRequest(`hostFrom needs the function "${lacking}".`);
  const to = (id: string, context: CallContext): Link => new Link(provider, calls, id, context);
  const output = new OutputReader();
  const sessions: SessionCalls = {
    ...commandCalls(to, output),
    open: async (id, task, context) => startTask(to(id, context), task),
    finish: async (id, exitCode, context) => finishTask(to(id, context), exitCode),
  };
  const readOne: Host['readFile'] = async (id, path, maxBytes, context) => readFile(to(id, context), path, maxBytes);

  return {
    ...membersOf(provider),
    timeoutsMs: { handshake: READ_MS, listFiles: READ_MS, ...provider.timeoutsMs },
    pin: calls.pin,
    masksOutput: true,
    features: ['finally', 'git', 'stdin', 'workdir'],

    handshake: async (id, wanted, context) => handshake(to(id, context), calls.pin ?? {}, wanted),
    stage: async (id, input, context, onStaged) =>
      stage(to(id, context), input && inputEntries(input, [stateHome()], context.signal), onStaged),
    async execute(id, task, context) {
      if (task.phases.length === 0) throw new ProviderError('refused', 'A task needs at least one phase.');
      const link = to(id, context);
      const started = await startTask(link, task);
      if (started.state !== 'running') return started;
      // The task is known to run, and saying so lets the record tell a sandbox that loses it from one that never had it.
      const report = await awaitReport(link, Infinity).catch(() => started);
      context.signal.throwIfAborted();
      return report.state === 'not-started' ? replaced : report;
    },
    workspacePath: (id) => `${rootOf(calls, id)}/workspace`,
    sessions,
    interact: interactThrough(sessions),
    report: async (id, { waitMs }, context) => awaitReport(to(id, context), waitMs),
    output: async (id, { cursor, waitMs }, context) =>
      output.ofTask(to(id, context), cursor, Math.min(waitMs, MAX_WAIT_MS)),
    stop: async (id, { unstartedOnly }, context) => stopTask(to(id, context), unstartedOnly),

    listFiles: async (id, pattern, limit, context, options) => listFiles(to(id, context), pattern, limit, options),
    readFile: readOne,
    readFiles(id, wanted, context) {
      // A host that is made from this one with a `readFile` of its own must still see every file.
      if (this.readFile === readOne) return readFiles(to(id, context), wanted);
      return readInTurn(wanted, (path, maxBytes) => this.readFile(id, path, maxBytes, context));
    },
    readWorkspace: async (id, context) => readWorkspace(to(id, context)),
    writeWorkspace: async (id, archive, context, onStaged) => stage(to(id, context), treeOf(archive), onStaged),
  };
}
