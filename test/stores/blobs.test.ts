import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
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
