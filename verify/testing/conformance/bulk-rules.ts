import type { Host } from '../../../backends/host.js';
import { messageOf } from '../../../util/message-of.js';
import { MARK, plainFiles } from './probes.js';
import type { Resources } from './resources.js';
import { demand, demandEqual, NotApplicable, type Rule } from './rules.js';
import { type Content, contentOf, readContent, type Sandbox } from './sandbox.js';

type Wanted = Parameters<NonNullable<Host['readFiles']>>[1];
type Arrival = Content | { readonly error: string } | 'unread';

/** The rules for `readFiles`. `ended` is a host on which the probe `fails` has run. */
export function bulkRules(api: Resources, host: Host, ended: () => Promise<Sandbox>): Rule[] {
  const exact = plainFiles.map(({ path, text }) => ({ path, maxBytes: Buffer.byteLength(text) }));

  /** Reads as the controller does: it asks again for what has not come, for as long as something does. */
  async function readAll(wanted: Wanted, { skipFirst = false } = {}): Promise<ReadonlyMap<string, Arrival>> {
    const readFiles = host.readFiles?.bind(host);
    if (!readFiles) throw new NotApplicable('the host has no "readFiles"');
    const { id } = await ended();
    const arrived = new Map<string, Arrival>();
    for (let left = wanted; left.length > 0; ) {
      const stream = await api.call('readFiles', async (context) => {
        const files = new Map<string, Arrival>();
        for await (const file of readFiles(id, left, context)) {
          const isDue = !files.has(file.path) && left.some(({ path }) => path === file.path);
          demand(isDue, `${file.path} came twice, or was not asked for`);
          if ('error' in file) files.set(file.path, { error: messageOf(file.error) });
          else files.set(file.path, skipFirst && arrived.size + files.size === 0 ? 'unread' : await readContent(file));
        }
        return files;
      });
      if (stream.size === 0) break;
      for (const [path, arrival] of stream) arrived.set(path, arrival);
      left = left.filter(({ path }) => !stream.has(path));
    }
    return arrived;
  }

  function demandFiles(arrived: ReadonlyMap<string, Arrival>, files = plainFiles): void {
    for (const { path, text } of files) {
      if (arrived.get(path) !== 'unread') demandEqual(path, arrived.get(path), contentOf(Buffer.from(text)));
    }
  }

  /** A stream may leave a file out, and the controller then asks `readFile`. */
  function demandRefusal(arrived: ReadonlyMap<string, Arrival>, path: string, refused: string): void {
    if (arrived.has(path)) demandEqual(path, arrived.get(path), { refused });
  }

  return [
    {
      rule: 'bulk-read-is-exact',
      promise: 'A stream gives each file once, with its exact bytes and their SHA-256.',
      check: async () => demandFiles(await readAll(exact)),
    },
    {
      rule: 'bulk-limit-holds',
      promise: 'In a stream, a file over its own limit is refused as "too-large", and the others come.',
      async check() {
        const others = plainFiles.filter(({ path }) => path !== MARK.path);
        const arrived = await readAll(
          exact.map(({ path, maxBytes }) => ({ path, maxBytes: path === MARK.path ? maxBytes - 1 : maxBytes })),
        );
        demandRefusal(arrived, MARK.path, 'too-large');
        demandFiles(arrived, others);
      },
    },
    {
      rule: 'bulk-refusal-costs-no-other',
      promise: 'In a stream, a missing file and a symlink are refused, and the others come.',
      async check() {
        const ask = (...paths: string[]): Wanted => paths.map((path) => ({ path, maxBytes: 100 }));
        const underLink = ['linked/result.txt', 'linked/.hidden'];
        const arrived = await readAll([...ask('out/missing'), ...exact, ...ask('link.txt', ...underLink, 'no/file')]);
        for (const path of ['out/missing', 'no/file']) demandRefusal(arrived, path, 'not-found');
        demandRefusal(arrived, 'link.txt', 'not-a-plain-file');
        for (const path of underLink) demand(!Object(arrived.get(path)).sha256, `${path} was read through a symlink`);
        demandFiles(arrived);
      },
    },
    {
      rule: 'bulk-bytes-may-go-unread',
      promise: "When the caller leaves one file's bytes unread, the rest of the stream is still exact.",
      check: async () => demandFiles(await readAll(exact, { skipFirst: true })),
    },
  ];
}
