import { createHash } from 'node:crypto';
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';

const odd = [
  'a b',
  ' é',
  '-rf',
  '*',
  '[id]',
  '(shop)',
  '{a,b}',
  '!x',
  "it's",
  '"',
  '\\',
  '$HOME',
  'line\nbreak',
  '...',
  '😀',
];
const name = fc.oneof(fc.constantFrom(...odd, 'n'.repeat(200)), fc.stringMatching(/^[a-z.]{0,5}[a-z]$/));

export const treeArbitrary = fc.letrec((tie) => ({
  node: fc.oneof(
    { maxDepth: 3 },
    fc.record({
      mode: fc.integer({ min: 0, max: 0o377 }).map((mode) => mode | 0o400),
      bytes: fc.uint8Array({ maxLength: 1100 }),
    }),
    fc.record({ link: fc.oneof(name, fc.constantFrom('..', '../../../outside', '/etc/passwd', '.', 'l'.repeat(150))) }),
    fc.record({ mode: fc.constantFrom(0o755, 0o700, 0o777, 0o555, 0o750), holds: tie('folder') }),
  ),
  folder: fc.uniqueArray(fc.tuple(name, tie('node')), { maxLength: 6, selector: ([one]) => one }),
})).folder;

export function writeTree(dir, folder) {
  for (const [entry, node] of folder) {
    const path = join(dir, entry);
    if ('link' in node) {
      symlinkSync(node.link, path);
      continue;
    }
    if ('holds' in node) {
      mkdirSync(path);
      writeTree(path, node.holds);
    } else writeFileSync(path, node.bytes);
    chmodSync(path, node.mode);
  }
}

/** All that is in a folder, by path: a file's mode and hash, a folder's mode, or a link's target. */
export function describeTree(dir, prefix = '') {
  return Object.assign(
    {},
    ...readdirSync(dir).map((entry) => {
      const path = join(dir, entry);
      const stats = lstatSync(path);
      const mode = (stats.mode & 0o7777).toString(8);
      if (stats.isSymbolicLink()) return { [prefix + entry]: `-> ${readlinkSync(path)}` };
      if (stats.isDirectory())
        return { [prefix + entry]: `folder ${mode}`, ...describeTree(path, `${prefix}${entry}/`) };
      return {
        [prefix + entry]: `${mode} ${createHash('sha256').update(readFileSync(path)).digest('hex').slice(0, 12)}`,
      };
    }),
  );
}
