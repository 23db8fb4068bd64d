import { describe, expect, test } from 'vitest';
import { assign, createActor, setup } from 'xstate';
import { runLogic } from '../../dist/controller/actor/index.js';
import { createController } from '../../dist/index.js';
import { checkService } from '../../dist/verify/testing/index.js';
import { isThorough } from '../thorough.js';
import { plantedBugs, serviceWith } from './planted-bugs.js';

const seeds = Array.from({ length: isThorough ? 10 : 2 }, (_, index) => index + 1);

describe.each(Object.entries(plantedBugs))('%s', (bug, rule) => {
  test.each(seeds)(`breaks ${rule} from seed %i, in a short script that replays as printed`, async (seed) => {
    const { ok, failure, report } = await checkService(serviceWith(bug), { seed });
    expect({ ok, rule: failure?.invariant }).toEqual({ ok: false, rule });
    expect(failure.script.length).toBeLessThanOrEqual(5);
    const pasted = new Function(`return { ${report.slice(report.indexOf('script: ['))} }`)();
    expect((await checkService(serviceWith(bug), pasted)).failure).toEqual(failure);
    expect((await checkService(serviceWith(), pasted)).failure).toBeNull();
  });
});

test.each(isThorough ? seeds : [1])('the same service with no bug passes from seed %i', async (seed) => {
  expect(await checkService(serviceWith(), { seed })).toEqual({
    ok: true,
    seed,
    failure: null,
    report: `The service kept every rule in 100 scripts from seed ${seed}.`,
  });
});

test('a service passes that answers a submit only at its end, wraps the command, and has a lost task retried', async () => {
  const start = ({ options }) => {
    const controller = createController(options);
    controller.cleanup().catch(() => {});
    return {
      submit: (id, argv) =>
        controller.run({ id: `job.${id}`, argv: ['sh', '-c', `cd . && ${argv.join(' ')}`], input: null, retry: true }),
      read: async (id) => ({ outcome: (await controller.record(`job.${id}`)).task.outcome }),
      cancel: (id) => controller.cancel(`job.${id}`),
    };
  };
  expect((await checkService(start, { seed: 1, scripts: isThorough ? 300 : 30 })).failure).toBeNull();
});

/** Each job is a machine that is saved on every snapshot, and that invokes its run again after a store's outage. */
const savedMachines =
  (onClose) =>
  ({ options, data }) => {
    const controller = createController(options);
    const machine = setup({ actors: { run: runLogic(controller, { onClose }) } }).createMachine({
      context: ({ input }) => input,
      initial: 'running',
      states: {
        running: {
          invoke: {
            src: 'run',
            input: ({ context }) => ({ id: context.id, argv: context.argv, input: null }),
            onDone: { target: 'over', actions: assign({ outcome: ({ event }) => event.output.task.outcome }) },
            onError: [{ guard: ({ event }) => event.error.code === 'store-unavailable', target: 'waiting' }, 'over'],
          },
        },
        waiting: { on: { tick: 'running' } },
        over: { type: 'final' },
      },
    });
    function start(id, from) {
      const job = createActor(machine, from);
      job.subscribe((snapshot) => {
        data.set(id, JSON.stringify(job.getPersistedSnapshot()));
        if (snapshot.matches('waiting')) options.clock.after(5000, () => job.send({ type: 'tick' }));
      });
      job.start();
    }
    controller.cleanup().catch(() => {});
    for (const [id, saved] of data) start(id, { snapshot: JSON.parse(saved) });
    return {
      submit: (id, argv) => data.has(id) || start(id, { input: { id, argv, outcome: null } }),
      read: (id) => (data.has(id) ? { outcome: JSON.parse(data.get(id)).context.outcome } : null),
      shutDown: () => controller.close(),
    };
  };

test('a machine that is saved on every snapshot outlasts restarts, crashes and outages, if a close suspends it', async () => {
  const options = { seed: 1, scripts: isThorough ? 300 : 25 };
  expect((await checkService(savedMachines('suspend'), options)).failure).toBeNull();
  expect((await checkService(savedMachines('error'), options)).failure).toMatchObject({
    invariant: 'tells-the-end',
    script: [{ do: 'submit' }, { do: 'restart' }],
  });
});

test('a service that only ever throws does not pass for want of answers', async () => {
  const refuse = () => Promise.reject(new Error('not today'));
  const { failure } = await checkService(() => ({ submit: refuse, read: refuse }), { seed: 1 });
  expect(failure).toMatchObject({ invariant: 'answers', message: expect.stringContaining('not today') });
});

test('a rule can be ignored', async () => {
  const options = { script: [{ do: 'submit', job: 'slow' }, { do: 'restart' }] };
  const service = serviceWith('a shutdown that cancels the jobs');
  expect((await checkService(service, options)).ok).toBe(false);
  expect((await checkService(service, { ...options, ignore: ['cancelled-only-if-asked'] })).ok).toBe(true);
});

const jobsOnly = () => ({ submit() {}, read: () => null });
test.each([
  [undefined, {}, 'needs a function'],
  [() => ({ submit() {} }), {}, 'both submit and read'],
  [() => Promise.reject(new Error('no database')), {}, 'no database'],
  [jobsOnly, { script: [{ do: 'exec' }] }, 'The script calls exec'],
  [jobsOnly, { script: [{ do: 'submit', job: 'mine' }] }, 'script[0].job'],
  [jobsOnly, { script: [{ do: 'fault', on: 'disk.delete', fault: 'refused' }] }, '"disk.delete" must start with'],
  [jobsOnly, { ignore: ['cleanup'] }, 'There is no rule "cleanup"'],
  [jobsOnly, { scripts: 0 }, 'scripts must be a whole number'],
  [jobsOnly, { seed: 'one' }, 'seed must be'],
  [jobsOnly, { numRuns: 5 }, 'numRuns'],
])('a check that cannot be made says why (%#)', async (start, options, message) => {
  await expect(checkService(start, options)).rejects.toThrow(message);
});
