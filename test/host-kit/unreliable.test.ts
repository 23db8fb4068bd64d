import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseAnswer } from '../../backends/kit/answer.js';
import { hostFrom } from '../../backends/kit/index.js';
import { createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { contextOf, openSandbox, taskOf } from '../servers/podman/sandbox.js';
import { folderSandboxes } from './folder-host.js';

const half = (bytes) => bytes.subarray(0, bytes.length >> 1);
const broken = () => Promise.reject(new Error('the connection broke'));

/** Each kind of trouble, for each of the three calls. */
const troubles = {
  'loses its answer': (calls) => ({
    run: (...args) => calls.run(...args).then(broken),
    upload: (...args) => calls.upload(...args).then(broken),
    download: broken,
  }),
  'is repeated': (calls) => ({
    run: async (...args) => (await Promise.all([calls.run(...args), calls.run(...args)]))[1],
    upload: (...args) => calls.upload(...args).then(() => calls.upload(...args)),
    download: calls.download,
  }),
  'is cut short': (calls) => ({
    run: (...args) => calls.run(...args).then((result) => ({ ...result, stdout: half(result.stdout) })),
    upload: async (id, path, bytes, context) => calls.upload(id, path, [half(await buffer(bytes))], context),
    download: async (...args) => half(await buffer(calls.download(...args))),
  }),
};

/** A host on which the first of each call's turns is troubled, and then every `period`th. */
function troubled(name, period) {
  const { provider, calls, dir } = folderSandboxes();
  const bad = troubles[name](calls);
  const turns = { run: 0, upload: 0, download: 0 };
  const wrapped = Object.keys(turns).map((call) => [
    call,
    (...args) => (turns[call]++ % period === 0 ? bad : calls)[call](...args),
  ]);
  const backend = {
    name: 'kit',
    providers: { host: hostFrom(provider, { ...calls, ...Object.fromEntries(wrapped) }) },
  };
  return { dir, controller: createController({ backend, store: memoryStore() }) };
}

test.concurrent.for(Object.keys(troubles))(
  'the task and each command run once, and the files are whole, if a call %s',
  async (name, { onTestFinished }) => {
    const given = mkdtempSync(join(tmpdir(), 'kit-input-'));
    onTestFinished(() => rmSync(given, { recursive: true }));
    writeFileSync(join(given, 'given'), 'input');
    const { controller, dir } = troubled(name, name === 'is repeated' ? 1 : 4);
    const request = {
      input: { dir: given },
      artifacts: ['tally', 'big', 'given'],
      checkpoint: 'always',
    };
    const script = 'echo once >>tally; head -c 40000 /dev/zero | tr "\\0" x | tee big';
    const plain = await controller.run({ ...request, argv: ['sh', '-c', script] });
    const interactive = await controller.run({
      ...request,
      async task({ exec, writeFile }) {
        await writeFile('tally', 'first\n');
        for (const env of [{}, { A: 'b' }, {}])
          expect((await exec(['sh', '-c', script], { env })).stdout).toHaveLength(40_000);
      },
    });
    expect([plain, interactive].map(({ phase, task }) => task.detail ?? phase)).toEqual(['complete', 'complete']);
    const saved = ({ runId }, path) => text(controller.readArtifact(runId, path));
    expect(await Promise.all([saved(plain, 'tally'), saved(interactive, 'tally'), saved(plain, 'given')])).toEqual([
      'once\n',
      'first\nonce\nonce\nonce\n',
      'input',
    ]);
    expect([(await controller.output(plain.runId)).length, readdirSync(dir)]).toEqual([40_000, []]);
  },
);

test('a task is not started again in a sandbox that lost its files while the answer was lost', async () => {
  const { provider, calls, host } = folderSandboxes({ plain: true });
  const { id } = await openSandbox(host);
  let starts = 0;
  const restarting = hostFrom(provider, {
    ...calls,
    async run(_, argv, context) {
      const result = await calls.run(id, argv, context);
      if (!argv.includes('start') || starts++ > 0) return result;
      await host.report(id, { waitMs: 60_000 }, context);
      rmSync(calls.root(id), { recursive: true, maxRetries: 5 });
      return broken();
    },
  });
  const executing = restarting.execute(id, taskOf(['echo once >>../../tally']), contextOf());
  await expect(executing).rejects.toMatchObject({ kind: 'unknown' });
  expect(readFileSync(join(calls.root(id), '../tally'), 'utf8')).toBe('once\n');
});

test('no part of an answer is taken for the whole of it, whatever surrounds it', () => {
  const property = fc.property(fc.string(), fc.string(), fc.nat(), (noise, body, cut) => {
    const answer = `\n@closeout abc 0 ${body.length}\n${body}\nabc`;
    expect(parseAnswer(Buffer.from(`${noise}${answer}\n${noise}`), 'abc')).toEqual({ status: 0, body });
    expect(parseAnswer(Buffer.from(noise + answer.slice(0, cut % answer.length)), 'abc')).toBeUndefined();
    expect(parseAnswer(Buffer.from(answer), 'abd')).toBeUndefined();
  });
  fc.assert(property, { seed: 14 });
});

test('a sandbox that garbles the answers of a failed task never makes it a success, and never hangs a call', async () => {
  const { provider, calls, host } = folderSandboxes();
  const box = await openSandbox(host);
  await box.run(taskOf(['echo out; mkdir d; echo a >d/a; echo b >d/b; ln -s a d/link; exit 3']));
  const seen = new Map();
  let garble = (body) => body;
  const garbling = hostFrom(provider, {
    ...calls,
    async run(id, argv, context) {
      const [call, key] = [argv[6], argv.slice(7).join(' ')];
      if (!seen.has(key)) seen.set(key, parseAnswer((await calls.run(id, argv, context)).stdout, call).body);
      const body = garble(seen.get(key));
      return {
        exitCode: 0,
        stdout: Buffer.from(`@closeout ${call} 0 ${body.length}\n${body}\n${call}\n`, 'latin1'),
        stderr: Buffer.alloc(0),
      };
    },
  });
  const all = async (stream) => {
    for await (const file of stream) if (file.bytes) await buffer(file.bytes);
  };
  const readEverything = () =>
    Promise.allSettled([
      garbling.report(box.id, { waitMs: 0 }, contextOf()),
      garbling.output(box.id, { cursor: null, waitMs: 0 }, contextOf()),
      garbling.listFiles(box.id, 'd', 10, contextOf(), { keepLinks: true, exclude: [] }),
      all(
        garbling.readFiles(
          box.id,
          ['d/a', 'd/b'].map((path) => ({ path, maxBytes: 10 })),
          contextOf(),
        ),
      ),
    ]);
  expect((await readEverything()).map(({ status }) => status)).toEqual(Array(4).fill('fulfilled'));

  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(3), fc.string({ maxLength: 3 })), { minLength: 1, maxLength: 3 });
  const apply = (text, changes) =>
    changes.reduce(
      (all, [at, drop, put]) => all.slice(0, at % (all.length + 1)) + put + all.slice((at % (all.length + 1)) + drop),
      text,
    );
  const property = fc.asyncProperty(edits, fc.boolean(), async (changes, isInside) => {
    const inside = (_, base64) => `inline:${btoa(apply(atob(base64), changes))}`;
    garble = (body) => (isInside ? body.replace(/inline:(\S*)/g, inside) : apply(body, changes));
    const results = await readEverything();
    expect(results[0].value?.result?.exitCode).not.toBe(0);
    expect(results.filter(({ reason }) => reason instanceof TypeError || reason instanceof RangeError)).toEqual([]);
  });
  await fc.assert(property, { seed: 14, numRuns: 300 });
});
