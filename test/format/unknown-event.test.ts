import { join } from 'node:path';
import Database from 'libsql';
import { describe, expect, test } from 'vitest';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { type Controller, createController } from '../../index.js';
import { sqliteStore } from '../../stores/sqlite/index.js';
import { abandon, collect, request } from '../controller/set-up.js';
import { closing, tempFolder } from '../stores/samples.js';
import { appendUnknownEvent } from './unknown-event.js';

/** A store with a closed run, `good`, and an open one, `odd`, whose last event has a type that is not known. */
async function setUp(chain: 'whole' | 'broken') {
  const path = join(tempFolder(), 'runs.db');
  const store = closing(sqliteStore(path));
  const clock = virtualClock();
  const options = { backend: fakeBackend({ clock }), store: clock.still(store), clock };
  await createController(options).run({ ...request, id: 'good' });
  await abandon({ controller: createController(options), clock }, { ...request, id: 'odd' });
  if (chain === 'whole') await appendUnknownEvent(store, 'odd');
  else {
    new Database(path).exec(`
      DROP TRIGGER events_no_update;
      UPDATE events SET body = json_set(body, '$.type', 'task.teleported') WHERE position = (SELECT max(position) FROM events)`);
  }
  return { store, controller: createController(options) };
}

type Read = [string, (controller: Controller) => Promise<unknown>];
const reads: Read[] = [
  ['record', (controller) => controller.record('odd')],
  ['events', (controller) => controller.events('odd')],
  ['resume', (controller) => controller.resume('odd')],
  ['follow', (controller) => collect(controller.follow('odd'))],
  ['follow from the middle', (controller) => collect(controller.follow('odd', { afterSeq: 3 }))],
  ['readLog', (controller) => controller.readLog()],
];

describe.each([
  ['whole', 'store-too-new', /"task.teleported".*Upgrade closeout/],
  ['broken', 'damaged', /is damaged: event \d+ was changed/],
] as const)('an event of an unknown type in a %s chain is %s', (chain, code, words) => {
  const message = expect.stringMatching(words);

  test.each(reads)('to %s', async (_, read) => {
    await expect(read((await setUp(chain)).controller)).rejects.toMatchObject({ code, message });
  });

  test('to list, which goes on to the other runs', async () => {
    const { controller } = await setUp(chain);
    const unread: unknown[] = [];
    const records = await collect(controller.list({ onDamaged: (runId, error) => void unread.push([runId, error]) }));
    expect([records, unread]).toMatchObject([[{ runId: 'good' }], [['odd', { code, message }]]]);
  });

  test('to cleanup, which leaves the run as it is', async () => {
    const { controller, store } = await setUp(chain);
    const head = await store.head('odd');
    const report = { ok: false, records: [], failed: [{ runId: 'odd', message }], sweep: { orphans: [] } };
    for (const options of [{}, { dryRun: true }]) expect(await controller.cleanup(options)).toMatchObject(report);
    expect(await store.head('odd')).toEqual(head);
  });

  test('to audit', async () => {
    const { controller } = await setUp(chain);
    expect(await controller.audit()).toMatchObject({ ok: false, problems: [{ runId: 'odd', message }] });
  });
});
