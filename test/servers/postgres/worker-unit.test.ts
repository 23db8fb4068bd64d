import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { user } from '../../cli/home.js';

const unit = readFileSync(new URL('../../../examples/closeout-worker.service', import.meta.url), 'utf8');

test('systemd accepts the unit without a word, and does not accept a misspelt one', (t) => {
  const me = user(t);
  const verify = (text: string) =>
    spawnSync('systemd-analyze', ['verify', '--recursive-errors=no', me.write('closeout-worker.service', text)], {
      encoding: 'utf8',
    });
  expect(verify(unit)).toMatchObject({ status: 0, stderr: '' });
  expect(verify(unit.replace('KillMode=', 'KilMode=')).stderr).toContain('KilMode');
});

test("the unit's command has only flags that the worker takes", async (t) => {
  const [, command] = /^ExecStart=.* closeout (.*)$/m.exec(unit) ?? [];
  const [, flags] = /CLOSEOUT_WORKER_FLAGS=(.*)"$/m.exec(unit) ?? [];
  const { stderr } = await user(t).closeout(...command.replace('$CLOSEOUT_WORKER_FLAGS', flags).split(' '));
  expect(stderr).toContain('Give a postgres:// URL');
});
