import type { FileEntry } from '../../events/report.js';
import type { FileRead } from '../host.js';
import { lifecycleOf, needContainer, type Target } from './container.js';
import { listFiles, readFile } from './files.js';

const MAX_REMEMBERED = 100_000;

/**
 * Checking a path costs the engine one call for each folder on the way. In a container that has ended nothing moves,
 * so a file that a listing has shown to be plain is read without that check, once.
 */
export class Listings {
  readonly #sizes = new Map<string, number>();

  async list(target: Target, pattern: string, limit: number): Promise<readonly FileEntry[]> {
    const ending = await endingOf(target);
    const entries = await listFiles(target, pattern, limit);
    if (this.#sizes.size > MAX_REMEMBERED) this.#sizes.clear();
    for (const { path, plain, bytes } of entries) if (ending && plain) this.#sizes.set(`${ending} ${path}`, bytes);
    return entries;
  }

  async read(target: Target, path: string, maxBytes: number): Promise<FileRead> {
    const key = `${await endingOf(target)} ${path}`;
    const size = this.#sizes.get(key);
    this.#sizes.delete(key);
    return readFile(target, path, maxBytes, size);
  }
}

/** A key that is the same for as long as the container stays ended, or null while its files may change. */
async function endingOf(target: Target): Promise<string | null> {
  const { Status, FinishedAt } = (await needContainer(target)).State;
  return lifecycleOf(Status) === 'ended' ? `${target.id} ${FinishedAt}` : null;
}
