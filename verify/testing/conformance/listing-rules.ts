import type { FileEntry } from '../../../events/report.js';
import { type Build, EMPTY_FOLDER } from './build.js';
import { FILES } from './input.js';
import { demand, demandEqual, NotApplicable, once, type Rule } from './rules.js';

const DEFAULTS = { keepLinks: false, exclude: [] };

/** The rules for a host whose `listFiles` takes options. Such a host is known by the modes or kinds that it gives. */
export function listingRules(built: () => Promise<Build>): Rule[] {
  const listing = once(async () => {
    const { sandbox } = await built();
    const entries = await sandbox.list('made', DEFAULTS);
    if (entries.some(({ mode, kind }) => mode !== undefined || kind !== undefined)) return sandbox;
    throw new NotApplicable('"listFiles" gives no modes or kinds, so it takes no options');
  });

  /** Lists a path that must give one entry, and compares the fields that `wanted` has. */
  async function demandEntry(path: string, keepLinks: boolean, wanted: Partial<FileEntry>): Promise<void> {
    const entries = await (await listing()).list(path, { ...DEFAULTS, keepLinks });
    const keys = ['path', ...Object.keys(wanted)] as (keyof FileEntry)[];
    const found = entries.map((entry) => Object.fromEntries(keys.map((key) => [key, entry[key]])));
    demandEqual(`"${path}" ${keepLinks ? 'with' : 'without'} keepLinks`, found, [{ path, ...wanted }]);
  }

  return [
    {
      rule: 'modes-are-listed',
      promise: "A listing with options gives each plain file's permission bits.",
      async check() {
        for (const [path, { mode }] of Object.entries(FILES)) await demandEntry(path, false, { plain: true, mode });
      },
    },
    {
      rule: 'exclusions-are-not-listed',
      promise: 'A listing leaves out what "exclude" names, before it counts towards the limit.',
      async check() {
        const options = { ...DEFAULTS, exclude: ['many/*.log', 'many/cache'] };
        const paths = (await (await listing()).list('many', options, 1)).map(({ path }) => path);
        demandEqual('a folder with all but one file excluded', paths, ['many/kept.txt']);
      },
    },
    {
      rule: 'inside-links-are-kept',
      promise:
        'With keepLinks, a link that stays inside is listed with where it leads, and a path through it is found.',
      async check() {
        const link = { plain: false, kind: 'link', realPath: 'made/file.txt' } as const;
        await demandEntry('made/link', true, { ...link, link: 'file.txt' });
        await demandEntry('made/chain', true, link);
        await demandEntry('made/folder/kept.txt', true, { plain: true, realPath: 'many/kept.txt' });
        const entries = await (await listing()).list('made/folder/kept.txt', DEFAULTS);
        demand(!entries.some(({ plain }) => plain), 'a file under a symlink was listed as plain without keepLinks');
      },
    },
    {
      rule: 'outside-links-are-marked',
      promise: 'A link that leads out of the workspace, through any chain, is listed as an "outside-link".',
      async check() {
        for (const path of ['made/outside', 'made/outside-chain']) {
          await demandEntry(path, true, { plain: false, kind: 'outside-link' });
        }
      },
    },
    {
      rule: 'empty-folders-are-listed',
      promise: 'A listing with options gives each empty folder, and no other folder.',
      async check() {
        const entries = await (await listing()).list('made', DEFAULTS);
        const folders = entries.filter(({ kind }) => kind === 'empty-folder').map(({ path }) => path);
        demandEqual('the empty folders in "made"', folders, [EMPTY_FOLDER]);
      },
    },
  ];
}
