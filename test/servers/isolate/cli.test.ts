import { readlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { user } from '../../cli/home.js';

describe.concurrent('run --isolate', () => {
  test('the task sees its copy and its key, and neither the user’s files nor closeout’s state', async (t) => {
    const me = user(t);
    me.write('input/source', 'copied');
    const script = `set -e; test -s "$CLOSEOUT_KEY_FILE"; cp source result
      for path in "$@"; do test ! -e "$path" || echo "sees $path"; done`;
    const flags = ['--quiet', '--in', 'input', '--temp-key', '--artifact', 'result', '--out', 'out'];
    const task = ['sh', '-c', script, 'sh', me.cwd, me.db];
    expect((await me.closeout('run', ...flags, ...task)).stdout).toBe(`sees ${me.cwd}\nsees ${me.db}\n`);
    expect(await me.closeout('run', '--isolate', ...flags, '--out', 'isolated', ...task)).toMatchObject({
      code: 0,
      stdout: '',
    });
    expect([me.read('isolated/result'), me.leftovers()]).toEqual(['copied', []]);
  });

  test('--network none leaves only loopback', async (t) => {
    const task = ['sh', '-c', 'tail -n +3 /proc/net/dev | cut -d: -f1; readlink /proc/self/ns/net'];
    const me = user(t);
    const [none, host] = await Promise.all(
      ['none', 'host'].map((network) => me.closeout('run', '--quiet', '--isolate', '--network', network, ...task)),
    );
    expect(none?.stdout).toMatch(/^ *lo\n/);
    expect(host?.stdout).toContain(readlinkSync('/proc/self/ns/net'));
    expect(none?.stdout).not.toContain(readlinkSync('/proc/self/ns/net'));
  });

  // Only root can switch users, so this test needs root.
  test.for(['nobody', '65534:65534'])('--user %s runs the task as that user', async (name, t) => {
    const result = await user(t).closeout('run', '--quiet', '--isolate', '--user', name, 'id', '-u');
    expect(result).toMatchObject({ code: 0, stdout: '65534\n' });
  });
});
