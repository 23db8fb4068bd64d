import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { folderWith, sandbox } from './sandbox.js';

async function after(script: string) {
  const box = await sandbox();
  expect(await box.run(script)).toMatchObject({ exitCode: 0 });
  return {
    ...box,
    list: async (pattern: string, limit = 100) =>
      (await box.host.listFiles(box.id, pattern, limit, box.context)).map(({ path, plain }) =>
        plain ? path : `!${path}`,
      ),
    read: (path: string, maxBytes = 1e7) => box.host.readFile(box.id, path, maxBytes, box.context),
  };
}

test('a file, a folder, a glob and the workspace each expand to their files', async () => {
  const box = await after(
    'mkdir -p out/deep app empty; touch a.xml out/.dot "out/deep/é b.xml" "app/[id].js" app/i.js',
  );
  expect(await box.list('./a.xml')).toEqual(['a.xml']);
  expect(await box.list('./out/')).toEqual(['out/.dot', 'out/deep/é b.xml']);
  expect(await box.list('out/*')).toEqual(['out/.dot', 'out/deep/é b.xml']);
  expect(await box.list('*.xml')).toEqual(['a.xml']);
  expect(await box.list('**/*.xml')).toEqual(['a.xml', 'out/deep/é b.xml']);
  expect(await box.list('{a.xml,out/deep/*}')).toEqual(['a.xml', 'out/deep/é b.xml']);
  expect(await box.list('app/[id].js')).toEqual(['app/[id].js']);
  expect(await box.list('app/[hi].js')).toEqual(['app/i.js']);
  expect(await box.list('.')).toHaveLength(5);
  expect(await box.list('.', 2)).toHaveLength(3);
  for (const nothing of ['empty', 'missing/**', 'a.xml/below']) expect(await box.list(nothing)).toEqual([]);
});

test('links at any depth and special files are listed as not plain, and are never read', async () => {
  const outside = folderWith({ secret: 'private' });
  const box = await after(`ln -s ${outside} out; ln -s ${outside}/secret link; mkfifo fifo; mkdir dir; touch ok.xml`);
  expect(await box.list('.')).toEqual(['!fifo', '!link', 'ok.xml', '!out']);
  expect(await box.list('out/secret')).toEqual(['!out/secret']);
  expect(await box.list('out/**')).toEqual(['!out']);
  expect(await box.list('**/*.xml')).toEqual(['ok.xml']);
  for (const path of ['link', 'out/secret', 'fifo', 'dir']) {
    expect(await box.read(path)).toEqual({ refused: 'not-a-plain-file' });
  }
  for (const path of ['../home', `${outside}/secret`]) {
    await expect(box.read(path)).rejects.toMatchObject({ kind: 'refused' });
    await expect(box.list(path)).rejects.toMatchObject({ kind: 'refused' });
  }
});

test('a workspace that was swapped for a link gives nothing away', async () => {
  const box = await after(`cd ..; rmdir work; ln -s ${folderWith({ secret: 'private' })} work`);
  expect(await box.list('*')).toEqual(['!.']);
  expect(await box.read('secret')).toEqual({ refused: 'not-a-plain-file' });
});

test('a file streams with its hash, up to exactly the limit', async () => {
  const box = await after('head -c 700000 /dev/urandom >data');
  expect(await box.read('data', 699_999)).toEqual({ refused: 'too-large' });
  expect(await box.read('missing')).toEqual({ refused: 'not-found' });
  const read = await box.read('data', 700_000);
  if ('refused' in read) throw new Error(read.refused);
  const bytes = await buffer(read.bytes);
  expect(bytes).toHaveLength(700_000);
  expect(await read.sha256()).toBe(createHash('sha256').update(bytes).digest('hex'));
});

test.each([
  ['a symlink', 'ln -s other report'],
  ['a FIFO', 'mkfifo report'],
])('a file swapped for %s after its check fails the read', async (_, swap) => {
  const box = await sandbox();
  const session = await box.interact();
  await session.exec({ argv: ['sh', '-c', 'echo fine >report; echo private >other'] });
  const read = await box.host.readFile(box.id, 'report', 100, box.context);
  if ('refused' in read) throw new Error(read.refused);
  await session.exec({ argv: ['sh', '-c', `rm report; ${swap}`] });
  await expect(buffer(read.bytes)).rejects.toThrow(/ELOOP|replaced/);
});
