import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished } from 'vitest';
import { localBackend } from '../../backends/local/index.js';
import { createController, type Store } from '../../index.js';
import type { User } from '../cli/home.js';
import { isThorough } from '../thorough.js';

const kills = Number(process.env.CLOSEOUT_TEST_KILLS ?? (isThorough ? 50 : 5));
const seed = Number(process.env.CLOSEOUT_TEST_SEED ?? 1);
const commands = 20 * kills;
export const timeout = 60_000 + kills * 20_000;

function startReplica(root: string, address: string) {
  const child = fork(new URL('./replica.js', import.meta.url), [root, address], { execArgv: [] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const waiting = new Map();
  child.on('message', ({ id, stdout }) => waiting.get(id)(stdout)).on('error', () => {});
  const killed = once(child, 'exit').then(([, signal]) => expect(signal, 'why a replica ended').toBe('SIGKILL'));
  const answer = (id: string) => Promise.race([new Promise((resolve) => waiting.set(id, resolve)), killed]);
  const send = (id: string) => {
    child.send(id, () => {});
    return answer(id);
  };
  /** `send` gives a command's output, or nothing if the replica is killed first. */
  return answer('ready').then(() => ({ send, kill: () => child.kill('SIGKILL') }));
}

/** Sends commands through two replicas that keep being killed. Whatever a kill cuts off is sent again. */
export async function expectExactlyOnce(me: User, store: Store, address: string) {
  const controller = createController({ backend: localBackend({ root: me.sandboxes }), store });
  const session = await controller.open({ id: 'chat', input: null, deadlineMs: timeout });
  const replicas = [0, 1].map(() => startReplica(me.sandboxes, address));
  const choices = fc.sample(fc.noBias(fc.nat(999)), { seed, numRuns: commands });
  const outputs = new Map<string, unknown>();
  let [next, cutOff, killsMade] = [0, 0, 0];

  async function lane() {
    for (let index = next++; index < commands; index = next++) {
      const [id, choice] = [`step-${index}`, choices[index]];
      const chosen = replicas[choice % 2];
      const replica = await chosen;
      const first = replica.send(id);
      if (index % 20 === 10) {
        await sleep(choice / 25);
        replica.kill();
        if (replicas[choice % 2] === chosen) killsMade++;
        replicas[choice % 2] = startReplica(me.sandboxes, address);
      }
      let output = await first;
      for (let turn = choice + 1; typeof output !== 'string'; turn++, cutOff++)
        output = await (await replicas[turn % 2]).send(id);
      outputs.set(id, output);
    }
  }
  await Promise.all([lane(), lane(), lane(), lane()]);
  if (process.env.CLOSEOUT_TEST_KILLS) console.log({ commands, killsMade, cutOff });
  expect([killsMade, cutOff >= kills / 2], 'kills, and whether they cut commands off').toEqual([kills, true]);

  const ran = `${await session.readFile('ran')}`.split('\n').slice(0, -1);
  expect(ran.sort()).toEqual([...outputs.keys()].sort());
  expect([...outputs].filter(([id, output]) => !`${output}`.startsWith(`${id} `))).toEqual([]);
  // The output has the pid of the command's shell, so only the first run's can be the same.
  expect(await (await replicas[0]).send('step-10')).toBe(outputs.get('step-10'));
  await Promise.all(replicas);
  expect(await session.finish()).toMatchObject({
    task: { outcome: 'success', commands },
    cleanup: { status: 'verified' },
  });
  expect([me.leftovers(), me.processes(), (await controller.audit()).problems]).toEqual([[], [], []]);
}
