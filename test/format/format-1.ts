import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { createController } from '../../index.js';
import { collect } from '../controller/set-up.js';

/** A copy of the fixtures, since opening a store may migrate it. */
export function copyOfFixtures() {
  const folder = mkdtempSync(join(tmpdir(), 'closeout-format-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(new URL('../fixtures/format-1', import.meta.url), folder, { recursive: true });
  return folder;
}

/** The store gives the records that it gave when it was written, has its bytes, and its open runs can still be closed. */
export async function expectWhole(store, folder) {
  const clock = virtualClock(Date.UTC(2026, 0, 6));
  const controller = createController({ backend: fakeBackend({ clock }), store: clock.still(store), clock });
  const records = JSON.parse(readFileSync(join(folder, 'records.json'), 'utf8'));

  expect(await collect(controller.list())).toMatchObject(records);
  expect(await controller.audit()).toMatchObject({ ok: true, problems: [] });
  const { events } = await controller.readLog({ limit: 10_000 });
  expect(new Set(events.map(({ type }) => type)).size, 'every event type of format 1').toBe(69);
  expect(Buffer.from(await controller.output('billed')).toString()).toBe('hello\n');
  await controller.saveArtifacts('billed', join(folder, 'out'));
  expect(readFileSync(join(folder, 'out/report.json'), 'utf8')).toBe('{}');

  expect(await collect(controller.list({ open: true }))).toHaveLength(5);
  await controller.resolveAttempt('open-unconfirmed');
  await controller.resume('open-queued');
  expect((await controller.cleanup()).ok).toBe(true);
  expect(await collect(controller.list({ open: true }))).toEqual([]);
  expect((await controller.audit()).ok).toBe(true);
}
