import { describe, expect, test } from 'vitest';
import { user } from '../cli/home.js';
import { install, managers, pathWith } from './tools.js';

describe.concurrent('the tools on the caller’s PATH', () => {
  test.for(managers)('a tool under $name finds its data', async ({ bin, files }, t) => {
    const me = user(t);
    install(me.dir, files);
    const { done } = me.start(['run', '--quiet', 'tool'], { env: { PATH: pathWith(me.dir, bin) } });
    expect(await done).toMatchObject({ code: 0, stdout: 'works', stderr: '' });
  });

  test('the caller’s choice of a version is passed on, and the manager’s other variables are not', async (t) => {
    const me = user(t, { RUSTUP_TOOLCHAIN: 'nightly', CARGO_REGISTRY_TOKEN: 'token', PYENV_VERSION: '3' });
    install(me.dir, { '.cargo/bin/rustup': '', '.rustup/settings.toml': '' });
    const task = ['sh', '-c', 'echo "$RUSTUP_TOOLCHAIN,$CARGO_REGISTRY_TOKEN,$PYENV_VERSION"'];
    const { done } = me.start(['run', '--quiet', ...task], { env: { PATH: pathWith(me.dir, '.cargo/bin') } });
    expect((await done).stdout).toBe('nightly,,\n');
  });

  test('a failure names --env for an unknown tool in the home, and for no other', async (t) => {
    const me = user(t);
    install(me.dir, { '.other/bin/tool': 'cat "$DATA/.other/data"', '.other/data': 'works' });
    const run = (...args: string[]) =>
      me.start(['run', '--quiet', ...args], { env: { PATH: pathWith(me.dir, '.other/bin') } }).done;
    expect((await run('sh', '-c', 'true && A=b tool')).stderr).toMatch(/\.other\/bin\/tool needs .* --env NAME=VALUE/);
    expect(await run('--env', `DATA=${me.dir}`, 'tool')).toMatchObject({ stdout: 'works', stderr: '' });
    expect((await run('sh', '-c', 'echo tool; false')).stderr).not.toContain('--env');
  });
});
