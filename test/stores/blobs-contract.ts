import { hash, randomBytes } from 'node:crypto';
import { buffer, text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import type { Blobs } from '../../stores/store.js';
import { chunks } from './samples.js';

const notFound = { code: 'not-found' };

/** What every place for bytes promises. `open` gives an empty one. */
export function blobsContract(open: () => Blobs) {
  test('bytes come back exactly, under their hash', async () => {
    const blobs = open();
    for (const parts of [[], [randomBytes(3_000_000), Buffer.alloc(0), randomBytes(7)]]) {
      const whole = Buffer.concat(parts);
      const sha256 = hash('sha256', whole);
      expect(await blobs.put('a', chunks(...parts))).toEqual({ sha256, bytes: whole.length });
      expect((await buffer(blobs.get('a', sha256))).equals(whole)).toBe(true);
    }
  });

  test('a source may reuse its buffer', async () => {
    const blobs = open();
    async function* reusing() {
      const chunk = Buffer.alloc(2);
      for (const letter of 'abc') yield chunk.fill(letter);
    }
    expect(await text(blobs.get('a', (await blobs.put('a', reusing())).sha256))).toBe('aabbcc');
  });

  test('the same bytes are kept once, even when they arrive together', async () => {
    const blobs = open();
    await Promise.all([1, 2, 3].map(() => blobs.put('a', chunks('same'))));
    await blobs.put('a', chunks('sa', 'me'));
    expect(await blobs.remove('a')).toBe(4);
  });

  test('a source that throws leaves nothing, and the caller gets its error', async () => {
    const blobs = open();
    const error = new Error('the host went away');
    async function* broken() {
      yield Buffer.from('half');
      throw error;
    }
    await expect(blobs.put('a', broken())).rejects.toBe(error);
    await expect(text(blobs.get('a', hash('sha256', 'half')))).rejects.toMatchObject(notFound);
    expect(await blobs.remove('a')).toBe(0);
  });

  test('output is replaced whole', async () => {
    const blobs = open();
    expect(await blobs.getOutput('a')).toBeNull();
    for (const output of ['a long one', 'short', '']) {
      await blobs.putOutput('a', Buffer.from(output));
      expect(await blobs.getOutput('a')).toEqual(Buffer.from(output));
    }
  });

  test("removing a run's bytes leaves those of every other run", async () => {
    const blobs = open();
    const ids = ['.', '..', 'a', 'A', 'a.', 'ab'];
    const sha256 = hash('sha256', 'shared');
    for (const id of ids) await Promise.all([blobs.put(id, chunks('shared')), blobs.putOutput(id, Buffer.from(id))]);
    for (const id of ids) {
      expect(await text(blobs.get(id, sha256))).toBe('shared');
      expect(await blobs.remove(id)).toBe('shared'.length + id.length);
      await expect(text(blobs.get(id, sha256))).rejects.toMatchObject(notFound);
      expect(await blobs.getOutput(id)).toBeNull();
    }
  });

  test('an id or a hash is never taken for a path', async () => {
    const blobs = open();
    await blobs.putOutput('a', Buffer.from('kept'));
    for (const sha256 of ['output', '../run-a/output', '']) {
      await expect(text(blobs.get('a', sha256))).rejects.toMatchObject(notFound);
    }
    for (const id of ['', 'b/../run-a']) {
      await expect(blobs.remove(id)).rejects.toMatchObject({ code: 'bad-request' });
      await expect(blobs.put(id, chunks('x'))).rejects.toMatchObject({ code: 'bad-request' });
    }
  });
}
