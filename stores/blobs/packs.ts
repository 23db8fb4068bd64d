import { randomUUID } from 'node:crypto';
import { closeSync, fstatSync, openSync, readdirSync, readSync } from 'node:fs';
import { join } from 'node:path';

// A pack is one file that holds many small blobs, so that one fsync makes them all durable. It has their count, then the
// SHA-256 and size of each, and then their bytes in that order. The numbers have 4 bytes, with the highest first.

const PREFIX = 'pack-';
const [NUMBER_BYTES, HASH_BYTES] = [4, 32];
const ROW_BYTES = HASH_BYTES + NUMBER_BYTES;
/** How long a folder's index is kept for its next blob. */
const KEEP_MS = 30_000;

export const newPackName = (): string => PREFIX + randomUUID();

/** `blobs` has the bytes by their SHA-256. */
export function packOf(blobs: ReadonlyMap<string, Uint8Array>): Uint8Array {
  const table = Buffer.alloc(NUMBER_BYTES + blobs.size * ROW_BYTES);
  let at = table.writeUInt32BE(blobs.size);
  for (const [sha256, { length }] of blobs) at = table.writeUInt32BE(length, at + table.write(sha256, at, 'hex'));
  return Buffer.concat([table, ...blobs.values()]);
}

interface Place {
  readonly pack: string;
  readonly offset: number;
  readonly size: number;
}

/** Gives less where the file ends sooner, so a damaged size shows as bytes that fail their hash. */
function readAt({ pack, offset, size }: Place): Buffer {
  const file = openSync(pack, 'r');
  try {
    const bytes = Buffer.alloc(Math.max(0, Math.min(size, fstatSync(file).size - offset)));
    return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, offset));
  } finally {
    closeSync(file);
  }
}

function* placesIn(pack: string): Generator<[string, Place]> {
  const count = readAt({ pack, offset: 0, size: NUMBER_BYTES });
  if (count.length < NUMBER_BYTES) return;
  const table = readAt({ pack, offset: NUMBER_BYTES, size: count.readUInt32BE() * ROW_BYTES });
  for (let at = 0, offset = NUMBER_BYTES + table.length; at + ROW_BYTES <= table.length; at += ROW_BYTES) {
    const size = table.readUInt32BE(at + HASH_BYTES);
    yield [table.toString('hex', at, at + HASH_BYTES), { pack, offset, size }];
    offset += size;
  }
}

/** Finds blobs in packs. A pack never changes, so its table is read once for all of its blobs. */
export class PackReader {
  readonly #folders = new Map<string, { readonly packs: Set<string>; readonly places: Map<string, Place> }>();

  read(folder: string, sha256: string): Uint8Array | undefined {
    const known = this.#folders.get(folder) ?? { packs: new Set<string>(), places: new Map<string, Place>() };
    if (!this.#folders.has(folder)) setTimeout(() => this.#folders.delete(folder), KEEP_MS).unref();
    this.#folders.set(folder, known);
    for (const name of known.places.has(sha256) ? [] : readdirSync(folder)) {
      if (!name.startsWith(PREFIX) || known.packs.has(name)) continue;
      for (const [hash, place] of placesIn(join(folder, name))) known.places.set(hash, place);
      known.packs.add(name);
    }
    const place = known.places.get(sha256);
    return place && readAt(place);
  }
}
