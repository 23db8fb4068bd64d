import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { memoryStore } from '../../stores/memory/index.js';
import { sqliteStore } from '../../stores/sqlite/index.js';
import type { Store } from '../../stores/store.js';
import { collect, setUp } from '../controller/set-up.js';
import { filterContract } from './filters.js';
import { closing, tempFolder } from './samples.js';

const sqlite = () => closing(sqliteStore(join(tempFolder(), 'runs.db')));

/** It knows only the query of the first release. */
function ofFirstRelease(store: Store): Store {
  return { ...store, heads: ({ of, prefix, after, limit }) => store.heads({ of, prefix, after, limit }) };
}

describe('SQLite', () => filterContract(sqlite, true));
describe('a store that knows no filter', () => filterContract(() => ofFirstRelease(memoryStore()), false));

test.for([{ tags: 'team=web' }, { tags: ['web'] }, { tags: { pr: 7 } }, { failed: 'yes' }, { sinceMs: '1h' }])(
  'list refuses %o',
  async (options) => {
    const refusal = { code: 'bad-request', message: expect.stringContaining(`${Object.keys(options)} must be`) };
    await expect(collect(setUp().controller.list(options as never))).rejects.toMatchObject(refusal);
  },
);
