import { join } from 'node:path';
import { expect, test } from 'vitest';
import { inputOf, projects } from '../../local/repositories.js';
import { sandbox } from '../../local/sandbox.js';

test.each([false, true])('a task that runs as another user owns its repository (isolated: %s)', async (isolate) => {
  const box = await sandbox({ user: { uid: 61_234, gid: 61_235 }, isolate });
  await box.host.stage(box.id, inputOf(join(projects(), 'main')), box.context);
  expect(await box.run('echo more >>a; git commit -qam task; git log --format=%s')).toMatchObject({
    stdout: 'task\ntwo\none\n',
    stderr: '',
  });
});
