import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { chainHash } from '../../stores/chain.js';
import type { Append, Entry, Store, Summary } from '../../stores/store.js';

export const lease = { holder: 'driver', ttlMs: 600_000 };
export const committed = { status: 'committed' };
export const conflict = { status: 'conflict' };

export function summary(changes: Partial<Summary> = {}): Summary {
  const usual = { backend: 'fake', open: true, resting: false, dueAt: null, unconfirmedScopes: [], committedMicros: 0 };
  return { ...usual, ...changes };
}

export function chained(bodies: readonly string[]): Entry[] {
  let hash = '';
  return bodies.map((body, index) => {
    hash = chainHash(hash, body);
    return { seq: index + 1, body, hash };
  });
}

export function entries(stream: string, from: number, to = from): Entry[] {
  return chained(Array.from({ length: to }, (_, index) => JSON.stringify({ stream, seq: index + 1 }))).slice(from - 1);
}

/** An append of the one entry `seq`. */
export function append(stream: string, seq = 1, changes: Partial<Append> = {}): Append {
  return { stream, entries: entries(stream, seq), summary: stream[0] === '$' ? null : summary(), lease, ...changes };
}

export async function scanAll(store: Store, from: string | null = null, limit = 1000) {
  const all = [];
  for (let cursor = from; ; ) {
    const page = await store.scan(cursor, limit);
    if (page.entries.length === 0) return all;
    all.push(...page.entries);
    cursor = page.cursor;
  }
}

export function tempFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'closeout stores é-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function closing<T extends Store>(store: T): T {
  onTestFinished(() => store.close());
  return store;
}

export async function* chunks(...parts: (string | Uint8Array)[]) {
  for (const part of parts) yield Buffer.from(part);
}
