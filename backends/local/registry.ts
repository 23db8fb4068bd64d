import { createHash, randomUUID } from 'node:crypto';
import { lstatSync, readlinkSync } from 'node:fs';
import { chmod, mkdir, readdir, rm, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { ProviderError } from '../../events/errors.js';
import { isOurs, type Labels, type Resource } from '../../events/resource.js';
import { hasCode } from '../../util/has-code.js';
import { messageOf } from '../../util/message-of.js';
import type { Intent, Page, Query } from '../provider.js';

const LABELS = '.labels';
const NAME = /^[a-z0-9-]{1,63}$/;

/** How long a create can still land. It is short, since a create is a few system calls that end with their process. */
export const CREATE_WINDOW_MS = 2000;

/**
 * The resources of one kind under a root. Each has a label link beside it: a symlink whose target is its labels.
 * The link comes into being whole, before anything else, and goes last. So a create or delete that is killed at
 * any instant leaves a labelled resource or nothing, and a task that wrecks its own folder leaves the labels.
 */
export class Registry {
  readonly #root: string;
  readonly #suffix: string;

  constructor(root: string, suffix: '' | '.key') {
    this.#root = root;
    this.#suffix = suffix;
  }

  /** Labels the resource that the caller is about to make, and gives its id. */
  async register({ name, labels }: Intent): Promise<string> {
    if (!NAME.test(name)) throw new ProviderError('refused', `${JSON.stringify(name)} is not a resource's name.`);
    const id = this.#idOf(name);
    const existing = this.read(id);
    if (existing) {
      // An earlier send of this very intent has landed, so "nothing happened" would be untrue.
      const kind = isOurs(existing, { name, labels }) ? 'unknown' : 'refused';
      throw new ProviderError(kind, `${id} already exists.`);
    }
    try {
      // Others may pass through the root, but not list it, since a task can run as another user.
      if (await mkdir(this.#root, { recursive: true, mode: 0o700 })) await chmod(this.#root, 0o711);
      await symlink(JSON.stringify({ ...labels, nonce: randomUUID() }), id + LABELS);
    } catch (error) {
      if (hasCode(error, 'EEXIST') && this.read(id)) throw error;
      throw new ProviderError('refused', `Cannot create in ${this.#root}: ${messageOf(error)}`, { cause: error });
    }
    return id;
  }

  read(id: string): Resource | null {
    const name = this.#nameOf(basename(id));
    if (name === undefined || id !== this.#idOf(name)) {
      throw new ProviderError('refused', `${JSON.stringify(id)} is not a resource under ${this.#root}.`);
    }
    const text = readLabelLink(id + LABELS);
    if (text === undefined && !lstatSync(id, { throwIfNoEntry: false })) return null;
    return { id, name, labels: parseLabels(text ?? ''), revision: digestOf(text) };
  }

  require(id: string): void {
    if (!this.read(id)) throw new ProviderError('refused', `${id} no longer exists.`);
  }

  /** Lets a call through only while its resource exists, and fails it if the resource went meanwhile. */
  async during<Value>(id: string, call: () => Promise<Value>): Promise<Value> {
    this.require(id);
    const value = await call();
    if (!this.read(id)) throw new Error(`${id} was deleted during the call.`);
    return value;
  }

  async list(query: Query): Promise<Page> {
    const names = query.name === undefined ? await this.#names() : [query.name].filter((name) => NAME.test(name));
    const wanted = Object.entries(query.labels) as [keyof Labels, string | undefined][];
    const resources = names
      .flatMap((name) => this.read(this.#idOf(name)) ?? [])
      .filter(({ labels }) => wanted.every(([key, value]) => value === undefined || labels[key] === value));
    return { resources, next: null, complete: true };
  }

  async remove(id: string, revision: string | null, tearDown: () => Promise<void>): Promise<'accepted' | 'not-found'> {
    const resource = this.read(id);
    if (!resource) return 'not-found';
    if (revision !== null && revision !== resource.revision) throw new ProviderError('stale', `${id} has changed.`);
    if (resource.labels.owner === undefined) {
      throw new ProviderError('refused', `${id} has no labels, so it may not be closeout's. Remove it by hand.`);
    }
    await tearDown();
    await rm(id + LABELS, { force: true });
    return 'accepted';
  }

  async #names(): Promise<string[]> {
    const entries = await readdir(this.#root).catch((error: unknown) => {
      if (hasCode(error, 'ENOENT', 'ENOTDIR')) return [];
      throw error;
    });
    return entries.flatMap((entry) => (entry.endsWith(LABELS) && this.#nameOf(entry.slice(0, -LABELS.length))) || []);
  }

  #idOf(name: string): string {
    return join(this.#root, name + this.#suffix);
  }

  #nameOf(entry: string): string | undefined {
    const name = entry.slice(0, entry.length - this.#suffix.length);
    return entry.endsWith(this.#suffix) && NAME.test(name) ? name : undefined;
  }
}

/** A resource's revision. It is random, and the same from the first step of its create to the last of its delete. */
export function revisionOf(id: string): string {
  return digestOf(readLabelLink(id + LABELS));
}

function digestOf(labelText = ''): string {
  return createHash('sha256').update(labelText).digest('hex').slice(0, 16);
}

function readLabelLink(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return undefined;
    if (hasCode(error, 'EINVAL')) return '';
    throw error;
  }
}

function parseLabels(text: string): Partial<Labels> {
  try {
    const { owner, run, expiry } = JSON.parse(text);
    return [owner, run, expiry].every((label) => typeof label === 'string') ? { owner, run, expiry } : {};
  } catch {
    return {};
  }
}
