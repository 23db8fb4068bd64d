import { posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { malformed } from '../kit/answer.js';
import { MASKED_FILE, parseSecrets } from '../kit/output.js';
import type { CommandState, Offsets, SentCommand } from '../protocol/control.js';
import { type Folder, readCommand, type SpoolFile } from '../protocol/folder.js';
import type { ResultText } from '../protocol/status.js';
import { readArchive, readText, statPath } from './archive.js';
import type { Target } from './container.js';
import { asEngineFailure } from './engine.js';
import { MAX_SECRETS_BYTES } from './link.js';
import { CONTROL, ROOT } from './supervisor.js';

/** More than the kit's scripts keep of a command. */
const MAX_FOLDER_BYTES = 2 ** 27;

/** A container that has ended can run nothing, so the engine gives the command's folder as an archive. */
export async function readEndedCommand(
  target: Target,
  name: string,
  sent: SentCommand | undefined,
  offsets: Offsets,
): Promise<CommandState | undefined> {
  const folder = await fetchFolder(target, `${CONTROL}/commands/${name}`).catch(asEngineFailure);
  if (folder === undefined) return undefined;
  const secrets = await readText(target, `${ROOT}/${MASKED_FILE}`, MAX_SECRETS_BYTES).catch(asEngineFailure);
  const state = readCommand(folder, sent, offsets, parseSecrets(secrets));
  const killed: ResultText = `SIGKILL ${folder.link('cause') === 'timed-out' ? 'timed-out' : 'lost'}`;
  return state && { ...state, result: state.result ?? killed };
}

async function fetchFolder(target: Target, folder: string): Promise<Folder | undefined> {
  if ((await statPath(target, folder))?.kind !== 'folder') return undefined;
  const links = new Map<string, string>();
  const files: (SpoolFile & { readonly folder: string })[] = [];
  let [total, prefix] = [0, ''];
  for await (const { header, body } of readArchive(target, folder)) {
    const path = posix.relative(folder, header.name);
    if (header.type === 'symlink') links.set(path, header.linkname ?? '');
    if (path === 'final') prefix = 'final/';
    const [, spool, name] = /^((?:final\/)?std(?:out|err))\/(\d+)$/.exec(path) ?? [];
    if (spool === undefined || name === undefined || header.type !== 'file') continue;
    total += header.size ?? 0;
    if (total > MAX_FOLDER_BYTES) throw malformed("a command's output is over 128 MiB");
    const bytes = await buffer(body);
    files.push({
      folder: spool,
      name,
      size: bytes.length,
      read: (from, length) => bytes.subarray(from, from + length),
    });
  }
  return { link: (name) => links.get(name), spool: (name) => files.filter((file) => file.folder === prefix + name) };
}
