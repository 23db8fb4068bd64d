// The backend of docs/tutorial.md: the local host, and a "volume" that is one file in the folder ./cloud.
// While ./cloud/LOCKED exists, the volume's provider refuses every delete.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { ProviderError } from 'closeout';
import { localHost } from 'closeout/local';

const cloud = resolve('cloud');

async function inspect(id) {
  try {
    return JSON.parse(await readFile(join(cloud, id), 'utf8'));
  } catch (error) {
    // Only a missing file means that the volume is gone. Any other error proves nothing.
    if (error.code === 'ENOENT') return null;
    throw error;
  }
}

/** @type {import('closeout').Provider} */
const volume = {
  scope: cloud,
  inspect,

  async create({ name, labels }) {
    const id = `vol-${randomUUID().slice(0, 8)}`;
    await mkdir(cloud, { recursive: true });
    // The rename keeps a listing from reading half a file.
    await writeFile(join(cloud, `.${id}`), JSON.stringify({ id, name, labels, revision: null }));
    await rename(join(cloud, `.${id}`), join(cloud, id));
    return { id };
  },

  async list() {
    await mkdir(cloud, { recursive: true });
    const ids = (await readdir(cloud)).filter((file) => file.startsWith('vol-'));
    const resources = await Promise.all(ids.map(inspect));
    return { resources: resources.filter(Boolean), next: null, complete: true };
  },

  async delete(id) {
    if (existsSync(join(cloud, 'LOCKED'))) throw new ProviderError('refused', 'the volume is locked');
    await rm(join(cloud, id), { force: true });
    return 'accepted';
  },
};

export default { name: 'tutorial', providers: { host: localHost(), volume } };
