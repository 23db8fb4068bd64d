import { expect, test } from 'vitest';
import { taskCalls } from '../../backends/protocol/calls.js';
import { NoSession } from '../../backends/protocol/no-session.js';
import { contextOf, taskOf } from '../local/sandbox.js';

const running = async () => ({ state: 'running' });

test('a finish that comes just before the start can be sent again, and does not wait for the deadline', async () => {
  const finish = () => Promise.reject(new NoSession('not-started'));
  const { sessions } = taskCalls(() => ({ finish, report: running }));
  await expect(sessions.finish('id', 0, contextOf())).rejects.toMatchObject({ kind: 'try-later' });
});

test('an execute whose wait breaks says that the task runs, and why it stopped waiting', async () => {
  const said = [];
  const { execute } = taskCalls(() => ({ start: running, report: () => Promise.reject(new Error('reset')) }));
  const report = await execute('id', taskOf('true'), contextOf({ progress: (text) => said.push(text) }));
  expect([report, said]).toEqual([{ state: 'running' }, ['the wait for the task broke: reset']]);
});

test('a task that was seen to run is lost, and not unstarted, if its host forgets it', async () => {
  const { execute } = taskCalls(() => ({ start: running, report: async () => ({ state: 'not-started' }) }));
  expect(await execute('id', taskOf('true'), contextOf())).toMatchObject({ state: 'invalid' });
});
