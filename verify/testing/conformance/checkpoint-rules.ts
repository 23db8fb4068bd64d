import { hash } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { Host } from '../../../backends/host.js';
import { packed, tarEntriesOf, treeOf } from '../../../backends/tar.js';
import { type Build, EMPTY_FOLDER, MADE_LINKS } from './build.js';
import { FILES, LINKS, putFile, STALE, withFolder } from './input.js';
import type { HostCheckOptions } from './options.js';
import { idle } from './probes.js';
import type { Resources } from './resources.js';
import { demand, demandEqual, NotApplicable, once, type Rule, show } from './rules.js';
import { Sandbox } from './sandbox.js';

function fileText(mode: number, bytes: Uint8Array): string {
  return `file with mode ${mode.toString(8)} and SHA-256 ${hash('sha256', bytes)}`;
}

/** What an archive holds, in words, by path. It throws if the controller would refuse the archive. */
async function describe(archive: Buffer): Promise<ReadonlyMap<string, string>> {
  const found = new Map<string, string>();
  for await (const { path, kind, mode, target, bytes } of treeOf(Readable.from([archive]))) {
    found.set(path, bytes ? fileText(mode, await buffer(bytes)) : target === null ? kind : `${kind} to ${target}`);
  }
  return found;
}

/** The rules for `readWorkspace` and `writeWorkspace`. */
export function checkpointRules(
  api: Resources,
  host: Host,
  built: () => Promise<Build>,
  options: HostCheckOptions,
): Rule[] {
  async function archiveOf(ended: () => Promise<Sandbox>): Promise<Buffer> {
    const readWorkspace = host.readWorkspace?.bind(host);
    if (!readWorkspace) throw new NotApplicable('the host has no "readWorkspace"');
    const { id } = await ended();
    return api.call('readWorkspace', async (context) => {
      const read = await readWorkspace(id, context);
      demand(!('refused' in read), `the workspace gave ${show(read)}`);
      const archive = await buffer(read.bytes);
      demandEqual("the archive's sha256()", await read.sha256(), hash('sha256', archive));
      return archive;
    });
  }
  const checkpoint = once(() => archiveOf(async () => (await built()).sandbox));

  return [
    {
      rule: 'checkpoint-holds-the-workspace',
      promise: 'The workspace comes as a tar archive and its SHA-256, with bytes, modes, links and empty folders.',
      async check() {
        const found = await describe(await checkpoint());
        for (const [path, file] of Object.entries(FILES)) {
          demandEqual(path, found.get(path), fileText(file.mode, file.bytes));
        }
        for (const [path, target] of Object.entries({ ...LINKS, ...MADE_LINKS })) {
          demandEqual(path, found.get(path), `symlink to ${target}`);
        }
        demandEqual(EMPTY_FOLDER, found.get(EMPTY_FOLDER), 'folder');
      },
    },
    {
      rule: 'checkpoint-is-restored',
      promise: 'A new host that is given a checkpoint has the same tree, and nothing from an earlier try.',
      async check() {
        const writeWorkspace = host.writeWorkspace?.bind(host);
        if (!writeWorkspace) throw new NotApplicable('the host has no "writeWorkspace"');
        const archive = await checkpoint();
        const sandbox = await Sandbox.open(api, host, options);
        await withFolder(async (dir) => {
          putFile(dir, STALE, 'stale');
          await sandbox.stage({ dir, include: [], exclude: [], gitOnly: false });
        });
        await api.call('writeWorkspace', (context) =>
          writeWorkspace(sandbox.id, packed(tarEntriesOf(treeOf(Readable.from([archive])))), context),
        );
        await sandbox.execute(idle);
        const found = await describe(await archiveOf(async () => sandbox));
        for (const [path, wanted] of await describe(archive)) demandEqual(`restored, ${path}`, found.get(path), wanted);
        demand(!found.has(STALE), `${STALE} was still there from an earlier stage`);
      },
    },
  ];
}
