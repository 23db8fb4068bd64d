import { expect, test } from 'vitest';
import { packed, treeOf } from '../../backends/tar.js';

const folder = (name) => ({ header: { name, type: 'directory' } });
const file = (name) => ({ header: { name }, body: Buffer.from('x') });
const link = (name, linkname, type = 'symlink') => ({ header: { name, type, linkname } });

async function pathsOf(entries) {
  const paths = [];
  for await (const { path } of treeOf(packed(entries))) paths.push(path);
  return paths;
}

test.each([
  ['climbs out', [file('../x')]],
  ['climbs out of a folder', [folder('a'), file('a/../../x')]],
  ['is absolute', [file('/tmp/x')]],
  ['lies behind a symlink', [link('a', '/tmp'), file('a/x')]],
  ['replaces a symlink', [link('a', '/tmp/x'), file('./a')]],
  ['replaces a folder', [folder('a'), link('a/', '/tmp'), file('a/x')]],
  ['replaces the root', [link('.', '/tmp')]],
  ['is a hard link to the outside', [link('a', '/etc/passwd', 'link')]],
  ['is a hard link to a symlink', [link('a', '/etc/passwd'), link('b', 'a', 'link')]],
])('a checkpoint is refused if an entry %s', async (_, entries) => {
  await expect(pathsOf(entries)).rejects.toMatchObject({ kind: 'refused' });
});

test('an archive as tar writes it is read, less its devices', async () => {
  const device = { header: { name: './null', type: 'character-device' } };
  const entries = [folder('./'), folder('./a/'), file('./a/x'), device, link('./b', './a/x', 'link')];
  expect(await pathsOf(entries)).toEqual(['a', 'a/x', 'b']);
});
