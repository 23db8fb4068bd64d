import { chownSync } from 'node:fs';
import { expect, test } from 'vitest';
import { user } from '../../cli/home.js';
import { root } from '../../embed/run-example.js';

// No mode keeps root out, and only root can switch users, so this test needs root.
const ids = { uid: 61_234, gid: 61_235 };

test('for a plain user, a folder of mode 0 is named, costs no other file, and goes into a checkpoint', async (t) => {
  const me = user(t);
  for (const path of [me.dir, me.cwd]) chownSync(path, ids.uid, ids.gid);
  // This user may be unable to reach the checkout or Node where they are.
  const [app, node] = [`${me.dir}/app`, `${me.dir}/node`];
  const closeout = [
    ...['--dev-bind', '/', '/', '--ro-bind', root, app, '--ro-bind', process.execPath, node],
    ...['setpriv', `--reuid=${ids.uid}`, `--regid=${ids.gid}`, '--clear-groups', node, `${app}/dist/cli/main.js`],
  ];
  async function run(script: string, ...flags: string[]) {
    const { stdout, stderr, code } = await me.launch('bwrap', [
      ...closeout,
      'run',
      '--json',
      ...flags,
      'sh',
      '-ec',
      script,
    ]).done;
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout);
  }
  const { runId, artifacts, cleanup } = await run(
    'mkdir closed unsearchable z; echo kept | tee r.txt closed/a.log unsearchable/b.log z/c.log; chmod 0 closed; chmod 400 unsearchable',
    ...['--artifact', 'r.txt', '--optional-artifact', '**/*.log', '--checkpoint', 'always', '--out', 'out'],
  );
  expect(artifacts.items.map(({ path, reason }) => [path, reason])).toEqual([
    ['r.txt', null],
    ['closed', 'unreadable'],
    ['unsearchable', 'unreadable'],
    ['z/c.log', null],
  ]);
  expect([me.read('out/r.txt'), cleanup.status, me.leftovers()]).toEqual(['kept\n', 'verified', []]);
  await run('test "$(stat -c %a closed)" = 0; chmod 700 closed; grep kept closed/a.log', '--from', runId);
});
