import { DurableObject } from 'cloudflare:workers';
import { type Entry, type Listing, shown } from './protocol.js';

const keyOf = ({ labels, name }: Entry): string => `${labels.owner}/${name}`;

/** The sandboxes that may be running, since the runtime cannot list them. Each is added before it starts. */
export class SandboxIndex extends DurableObject<unknown> {
  add(entry: Entry): void {
    this.ctx.storage.kv.put(keyOf(entry), entry);
  }

  remove(entry: Entry): void {
    this.ctx.storage.kv.delete(keyOf(entry));
  }

  list(owner: string, after: string, limit: number): Listing {
    const rows = this.ctx.storage.kv.list<Entry>({ prefix: `${owner}/`, startAfter: `${owner}/${after}`, limit });
    const sandboxes = Array.from(rows, ([, entry]) => shown(entry));
    return { sandboxes, next: sandboxes[limit - 1]?.name ?? null };
  }
}

export interface IndexBinding {
  readonly INDEX: DurableObjectNamespace<SandboxIndex>;
}

export const indexOf = ({ INDEX }: IndexBinding): DurableObjectStub<SandboxIndex> => INDEX.getByName('index');
