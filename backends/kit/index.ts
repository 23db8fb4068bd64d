import { badRequest, refuseUnknown } from '../../events/errors.js';
import type { Host } from '../host.js';
import { inputEntries } from '../input-files.js';
import { taskCalls } from '../protocol/calls.js';
import type { CallContext, Provider } from '../provider.js';
import { readingCalls } from '../read-files.js';
import { stateHome } from '../state-home.js';
import { treeOf } from '../tar.js';
import type { SandboxCalls } from './calls.js';
import { kitControl } from './control.js';
import { readFile, readFiles } from './files.js';
import { handshake } from './handshake.js';
import { Link, rootOf } from './link.js';
import { listFiles } from './listing.js';
import { OutputReader } from './output.js';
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

  return {
    ...membersOf(provider),
    timeoutsMs: { handshake: READ_MS, listFiles: READ_MS, ...provider.timeoutsMs },
    pin: calls.pin,
    masksOutput: true,
    ...taskCalls((id, context) => kitControl(to(id, context), output)),

    handshake: async (id, wanted, context) => handshake(to(id, context), calls.pin ?? {}, wanted),
    stage: async (id, input, context, onStaged) =>
      stage(to(id, context), input && inputEntries(input, [stateHome()], context.signal), onStaged),
    workspacePath: (id) => `${rootOf(calls, id)}/workspace`,

    listFiles: async (id, pattern, limit, context, options) => listFiles(to(id, context), pattern, limit, options),
    ...readingCalls(
      async (id, path, maxBytes, context) => readFile(to(id, context), path, maxBytes),
      (id, wanted, context) => readFiles(to(id, context), wanted),
    ),
    readWorkspace: async (id, context) => readWorkspace(to(id, context)),
    writeWorkspace: async (id, archive, context, onStaged) => stage(to(id, context), treeOf(archive), onStaged),
  };
}
