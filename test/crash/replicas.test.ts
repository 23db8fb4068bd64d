import { test } from 'vitest';
import { sqliteStore } from '../../stores/sqlite/index.js';
import { user } from '../cli/home.js';
import { expectExactlyOnce, timeout } from '../sessions/replicas.js';
import { closing } from '../stores/samples.js';

test("a session's commands run exactly once through replicas that are killed", { timeout }, async (t) => {
  const me = user(t);
  await expectExactlyOnce(me, closing(sqliteStore(me.db)), me.db);
});
