import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { fails, MARK, plainFiles } from './probes.js';
import { demand, type Rule, show } from './rules.js';
import type { Sandbox } from './sandbox.js';

/** The rules for what leaves a host. `ended` is a host on which the probe `fails` has run. */
export function fileRules(ended: () => Promise<Sandbox>): Rule[] {
  return [
    {
      rule: 'output-is-kept',
      promise: 'Output can be read from the start, again and again, with the two streams apart.',
      async check() {
        const sandbox = await ended();
        const wanted = { stdout: fails.stdout, stderr: fails.stderr };
        for (const output of [await sandbox.output(), await sandbox.output()]) {
          demand(isDeepStrictEqual(output, wanted), `the output was ${show(output)}, not ${show(wanted)}`);
        }
      },
    },
    {
      rule: 'files-are-listed',
      promise: 'A file, folder or glob expands to its files and their sizes, dot files too.',
      async check() {
        const sandbox = await ended();
        const all = plainFiles.map(({ path, text }) => `${path} (${Buffer.byteLength(text)} bytes)`).sort();
        const one = all.filter((entry) => entry.startsWith(MARK.path));
        const cases = { out: all, 'out/**': all, 'out/*.txt': one, [MARK.path]: one, 'no/such/file': [] };
        for (const [pattern, wanted] of Object.entries(cases)) {
          const entries = await sandbox.list(pattern);
          const found = entries.map(({ path, plain, bytes }) => `${path} (${plain ? `${bytes} bytes` : 'not plain'})`);
          demand(isDeepStrictEqual(found.sort(), wanted), `"${pattern}" gave ${show(found)}, not ${show(wanted)}`);
        }
      },
    },
    {
      rule: 'files-are-read-exactly',
      promise: 'A file comes with its exact bytes and their SHA-256. A missing one is "not-found".',
      async check() {
        const sandbox = await ended();
        for (const { path, text } of plainFiles) {
          const wanted = { text, sha256: createHash('sha256').update(text).digest('hex') };
          const read = await sandbox.read(path, Buffer.byteLength(text));
          demand(isDeepStrictEqual(read, wanted), `${path} gave ${show(read)}, not ${show(wanted)}`);
        }
        const missing = await sandbox.read('no/such/file');
        demand(isDeepStrictEqual(missing, { refused: 'not-found' }), `a missing file gave ${show(missing)}`);
      },
    },
    {
      rule: 'byte-limit-holds',
      promise: 'A file over the limit is refused as "too-large".',
      async check() {
        const read = await (await ended()).read(MARK.path, MARK.text.length - 1);
        demand(isDeepStrictEqual(read, { refused: 'too-large' }), `a file one byte over gave ${show(read)}`);
      },
    },
    {
      rule: 'symlinks-stay-in',
      promise: 'A symlink, or a file under one, is never read or listed as plain.',
      async check() {
        const sandbox = await ended();
        const link = await sandbox.read('link.txt');
        demand(isDeepStrictEqual(link, { refused: 'not-a-plain-file' }), `a symlink gave ${show(link)}`);
        const under = await sandbox.read('linked/result.txt');
        demand('refused' in under, `a file under a symlink gave ${show(under)}`);
        for (const pattern of ['link.txt', 'linked', 'linked/result.txt', 'linked/*', '**']) {
          const given = (await sandbox.list(pattern)).find(({ path, plain }) => plain && path.startsWith('link'));
          demand(!given, `"${pattern}" listed ${given?.path} as a plain file`);
        }
      },
    },
  ];
}
