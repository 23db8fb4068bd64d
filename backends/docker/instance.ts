import { createHash } from 'node:crypto';
import * as z from 'zod';
import { unlessAborted } from '../../util/unless-aborted.js';
import { type Engine, EngineError } from './engine.js';

/** An instance's name may have 256 characters, and a store's path far more. */
const MAX_PLAIN_CHARS = 190;

const infoSchema = z.object({
  ID: z.string(),
  Name: z.string(),
  Driver: z.string(),
  DockerRootDir: z.string(),
  /** Only Podman has it. */
  BuildahVersion: z.string().optional(),
});

/**
 * Podman makes up a new ID for each answer, so it is known by its machine's name and its store. Docker's ID is not enough
 * either: machines made from one disk image share it, and before Docker 23 so do two engines on one machine.
 */
async function nameOf(engine: Engine, signal: AbortSignal): Promise<string> {
  try {
    const info = await engine.json('GET', '/info', infoSchema, { signal });
    const kind = info.BuildahVersion === undefined ? `Docker ${info.ID}` : 'Podman';
    const name = `${kind} on ${info.Name} (${info.Driver} in ${info.DockerRootDir})`;
    if (name.length <= MAX_PLAIN_CHARS) return name;
    return `${name.slice(0, MAX_PLAIN_CHARS)}…${createHash('sha256').update(name).digest('hex')}`;
  } catch (error) {
    // A socket proxy may allow containers and forbid this route.
    if (error instanceof EngineError && error.status === 403) return 'an engine that forbids /info';
    throw error;
  }
}

/** One request, and the callers who still wait for it. */
interface Batch {
  readonly name: Promise<string>;
  readonly abort: AbortController;
  callers: number;
}

/**
 * Asks which engine answers. Podman runs several programs for each answer, so callers who come during one request share
 * the next. Nobody gets the answer to a request that was sent before they asked.
 */
export class EngineNames {
  #last: Promise<unknown> = Promise.resolve();
  #next: Batch | undefined;

  constructor(private readonly engine: Engine) {}

  async read(signal: AbortSignal): Promise<string> {
    if (this.#next === undefined || this.#next.abort.signal.aborted) this.#next = this.#queue();
    const batch = this.#next;
    batch.callers++;
    try {
      return await unlessAborted(batch.name, signal);
    } finally {
      if (--batch.callers === 0) batch.abort.abort();
    }
  }

  #queue(): Batch {
    const abort = new AbortController();
    const name = this.#last.then(() => {
      if (this.#next?.abort === abort) this.#next = undefined;
      return nameOf(this.engine, abort.signal);
    });
    this.#last = name.catch(() => {});
    return { name, abort, callers: 0 };
  }
}
