import { mkdirSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { ORIGIN, sliceOf } from '../../backends/protocol/folder.js';
import { folderSandboxes } from '../host-kit/folder-host.js';
import { contextOf, sandbox, taskOf } from '../local/sandbox.js';
import { openSandbox } from '../servers/podman/sandbox.js';
import { callerOf, sh } from '../sessions/calls-suite.js';

/** A local host and a sandbox of the kit's, of which the one named `reader` is given the other's control folder. */
async function sharingOneFolder(reader) {
  const { host: localHost, id: localId } = await sandbox();
  const { host: kitHost, calls } = folderSandboxes();
  const { id: kitId } = await openSandbox(kitHost);
  await kitHost.handshake(kitId, {}, contextOf());
  const local = { host: localHost, id: localId, folder: `${localId}.control` };
  const kit = { host: kitHost, id: kitId, folder: join(calls.root(kitId), 'control') };
  const [reading, writing] = reader === 'kit' ? [kit, local] : [local, kit];
  // Each host needs a few folders for its own use.
  for (const name of reader === 'kit' ? ['inbox', 'outbox', 'jobs'] : ['output']) mkdirSync(join(writing.folder, name));
  renameSync(reading.folder, `${reading.folder}.own`);
  symlinkSync(writing.folder, reading.folder);
  onTestFinished(async () => void (await writing.host.stop(writing.id, { unstartedOnly: false }, contextOf())));
  return [writing, reading].map(({ host, id }) => ({
    ...callerOf(host, id),
    execute: (task) => host.execute(id, task, contextOf()),
  }));
}

test.for(['kit', 'local'])('the %s host reads a session that the other one runs', async (name) => {
  const [writer, reader] = await sharingOneFolder(name);
  expect(await reader.report()).toEqual({ state: 'not-started' });
  await writer.open({ secrets: {} });
  expect(await reader.report()).toEqual({ state: 'running' });

  const specs = {
    plain: sh('cat; echo err >&2; exit 3', { stdin: Buffer.from('out') }),
    signalled: sh('kill -USR1 $$'),
    slow: sh('sleep 600', { timeoutMs: 100 }),
    flood: sh('printf START; head -c 30000000 /dev/zero; printf END'),
  };
  for (const [id, spec] of Object.entries(specs)) {
    await writer.run(id, spec);
    const [theirs, ours] = [await writer.run(id), await reader.run(id, spec)];
    expect({ ...ours, stdout: ours.stdout === theirs.stdout }).toEqual({ ...theirs, stdout: true });
  }
  expect(await reader.page('flood', undefined, '14000000 0')).toMatchObject({ dropped: true });
  await expect(reader.run('plain', sh('true'))).rejects.toThrow('Another command has this id.');
  expect(await reader.page('unsent')).toMatchObject({ state: 'not-started' });
  await writer.start('long', sh('echo up; sleep 600'));
  expect(await reader.page('long')).toMatchObject({ state: 'running', chunks: [{ stream: 'stdout' }] });

  const report = await writer.finish(5);
  expect(report).toMatchObject({ result: { exitCode: 5 } });
  expect(await reader.report()).toEqual(report);
});

test.for(['kit', 'local'])("a stop by the %s host shuts out the other one's task", async (name) => {
  const [writer, reader] = await sharingOneFolder(name);
  expect(await reader.stop()).toBe('shut-out');
  expect(await writer.execute(taskOf('true'))).toEqual({ state: 'not-started' });
});

test('a reader that follows its slices gets every byte that was kept, and each with the bytes before it', () => {
  const parts = fc.array(fc.record({ size: fc.nat(9), isKept: fc.boolean() }), { maxLength: 8 });
  const property = fc.property(parts, fc.nat(12), (given, lookback) => {
    let end = 0;
    const all = given.map(({ size, isKept }) => ({
      isKept,
      bytes: Uint8Array.from({ length: size }, () => end++),
      end,
    }));
    const kept = all.filter(({ isKept, bytes }) => isKept && bytes.length > 0);
    const files = kept.map(({ bytes, end }) => ({
      name: String(ORIGIN + end - bytes.length),
      size: bytes.length,
      read: (from, length) => bytes.subarray(from, from + length),
    }));
    const wanted = kept.flatMap(({ bytes }) => [...bytes]);
    const seen = [];
    for (let [offset, hasMore] = [0, true]; hasMore; ) {
      const slice = sliceOf(files.toReversed(), offset, lookback);
      expect([...slice.bytes]).toEqual(Array.from(slice.bytes, (_, index) => slice.start + index));
      seen.push(...slice.bytes.filter((byte) => byte >= offset));
      [offset, hasMore] = [slice.start + slice.bytes.length, slice.hasMore];
    }
    expect(seen).toEqual(wanted);
    for (const offset of wanted) {
      const { start } = sliceOf(files, offset, lookback);
      expect(start === offset - lookback || (start > offset - lookback && !wanted.includes(start - 1))).toBe(true);
    }
  });
  fc.assert(property, { seed: 14 });
});
