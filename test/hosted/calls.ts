import { randomBytes } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, type TestContext } from 'vitest';
import type { Host } from '../../backends/host.js';
import { createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { fileFolder } from '../file-folder.js';

export const passed = { phase: 'complete', task: { outcome: 'success' }, cleanup: { status: 'verified' } };

export function context(params = {}) {
  const { signal } = new AbortController();
  return { signal, unwanted: signal, params, progress() {}, count() {} };
}

export function intent(name = 'one', lifetimeMs = 600_000) {
  const expiresAt = Date.now() + lifetimeMs;
  const labels = { owner: 'tests', run: name, expiry: `${Math.ceil(expiresAt / 1000)}` };
  return {
    name: `closeout-${name}`,
    labels,
    idempotencyKey: `${name} É ${'x'.repeat(300)}`,
    expiresAt,
    lifetimeMs,
    dependencies: {},
  };
}

export function controllerOf(t: TestContext, host: Host) {
  const controller = createController({ backend: { name: 'hosted', providers: { host } }, store: memoryStore() });
  t.onTestFinished(() => controller.close());
  return controller;
}

/** Sends 3 MiB that no compression shrinks into a sandbox, and expects the task's copy of them back. */
export async function expectRoundTrip(t: TestContext, host: Host) {
  const [dir, bytes] = [mkdtempSync(join(fileFolder(), 'input-')), randomBytes(3 * 2 ** 20)];
  writeFileSync(join(dir, 'é in'), bytes);
  const controller = controllerOf(t, host);
  const argv = ['sh', '-c', 'test "$(id -un)" = nobody && cp "é in" out'];
  const record = await controller.run({ argv, input: { dir }, artifacts: ['out'] });
  expect(record).toMatchObject(passed);
  expect(bytes.equals(await buffer(await controller.readArtifact(record.runId, 'out')))).toBe(true);
}
