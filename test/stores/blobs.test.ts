import { readdirSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { memoryBlobs } from '../../stores/memory/blobs.js';
import { folderBlobs } from '../../stores/sqlite/index.js';
import { blobsContract } from './blobs-contract.js';
import { chunks, tempFolder } from './samples.js';

describe('memory', () => blobsContract(memoryBlobs));

describe('folder', () => {
  blobsContract(() => folderBlobs(join(tempFolder(), 'new', 'blobs')));

  test('files are private, and no two names differ by case alone', async () => {
    const folder = tempFolder();
    for (const id of ['a', 'A']) await folderBlobs(folder).put(id, chunks('x'));
    const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' });
    expect(new Set(paths.map((path) => path.toLowerCase())).size).toBe(4);
    expect(paths.map((path) => statSync(join(folder, path)).mode & 0o077)).toEqual([0, 0, 0, 0]);
  });

  const texts = Array.from({ length: 40 }, (_, index) => 'é'.repeat(index));
  const putAll = (blobs, all = texts) => Promise.all(all.map((one) => blobs.put('a', chunks(one))));
  const getAll = (blobs, stored) => Promise.all(stored.map(({ sha256 }) => text(blobs.get('a', sha256))));

  test('small files that come together share one file, which any process reads until it is pruned', async () => {
    const folder = tempFolder();
    const [writer, reader] = [folderBlobs(folder), folderBlobs(folder)];
    const first = await putAll(writer);
    expect(readdirSync(join(folder, 'run-a'))).toEqual([expect.stringMatching(/^pack-/)]);
    expect(await getAll(reader, first)).toEqual(texts);
    const later = texts.map((one) => `${one}!`);
    expect(await getAll(reader, await putAll(writer, later))).toEqual(later);
    await expect(text(reader.get('a', 'f'.repeat(64)))).rejects.toMatchObject({ code: 'not-found' });
    await writer.remove('a');
    await expect(getAll(reader, first)).rejects.toMatchObject({ code: 'not-found' });
  });

  test('a pack that is cut short keeps the files before the cut', async () => {
    const folder = tempFolder();
    const stored = await putAll(folderBlobs(folder));
    const pack = join(folder, 'run-a', readdirSync(join(folder, 'run-a'))[0]);
    truncateSync(pack, statSync(pack).size - 2);
    expect(await getAll(folderBlobs(folder), stored)).toEqual([...texts.slice(0, -1), texts.at(-2)]);
    truncateSync(pack, 2);
    await expect(getAll(folderBlobs(folder), stored)).rejects.toMatchObject({ code: 'not-found' });
  });

  test('a large stream that cannot be stored is closed', async () => {
    const file = join(tempFolder(), 'file');
    writeFileSync(file, '');
    const source = Readable.from(Array(3).fill(Buffer.alloc(100_000)));
    await expect(folderBlobs(file).put('a', source)).rejects.toMatchObject({ code: 'store-unavailable' });
    expect(source.destroyed).toBe(true);
  });

  test('a folder that cannot be used is named in the error', async () => {
    const file = join(tempFolder(), 'file');
    writeFileSync(file, '');
    const error = { code: 'store-unavailable', message: expect.stringContaining(file) };
    await expect(folderBlobs(file).put('a', chunks('x'))).rejects.toMatchObject(error);
    await expect(folderBlobs(join(file, 'below')).check()).rejects.toMatchObject(error);
    await expect(folderBlobs(`${file}-new/below`).check()).resolves.toBeUndefined();
    await expect(folderBlobs(file).getOutput('a')).rejects.toMatchObject(error);
  });
});
