import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { type User, user } from '../../cli/home.js';
import { install, managers, pathWith } from '../../local/tools.js';

const isolated = (me: User, bin: string, ...args: string[]) =>
  me.start(['run', '--quiet', '--isolate', ...args], { env: { PATH: pathWith(me.dir, bin) } }).done;
const needsLib = { 'sdk/bin/tool': 'cat "$(dirname "$0")/../lib/data"', 'sdk/lib/data': 'works' };

describe.concurrent('the tools on the caller’s PATH, isolated', () => {
  test.for(managers)('a tool under $name works, read-only and without credentials', async ({ bin, files }, t) => {
    const me = user(t);
    install(me.dir, files);
    const script = 'tool; test ! -e "$0/credentials" && test ! -w "$1"';
    const result = await isolated(me, bin, 'sh', '-c', script, join(me.dir, dirname(bin)), join(me.dir, bin));
    expect(result).toMatchObject({ code: 0, stdout: 'works' });
  });

  test('a conda environment is shown with its libraries, and without its settings', async (t) => {
    const me = user(t);
    install(me.dir, { ...needsLib, 'sdk/conda-meta/state': '', 'sdk/etc/token': '', 'sdk/.condarc': '' });
    const result = await isolated(me, 'sdk/bin', 'sh', '-c', 'tool; echo; ls -A "$0"', join(me.dir, 'sdk'));
    expect(result).toMatchObject({ code: 0, stdout: 'works\nbin\nlib\n' });
  });

  test('a conda environment in ~/.local does not show what else is kept there', async (t) => {
    const me = user(t);
    install(me.dir, { '.local/bin/a': '', '.local/lib/a': '', '.local/conda-meta/a': '', '.local/share/keys': '' });
    expect((await isolated(me, '.local/bin', 'test', '-e', join(me.dir, '.local/share/keys'))).code).toBe(1);
  });

  test('the failure of a hidden tool names the flag that shows it', async (t) => {
    const me = user(t);
    install(me.dir, needsLib);
    const mount = `${me.dir}/sdk:${me.dir}/sdk:ro`;
    expect((await isolated(me, 'sdk/bin', 'tool')).stderr).toContain(`add --mount '${mount}'\n`);
    expect(await isolated(me, 'sdk/bin', '--mount', mount, 'tool')).toMatchObject({ code: 0, stdout: 'works' });
    const indirect = await isolated(me, 'sdk/bin', 'nice', 'tool');
    expect(indirect.stderr).toContain(`does not see ${me.dir}/sdk/bin on your PATH. To show a folder, add --mount`);
    expect((await isolated(me, 'sdk/bin', 'false')).stderr).not.toContain('--mount');
  });
});
