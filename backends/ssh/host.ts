import { hash, randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import * as z from 'zod';
import { ProviderError, refuseUnknown } from '../../events/errors.js';
import type { Resource } from '../../events/resource.js';
import { messageOf } from '../../util/message-of.js';
import type { Host } from '../host.js';
import { hostFrom } from '../kit/index.js';
import { CLOCK_SCRIPT } from '../kit/program.js';
import { words } from '../kit/scripts.js';
import type { CallContext, Provider } from '../provider.js';
import { readScript } from '../read-script.js';
import { type Ending, remote, whole } from './remote.js';
import { checkParams, type SshHostOptions, scopeOf, settingNames, settingsOf } from './settings.js';

export const hostOptionNames = [...settingNames, 'allowParams'] as const;

const read = (path: string): string => readScript(new URL(path, import.meta.url));
/** The kit's scripts take a root and a call, of which these functions need neither. */
const FUNCTIONS = `set -- /dev/null none\n${CLOCK_SCRIPT}${['../kit/scripts/calls.sh', '../kit/scripts/processes.sh', './folders.sh'].map(read).join('')}`;

/** The machine drops a create that has taken longer than this, by its own clock. The window adds time for one rename. */
const CREATE_WITHIN_MS = 10_000;
const CREATE_WINDOW_MS = 15_000;

const labelsFile = z.object({ name: z.string(), labels: z.record(z.string(), z.string()) });

/** The mark of the kit's processes in one folder. No task's mark starts with 9. */
const markOf = (id: string): string =>
  `9${`${Number.parseInt(hash('sha256', id).slice(0, 12), 16)}`.padStart(17, '0')}`;

function resourceOf(root: string, line: string): Resource {
  const [folder = '', state, labels = ''] = line.split(' ');
  const found = { id: posix.join(root, folder), revision: null, running: state === 'running' };
  try {
    return { ...found, ...labelsFile.parse(JSON.parse(`${Buffer.from(labels, 'base64')}`)) };
  } catch {
    return { ...found, name: folder, labels: {} };
  }
}

function demandSuccess({ exitCode, stderr }: Ending): void {
  if (exitCode === 0) return;
  const kind = exitCode === 3 ? 'refused' : exitCode === 4 ? 'try-later' : 'unknown';
  throw new ProviderError(kind, `${stderr}`.trim() || `A command exited with ${exitCode}.`, { resourceOnly: true });
}

/** A host that runs each task in a new folder on a Linux machine, through the system's `ssh`. It isolates nothing. */
export function sshHost(options: SshHostOptions = {}): Host {
  refuseUnknown('sshHost', options, hostOptionNames);
  const send = ({ params, signal }: CallContext, command: string, input?: AsyncIterable<Uint8Array>) =>
    remote(settingsOf(options, params), FUNCTIONS + command, input, signal);
  const inside = (id: string, command: string): string => `co_enter ${words(id, markOf(id))}\n${command}`;

  async function ask(context: CallContext, ...argv: readonly string[]): Promise<string> {
    const answer = await whole(send(context, words(...argv)));
    demandSuccess(answer);
    return `${answer.stdout}`.trim();
  }

  const provider: Provider = {
    scope: scopeOf(settingsOf(options, {})),
    scopeOf: (params) => scopeOf(settingsOf(options, params)),
    instance: (context) => ask(context, 'co_instance'),
    createWindowMs: CREATE_WINDOW_MS,
    timeoutsMs: { delete: 10 * 60_000 },
    check: (params) => checkParams(options, params),

    async create({ name, labels }, context) {
      const { root } = settingsOf(options, context.params);
      const dueAt = performance.now() + CREATE_WITHIN_MS;
      const prepared = await ask(context, 'co_prepare', root).catch((cause: unknown) => {
        const isSorted = cause instanceof ProviderError && cause.kind !== 'unknown';
        throw isSorted ? cause : new ProviderError('try-later', messageOf(cause), { cause });
      });
      const [machine, boot = '', nowMs] = prepared.split(' ');
      const id = posix.join(root, `${name}.${machine}${randomBytes(4).toString('hex')}`);
      const dueMs = Math.floor(Number(nowMs) + dueAt - performance.now());
      await ask(context, 'co_create', id, JSON.stringify({ name, labels }), boot, `${dueMs}`);
      return { id };
    },
    async inspect(id, context) {
      const line = await ask(context, 'co_inspect', id);
      return line === '' ? null : resourceOf(posix.dirname(id), line);
    },
    async list(query, _cursor, context) {
      const { destination, root } = settingsOf(options, context.params);
      // The sweep also asks a host that leaves the machine to each request.
      const lines = destination === undefined ? [] : (await ask(context, 'co_list', root)).split('\n');
      const resources = lines
        .map((line) => resourceOf(root, line))
        .filter(({ name, labels }) => labels.owner === query.labels.owner && name === (query.name ?? name));
      return { resources, next: null, complete: true };
    },
    delete: async (id, _revision, context) =>
      (await ask(context, 'co_delete', id, markOf(id))) === 'not-found' ? 'not-found' : 'accepted',
  };

  return hostFrom(provider, {
    root: (id) => `${id}/box`,
    user: (params) => settingsOf(options, params).user,
    run: (id, argv, context) => whole(send(context, inside(id, `exec ${words(...argv)} </dev/null`))),
    upload: async (id, path, bytes, context) =>
      demandSuccess(await whole(send(context, inside(id, `umask 077; cat >${words(path)}`), bytes))),
    async *download(id, path, context) {
      demandSuccess(yield* send(context, inside(id, `cat ${words(path)}`)));
    },
  });
}
