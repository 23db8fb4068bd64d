import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { breakingChanges } from './breaking-changes.js';
import { root } from './sources.js';

const releases = join(root, 'test/fixtures/declarations');

test.each(readdirSync(releases))('no declared shape breaks a program written for %s', (version) => {
  expect(breakingChanges(join(releases, version), root)).toEqual([]);
});

/** A copy of the built package's declarations. Each edit replaces the first `text` from `anchor` on, in whichever file. */
function editedPackage(edits) {
  const folder = mkdtempSync(join(tmpdir(), 'closeout-shapes-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(join(root, 'dist'), join(folder, 'dist'), { recursive: true, filter: (path) => !path.endsWith('.js') });
  cpSync(join(root, 'package.json'), join(folder, 'package.json'));
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));
  const files = readdirSync(join(folder, 'dist'), { recursive: true })
    .filter((path) => path.endsWith('.d.ts'))
    .map((path) => join(folder, 'dist', path))
    .map((path) => ({ path, source: readFileSync(path, 'utf8') }));
  for (const [anchor, text, replacement] of edits) {
    // A build leaves the output of moved files behind, so an anchor can be in several.
    const found = files.filter(({ source }) => source.includes(anchor));
    expect(found, anchor).not.toEqual([]);
    for (const file of found) {
      const start = file.source.indexOf(anchor);
      expect(file.source.slice(start), anchor).toContain(text);
      file.source = file.source.slice(0, start) + file.source.slice(start).replace(text, replacement);
      writeFileSync(file.path, file.source);
    }
  }
  return folder;
}

const breaks = {
  'closeout/memory memoryStore: is gone': ['function memoryStore(', 'memoryStore', 'ramStore'],
  'Controller.prune: is gone': ['interface Controller<', 'prune(', 'trim('],
  'RunRequest.retry: is gone': ['interface RunRequest<', 'retry?', 'again?'],
  'Resolution.at: is gone': ['interface Resolution ', 'readonly at: string;', ''],
  'ProviderError.resourceOnly: is gone': ['class ProviderError ', 'readonly resourceOnly: boolean;', ''],
  'Host.interact: is gone': ['interface Host ', 'interact?', 'converse?'],
  'ControllerOptions.owner: is now required': ['interface ControllerOptions<', 'owner?', 'owner'],
  'Provider.renew: is now required': ['interface Provider ', '{', '{ renew(): void;'],
  'Blobs.size: is now required': ['interface Blobs ', '{', '{ size(): number;'],
  'Clock.sleep: is now required': ['interface Clock ', '{', '{ sleep(): void;'],
  'Head.createdAt: is now required': ['interface Head ', '{', '{ createdAt: number;'],
  'Controller.cancel(2): is now required': ['interface Controller<', 'cancel(runId: string', '$&, why: string'],
  'Controller.find(1): no longer takes string': ['interface Controller<', 'prefix: string', "prefix: 'a' | 'b'"],
  'RunRequest.argv: must now be mutable': ['interface RunRequest<', 'argv?: readonly', 'argv?:'],
  'RunRequest.source: no longer takes null': ['interface RunRequest<', 'source?: string | null', 'source?: string'],
  'Store.requestCancel(1): may now give null': ['interface Store ', 'requestCancel(runId: string', '$& | null'],
  'RunRecord.backend: may now give undefined': ['interface RunRecord<', 'backend:', 'backend?:'],
  'ErrorCode: no longer gives "damaged"': ['type ErrorCode ', "'damaged'", "'broken'"],
  'Report.detail: is gone': ['type Report =', 'readonly detail: string;', ''],
  'StartedRun: takes other type arguments': ['interface StartedRun<', ' = string>', '>'],
};

const additions = [
  ['interface Controller<', '{', '{ pause(runId: string): Promise<void>;'],
  ['interface Controller<', 'record(runId: string', '$&, options?: { fresh?: boolean }'],
  ['interface Controller<', 'saveArtifacts(runId: string, out: string', '$& | URL'],
  ['interface RunRequest<', '{', '{ priority?: number;'],
  ['interface Store ', '{', '{ compact?(): Promise<void>;'],
  ['interface RunRecord<', '{', '{ queuedMs: number;'],
  ['interface TaskRecord ', '{', '{ peakBytes: number | null;'],
  ['interface AuditReport ', '{', '{ blobs: number;'],
  ['type ErrorCode ', "'closed'", "$& | 'paused'"],
  ['const eventTypes:', '{', "{ 'run.paused': { data?: { why: string } };"],
];

test('each seeded break is reported', () => {
  const reported = breakingChanges(join(releases, '0.1.0'), editedPackage(Object.values(breaks)));
  expect(Object.keys(breaks).filter((line) => !reported.includes(line))).toEqual([]);
});

test('no seeded addition is reported', () => {
  expect(breakingChanges(join(releases, '0.1.0'), editedPackage(additions))).toEqual([]);
});
