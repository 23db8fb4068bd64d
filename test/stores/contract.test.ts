import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { memoryStore } from '../../stores/memory/index.js';
import { sqliteStore } from '../../stores/sqlite/index.js';
import { storeContract } from './contract.js';
import { append, closing, tempFolder } from './samples.js';

describe('memory', () => {
  storeContract(() => memoryStore());

  test('leases follow the clock that it is given', async () => {
    let now = 0;
    const store = memoryStore({ now: () => now });
    await store.append(append('a', 1, { lease: { holder: 'x', ttlMs: 10 } }));
    now = 9;
    expect((await store.head('a'))?.lease?.expired).toBe(false);
    now = 10;
    expect((await store.head('a'))?.lease?.expired).toBe(true);
  });
});

describe('SQLite', () => storeContract(() => closing(sqliteStore(join(tempFolder(), 'runs.db')))));
