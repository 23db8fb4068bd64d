import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { advised, adviseWith, passwordNote } from '../../cli/advice.js';
import { platformCause, resourceDetail } from '../../cli/text/details.js';
import { unseenOutput } from '../../cli/watch/unseen-output.js';
import { gapNote, KeptOutput } from '../../controller/task/kept-output.js';
import { runLogger } from '../../controller/worker/log.js';
import { request, setUp } from '../controller/set-up.js';
import { script } from '../stores/child.js';
import { tempFolder } from '../stores/samples.js';

function under(flags: object, text: string) {
  onTestFinished(() => adviseWith({}));
  adviseWith(flags);
  return advised(text);
}

test.for([
  ['See "closeout list".', 'See "closeout list --store /s --config /c".'],
  ['Run `closeout audit` on it.', 'Run `closeout audit --store /s --config /c` on it.'],
  ['closeout exec a.1 --stdin -- tar -x', 'closeout exec a.1 --stdin --store /s --config /c -- tar -x'],
  [
    'run: closeout cleanup --write-off a --reason "…" --config /own',
    'run: closeout cleanup --write-off a --reason "…" --store /s --config /own',
  ],
  ['this closeout lists runs, so closeout cleanup is prose', 'this closeout lists runs, so closeout cleanup is prose'],
])('a command in a message gets the flags that it needs: %s', ([text = '', wanted]) => {
  expect(under({ store: '/s', config: '/c' }, text)).toBe(wanted);
});

test.for([
  ['postgres://me:hunter2@db:5432/runs', 'postgres://me@db:5432/runs'],
  ['postgresql://me:hunter2@x@db/runs', 'postgresql://me@db/runs'],
  ['postgres://me:hunter2@/runs?host=/run/pg', "'postgres://me@/runs?host=/run/pg'"],
  ['postgres://db/runs?password=hunter2&sslmode=require', "'postgres://db/runs?sslmode=require'"],
  ['postgres://me:12/hunter2@db/runs', 'URL'],
  ['postgres://me:hun#ter2@db/runs', 'URL'],
])('advice leaves the password out of %s, and says so', ([store, shown]) => {
  expect(under({ store }, 'closeout cleanup')).toBe(`closeout cleanup --store ${shown}`);
  if (shown !== 'URL') expect(passwordNote()).toEqual([expect.stringContaining('PGPASSWORD')]);
});

test.for([
  ['host.create', 'refused', /^host create failed: /],
  ['key.create', 'unavailable', /^key create failed 5 times: /],
  ['host.stage', 'refused', /^stage failed: /],
  ['host.execute', 'refused', /^execute failed: /],
] as const)('a run that never started gives its cause: %s is %s', async ([on, fault, cause]) => {
  const { controller } = setUp({ faults: [{ on, fault, times: 'always' }] });
  const record = await controller.run(request);
  expect(platformCause(record)).toMatch(cause);
  const log = JSON.stringify(await controller.events(record.runId));
  expect(log.includes('no tries are left')).toBe(fault !== 'refused');
});

test('a create in doubt refuses new runs with every way out', async () => {
  const providers = { host: { idempotentCreate: false } };
  const { controller } = setUp({ providers, faults: [{ on: 'host.create', fault: 'request-lost' }] });
  const { next } = await controller.run({ ...request, id: 'first' });
  const { message } = await controller.run(request).catch((error) => error);
  const ways = [
    'cleanup first',
    '--resolve-attempt first',
    'maxUnconfirmedCreates',
    'createWindowMs',
    'idempotentCreate',
  ];
  for (const text of [...ways, `from ${next[1]?.notBefore}`]) expect(message).toContain(text);
});

test('a follower prints each kept byte once and in order, and says how many it missed', () => {
  const lengths = fc.array(fc.integer({ min: 0, max: 30 }), { maxLength: 8 });
  const property = fc.property(fc.integer({ min: 1, max: 41 }), lengths, (maxBytes, writes) => {
    const whole = Buffer.from(Array.from({ length: 240 }, (_, at) => at));
    const kept = new KeptOutput(maxBytes);
    let seen = 0;
    for (const length of writes) {
      const end = seen + length;
      kept.add(whole.subarray(seen, end));
      const lostFrom = Math.max(seen, Math.floor(maxBytes / 2));
      const lostTo = end - Math.ceil(maxBytes / 2);
      const parts =
        lostTo > lostFrom
          ? [whole.subarray(seen, lostFrom), gapNote(lostTo - lostFrom), whole.subarray(lostTo, end)]
          : [whole.subarray(seen, end)];
      expect(unseenOutput(kept.bytes(), maxBytes, seen)).toEqual({ bytes: Buffer.concat(parts), seen: end });
      seen = end;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('on macOS new state goes where data belongs, and state among the logs is still found', async () => {
  const start = script(`
    import { sandboxesHome, stateHome } from './backends/state-home.js';
    Object.defineProperty(process, 'platform', { value: 'darwin' });
    console.log(JSON.stringify([stateHome(), sandboxesHome()].map((path) => path.slice(process.env.HOME.length + 1))));`);
  const home = tempFolder();
  const after = (made: string) => {
    mkdirSync(join(home, made), { recursive: true });
    return start([], `unset CLOSEOUT_HOME; export HOME='${home}'`).next();
  };
  const [logs, data] = ['Library/Logs/closeout', 'Library/Application Support/closeout'];
  expect(await after(logs)).toEqual([data, '.local/state/closeout/sandboxes']);
  expect(await after(`${logs}/closeout.db`)).toEqual([logs, `${logs}/sandboxes`]);
  expect(await after(`${data}/closeout.db`)).toEqual([data, '.local/state/closeout/sandboxes']);
});

test('older failures are not counted as if they were the present one', async () => {
  const faults = [
    { on: 'host.delete', fault: 'unavailable', times: 3 },
    { on: 'host.delete', fault: 'refused', times: 'always' },
  ];
  const record = await setUp({ faults }).controller.run(request);
  expect(resourceDetail(record.cleanup.resources.host, record)).toContain('4 deletes failed (the last: 403');
});

test("a worker's line for a run that never started has the provider's error", async () => {
  const lines: object[] = [];
  const note = (fields: object) => lines.push(fields);
  const observers = [runLogger({ info: note, warn: note, error: note })];
  await setUp({ faults: [{ on: 'host.create', fault: 'refused' }] }, { observers }).controller.run(request);
  expect(lines.at(-1)).toMatchObject({ event: 'run.ended', error: expect.stringContaining('403') });
});
