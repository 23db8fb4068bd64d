import { expect } from 'vitest';
import { formatVersion } from '../../events/event.js';
import type { Store } from '../../stores/store.js';
import { script } from '../stores/child.js';
import { append, committed, scanAll } from '../stores/samples.js';

/** A store of format 1, as a test of its migration sees it. */
export interface OldStore {
  open(): Store;
  /** Code that defines `store` in another process. */
  readonly opening: string;
  /** The format that the database says it has. */
  format(): Promise<number>;
  /** Every event's position, stream, number, text and hash, read with no help from the store. */
  rows(): Promise<unknown[]>;
}

/** Starts a process that appends to the stream of its argument once its input ends. */
export function appender({ opening }: OldStore) {
  return script(`
    import { once } from 'node:events';
    ${opening}
    await store.owner();
    console.log('"ready"');
    await once(process.stdin.resume(), 'end');
    const entries = [{ seq: 1, body: 'x', hash: 'x' }];
    console.log(JSON.stringify(await store.append({ stream: process.argv[2], entries, summary: null, lease: null })));
    await store.close();`);
}

export async function expectMigrationByAppend(old: OldStore) {
  const before = await old.rows();
  const store = old.open();
  const owner = await store.owner();
  const heads = await store.heads({ of: 'streams', limit: 100 });
  const { cursor } = await store.scan(null, 100);
  const rest = await scanAll(store, cursor);
  expect([await old.format(), cursor, rest.length]).toEqual([1, '100', before.length - 100]);

  expect(await store.append(append('new'))).toEqual(committed);
  expect([await old.format(), (await old.rows()).slice(0, -1)]).toEqual([formatVersion, before]);
  const reopened = old.open();
  expect(await scanAll(reopened, cursor)).toEqual([...rest, expect.objectContaining({ stream: 'new' })]);
  expect(await reopened.heads({ of: 'streams', after: 'new', limit: 100 })).toEqual(heads);
  expect(await reopened.owner()).toBe(owner);
}

export async function expectOneMigrationOfMany(old: OldStore) {
  const before = await old.rows();
  const start = appender(old);
  const children = Array.from({ length: 6 }, (_, index) => start([`$${index}`]));
  await Promise.all(children.map(({ next }) => next()));
  for (const { child } of children) child.stdin.end();
  expect(await Promise.all(children.map(({ next }) => next()))).toEqual(children.map(() => committed));
  await Promise.all(children.map(({ exited }) => exited));
  const after = await old.rows();
  expect([await old.format(), after.length, after.slice(0, -6)]).toEqual([formatVersion, before.length + 6, before]);
}
