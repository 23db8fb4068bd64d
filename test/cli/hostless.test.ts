import { expect, test } from 'vitest';
import { sqliteStore } from '../../stores/sqlite/index.js';
import { hostless } from '../embed/hostless.js';
import { user } from './home.js';

test('logs and wait speak of resources, and not of a session, for a run with no host', async (context) => {
  const me = user(context);
  const store = sqliteStore(me.db);
  context.onTestFinished(() => store.close());
  const held = await hostless({}, { store }).controller.acquire({ id: 'held' });

  const waiting = me.start(['wait', 'held']);
  expect(await me.closeout('logs', '--follow', 'held')).toMatchObject({
    code: 0,
    stderr: 'closeout: Run held has no host, so it has no output.\n',
  });
  await waiting.said('waits until they are released');
  await held.release({ exitCode: 3 });
  expect(await waiting.done).toMatchObject({ code: 3, stdout: expect.stringMatching(/database +removed/) });
});
