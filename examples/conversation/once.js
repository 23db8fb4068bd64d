// The service's own data, in a folder that the replicas share. A table with a unique key does the same.
import { randomUUID } from 'node:crypto';
import { link, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

export function keptIn(folder) {
  const unless = (code) => (error) => (error.code === code ? undefined : Promise.reject(error));
  const read = (key) => readFile(join(folder, key), 'utf8').then(JSON.parse, unless('ENOENT'));

  /** Gives the first value that any replica has kept under this key, and makes one if there is none. */
  async function once(key, make) {
    const kept = await read(key);
    if (kept !== undefined) return kept;
    const draft = join(folder, randomUUID());
    await mkdir(folder, { recursive: true });
    await writeFile(draft, JSON.stringify(await make()), { flush: true });
    await link(draft, join(folder, key)).catch(unless('EEXIST'));
    await rm(draft);
    return read(key);
  }

  return { read, once };
}
