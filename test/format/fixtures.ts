import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { createController } from '../../index.js';
import { collect } from '../controller/set-up.js';

const inFixtures = { 1: { eventTypes: 69, openRuns: 5 }, 2: { eventTypes: 80, openRuns: 7 } };

/** A copy of a format's fixtures, since opening a store may migrate it. */
export function copyOfFixtures(format = 1) {
  const folder = mkdtempSync(join(tmpdir(), 'closeout-format-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(new URL(`../fixtures/format-${format}`, import.meta.url), folder, { recursive: true });
  return folder;
}

/** The store gives the records that it gave when it was written, has its bytes, and its open runs can still be closed. */
export async function expectWhole(store, folder, format = 1) {
  const { eventTypes, openRuns } = inFixtures[format];
  const clock = virtualClock(Date.UTC(2026, 0, 6));
  const backend = fakeBackend({ clock });
  const { key, runner } = backend.providers;
  const backends = [{ name: 'hostless', providers: { key, runner } }];
  const controller = createController({ backend, backends, store: clock.still(store), clock });
  const records = JSON.parse(readFileSync(join(folder, 'records.json'), 'utf8'));

  expect(await collect(controller.list())).toMatchObject(records);
  expect(await controller.audit()).toMatchObject({ ok: true, problems: [] });
  const { events } = await controller.readLog({ limit: 10_000 });
  expect(new Set(events.map(({ type }) => type)).size, 'every event type of the format').toBe(eventTypes);
  expect(Buffer.from(await controller.output('billed')).toString()).toBe('hello\n');
  await controller.saveArtifacts('billed', join(folder, 'out'));
  expect(readFileSync(join(folder, 'out/report.json'), 'utf8')).toBe('{}');

  expect(await collect(controller.list({ open: true }))).toHaveLength(openRuns);
  await controller.resolveAttempt('open-unconfirmed');
  await controller.resume('open-queued');
  expect((await controller.cleanup()).ok).toBe(true);
  expect(await collect(controller.list({ open: true }))).toEqual([]);
  expect((await controller.audit()).ok).toBe(true);
}
