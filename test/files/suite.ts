import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, readlinkSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { localBackend } from '../../backends/local/index.js';
import { createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { describeTree, treeArbitrary, writeTree } from './trees.js';

/** What every host must do with files, seen through a controller. `trees` is how many generated trees go round. */
export function filesSuite(backendIn, { trees }) {
  const dir = mkdtempSync(join(tmpdir(), 'closeout-files-'));
  const folder = () => mkdtempSync(join(dir, 'é '));
  const backend = backendIn(folder());
  const other = { ...localBackend({ root: folder() }), name: 'other' };
  const store = memoryStore();
  const controller = createController({ backend, backends: [other], store });
  afterAll(async () => {
    await controller.close();
    execFileSync('sh', ['-c', 'chmod -R u+rwx "$0" && rm -rf "$0"', dir]);
  });

  async function run(script, request, out = folder()) {
    const record = await controller.run({ argv: ['sh', '-ec', script], input: null, ...request }, { out });
    const items = Object.fromEntries(record.artifacts.items.map((item) => [item.path, item]));
    return { ...record, items, out, said: Buffer.from((await controller.output(record.runId)) ?? []).toString() };
  }
  const reasons = ({ artifacts }) => Object.fromEntries(artifacts.items.map(({ path, reason }) => [path, reason]));
  const checkpointOf = ({ runId, artifacts }) => buffer(store.blobs.get(runId, artifacts.checkpoint.sha256));

  test('saved files keep their permission bits, less set-id bits, and a saved folder keeps its empty folders', async () => {
    const script = 'mkdir -p d/empty/too; cd d; touch prog key suid; chmod 755 prog; chmod 600 key; chmod 6777 suid';
    const { phase, items, out, artifacts } = await run(script, { artifacts: ['d'] });
    expect([phase, items['d/prog'].mode, artifacts.emptyFolders]).toEqual(['complete', 0o755, ['d/empty/too']]);
    expect(['prog', 'key', 'suid'].map((name) => statSync(join(out, 'd', name)).mode & 0o7777)).toEqual([
      0o755, 0o600, 0o777,
    ]);
    expect(statSync(join(out, 'd/empty/too')).isDirectory()).toBe(true);
  });

  test('many files come in one stream, each with its own verdict, and a folder with no file is missing', async () => {
    const script = `mkdir -p d/sub none; for i in $(seq 70); do echo $i >d/sub/$i; done; head -c 300000 /dev/zero >d/big
      head -c 500000 /dev/zero >d/huge; ln d/sub/1 d/twin; mkfifo d/pipe; echo top >top`;
    const record = await run(script, { artifacts: ['d', 'top', 'none'], maxArtifactBytes: 400_000 });
    expect(Object.entries(reasons(record)).filter(([, reason]) => reason)).toEqual([
      ['d/huge', 'too-large'],
      ['d/pipe', 'not-a-plain-file'],
      ['none', 'not-found'],
    ]);
    expect(['d/sub/70', 'd/twin', 'top'].map((path) => readFileSync(join(record.out, path), 'utf8'))).toEqual([
      '70\n',
      '1\n',
      'top\n',
    ]);
    expect(await buffer(controller.readArtifact(record.runId, './d/big'))).toHaveLength(300_000);
    await expect(buffer(controller.readArtifact(record.runId, 'd/huge'))).rejects.toThrow(/it is too-large/);
    const reads = (await controller.events(record.runId)).filter(({ type }) => type === 'artifacts.readSent');
    expect(reads.map(({ data }) => data.call)).toEqual(['listFiles', 'readFiles']);
  });

  const library = 'mkdir lib; echo code >lib/libq.so.2; ln -s libq.so.2 lib/libq.so; ln -s lib current';

  test('a symlink is refused by default, and the refusal names --keep-links', async () => {
    const { items, artifacts } = await run(library, { artifacts: ['lib', 'current/libq.so.2'] });
    expect([artifacts.status, items['lib/libq.so.2'].status]).toEqual(['missing', 'collected']);
    for (const path of ['lib/libq.so', 'current/libq.so.2'])
      expect(items[path]).toMatchObject({
        reason: 'not-a-plain-file',
        detail: expect.stringContaining('--keep-links'),
      });
  });

  test('with keepLinks a link that stays inside is saved as one, through any chain, and no other is', async () => {
    const script = `${library}; cd lib; ln -s libq.so chain; ln -s "$PWD/libq.so.2" absolute; ln -s missing dangling
      ln -s .. up; ln -s up/lib/../lib/libq.so winding; ln -s /etc/passwd out; ln -s out via; ln -s up/.. above; ln -s loop loop`;
    const record = await run(script, { artifacts: ['lib'], keepLinks: true });
    const links = Object.entries(describeTree(join(record.out, 'lib'))).filter(([, what]) => what.startsWith('->'));
    expect(Object.fromEntries(links)).toEqual({
      'libq.so': '-> libq.so.2',
      chain: '-> libq.so',
      absolute: '-> libq.so.2',
      dangling: '-> missing',
      up: '-> ..',
      winding: '-> libq.so.2',
    });
    const refused = record.artifacts.items.filter(({ reason }) => reason === 'not-a-plain-file');
    expect(refused.map(({ path }) => path)).toEqual(['lib/above', 'lib/loop', 'lib/out', 'lib/via']);
    expect(await text(controller.readArtifact(record.runId, 'lib/chain'))).toBe('code\n');
  });

  test('with keepLinks a path through a link is read, and nothing is written through one', async () => {
    const through = await run(library, { artifacts: ['current/*.2', 'c*/libq.so'], keepLinks: true });
    expect(through.phase).toBe('complete');
    expect(readFileSync(join(through.out, 'current/libq.so'), 'utf8')).toBe('code\n');

    const both = await run(library, { artifacts: ['current', 'current/libq.so.2'], keepLinks: true });
    expect(Object.keys(describeTree(both.out)).sort()).toEqual(['current', 'lib', 'lib/libq.so.2']);
    expect(readlinkSync(join(both.out, 'current'))).toBe('lib');

    const [out, elsewhere] = [folder(), folder()];
    symlinkSync(elsewhere, join(out, 'current'));
    await expect(controller.saveArtifacts(through.runId, out)).rejects.toThrow(/is in the way/);
    expect(describeTree(elsewhere)).toEqual({});
  });

  test('exclusions apply before the limit, and a part of a pattern matches its own name', async () => {
    const script = `mkdir -p l/junk "app/(shop)" "app/[id]"; touch l/a.jar l/a-debug.jar l/junk/1 l/junk/2 l/junk/3
      touch "app/(shop)/a.html" "app/[id]/b.html" '!important'`;
    const artifacts = ['l', '!l/*-debug.jar', '!**/junk', 'app/(shop)/*.html', 'app/[id]/*', './!important'];
    expect(reasons(await run(script, { artifacts, maxArtifactFiles: 4 }))).toEqual({
      'l/a.jar': null,
      'app/(shop)/a.html': null,
      'app/[id]/b.html': null,
      '!important': null,
    });
  });

  test('a file that came with the input is marked, unless its bytes have changed', async () => {
    const input = { dir: folder() };
    for (const name of ['old.xml', 'rewritten.xml']) writeFileSync(join(input.dir, name), 'old');
    const { artifacts } = await run('echo new >rewritten.xml; cp old.xml copy.xml', { input, artifacts: ['*.xml'] });
    expect(artifacts.items.map(({ path, unchanged }) => [path, unchanged])).toEqual([
      ['copy.xml', false],
      ['old.xml', true],
      ['rewritten.xml', false],
    ]);
  });

  test("a function's readFile has a code for each cause", async () => {
    const codes = [];
    await controller.run({
      input: null,
      keepLinks: true,
      async task({ exec, readFile }) {
        await exec(['sh', '-c', `${library}; mkdir empty; ln -s /etc/passwd out; truncate -s 65M big`]);
        for (const path of ['lib', 'empty', 'out', 'big', 'absent', 'current/libq.so'])
          codes.push(await readFile(path).then(String, ({ code }) => code));
      },
    });
    expect(codes).toEqual(['is-a-folder', 'is-a-folder', 'not-a-plain-file', 'too-large', 'not-found', 'code\n']);
  });

  test('any tree that goes in as input comes out as a checkpoint, and goes into another kind of host, as the same tree', async () => {
    const unpacked = async (record) => {
      const to = folder();
      execFileSync('tar', ['-xpf', '-', '--delay-directory-restore', '-C', to], { input: await checkpointOf(record) });
      return describeTree(to);
    };
    const roundTrip = fc.asyncProperty(treeArbitrary, async (tree) => {
      const input = { dir: folder() };
      writeTree(input.dir, tree);
      const first = await run('true', { input, checkpoint: 'always' });
      expect(await unpacked(first)).toEqual(describeTree(input.dir));
      const second = await run('true', { input: { fromRun: first.runId }, checkpoint: 'always', backend: 'other' });
      expect(await unpacked(second)).toEqual(describeTree(input.dir));
    });
    await fc.assert(roundTrip, { seed: 13, numRuns: trees, endOnFailure: true });
  });

  test('a checkpoint is saved after a timeout, names what it cannot hold, and another run goes on from it', async () => {
    const script = 'echo half >work; ln work twin; mkfifo pipe; touch -t 200101010000 old; sleep 600';
    const first = await run(script, { deadlineMs: 2000, checkpoint: 'failure', backend: 'other' });
    expect(first).toMatchObject({
      task: { reason: 'timeout' },
      artifacts: { status: 'complete', checkpoint: { status: 'collected', detail: expect.stringMatching(/: pipe$/) } },
    });
    const second = await run('echo rest >>twin; cat work; date -r old +%Y', {
      input: { fromRun: first.runId },
      checkpoint: 'failure',
      artifacts: ['old'],
    });
    expect(second).toMatchObject({
      phase: 'complete',
      said: 'half\nrest\n2001\n',
      items: { old: { unchanged: true } },
    });
    expect(second.artifacts.checkpoint).toBeNull();
    await expect(run('true', { input: { fromRun: second.runId } })).rejects.toThrow(/It saved none/);
  });

  test('a checkpoint keeps a mode of 0', async () => {
    const { runId } = await run('touch file; mkdir folder; chmod 0 file folder', { checkpoint: 'always' });
    expect((await run('stat -c %a file folder', { input: { fromRun: runId } })).said).toBe('0\n0\n');
  });

  test('a checkpoint over its limit is missing, and costs no artifact', async () => {
    const request = { checkpoint: 'always', maxCheckpointBytes: 10_000, artifacts: ['big'] };
    const record = await run('head -c 3000000 /dev/zero >big', request);
    expect(record).toMatchObject({
      phase: 'failed',
      cleanup: { status: 'verified' },
      items: { big: { status: 'collected' } },
      artifacts: { checkpoint: { reason: 'too-large' } },
    });
  });
}
