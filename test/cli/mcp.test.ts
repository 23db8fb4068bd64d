import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { describe, expect, type TestContext, test } from 'vitest';
import { bin, built, type User, until, user } from './home.js';

async function connect(t: TestContext, me: User, ...flags: string[]) {
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [bin, 'mcp', ...flags],
    cwd: me.cwd,
    env: { HOME: me.dir, CLOSEOUT_HOME: me.home, TOKEN: 'hunter2-hunter2' },
    stderr: 'ignore',
  });
  const client = new Client({ name: 'test', version: '1' });
  // Anything on standard output that is not the protocol lands here.
  const noise: string[] = [];
  client.onerror = (error) => noise.push(error.message);
  await client.connect(transport);
  t.onTestFinished(() => client.close());
  async function call(name: string, args = {}, options = {}) {
    const { content, isError } = await client.callTool({ name, arguments: args }, undefined, options);
    return (isError ? 'error: ' : '') + content.map(({ text }) => text).join('|');
  }
  const open = async () => /^session: (\w+)/.exec(await call('open'))?.[1];
  return { client, transport, noise, call, open };
}

describe.concurrent('closeout mcp', () => {
  test.for(['SIGKILL', 'SIGTERM'])(
    'a session and its running command outlive a server that gets %s',
    async (signal, t) => {
      const me = user(t);
      const flags = ['--allow-unconfined', '--artifact', 'result', '--out', 'results'];
      const first = await connect(t, me, ...flags);
      const session = await first.open();
      const command = {
        session,
        commandId: 'slow',
        command: `set -- '${me.cwd}'; ${me.waitingTask[2]?.replaceAll('$0', '$1')}`,
      };
      const cut = first.call('run', command).catch(() => 'cut');
      await until(() => me.has('starts'));
      process.kill(Number(first.transport.pid), signal);
      await cut;

      const second = await connect(t, me, ...flags);
      const again = second.call('run', command);
      me.write('go', '');
      expect([await again, me.read('starts')]).toEqual(['exit code 0\nstdout:\nstarted\n', '\n']);
      expect(await second.call('finish', { session, summary: 'done' })).toMatch(
        /success.*"done"[\s\S]*cleanup: verified/,
      );
      expect([me.read(`results/${session}/result`), me.leftovers(), me.processes()]).toEqual(['made\n', [], []]);
    },
  );

  test('the tools work on an isolated host, within the limits that the flags set', async (t) => {
    const me = user(t);
    me.write(
      'c.mjs',
      `import { localBackend } from '${built('backends/local/index.js')}';
      console.log('a noisy config');
      export default localBackend({ isolate: true });`,
    );
    const flags = ['--config', 'c.mjs', '--secret', 'TOKEN', '--max-reply-bytes', '63', '--max-sessions', '1'];
    const { client, call, noise } = await connect(t, me, ...flags);
    const names = (await client.listTools()).tools.map(({ name }) => name);
    expect(names).toEqual(['open', 'run', 'read', 'write', 'list', 'finish']);
    expect(await call('open', { mount: '/:/host' })).toMatch(/^error: .*mount/s);
    const [opened, refused] = await Promise.all([call('open'), call('open')]);
    const session = /^session: (\w+)/.exec(opened)?.[1];
    expect(refused).toMatch(new RegExp(`^error: No more than 1 .*${session}`));
    const run = (command: string, more = {}) => call('run', { session, command, ...more });

    expect(await run(`echo $TOKEN; ls '${me.cwd}' 2>/dev/null || cat >&2; exit 3`, { stdin: 'hidden' })).toBe(
      'exit code 3\nstdout:\n***\n\nstderr:\nhidden',
    );
    expect(await run('seq 100000')).toMatch(/^exit code 0\nstdout \(only its end.*\n[\d\n]{56}100000\n$/);
    expect(await run('sleep 600', { timeoutSeconds: 0.1 })).toBe('timed out after 100 ms');

    await call('write', { session, path: 'a/é.txt', content: 'é'.repeat(40) });
    await call('write', { session, path: '/closeout/work/b', content: 'AP8=', encoding: 'base64' });
    expect(await call('read', { session, path: 'a/é.txt' })).toBe(
      `${'é'.repeat(31)}|It has 80 bytes. Read on with offset 62.`,
    );
    expect(await call('read', { session, path: 'a/é.txt', offset: 62 })).toBe('é'.repeat(9));
    expect(await call('read', { session, path: 'b' })).toMatch(/^AP8=\|.*base64/);
    expect(await call('read', { session, path: '/etc/passwd' })).toMatch(/^error: .*outside the workspace/);
    await run('mkdir c; cd c; touch $(seq 50)');
    expect(await call('list', { session })).toMatch(/^a\/é.txt\t80 bytes\nb\t2 bytes\n[\s\S]*and 48 more/);
    expect(await call('list', { session, pattern: 'a'.repeat(2000).concat('*') })).toMatch(
      /^error: The pattern is longer/,
    );
    expect(await call('finish', { session, exitCode: 1 })).toMatch(/^task: failure/);
    expect([noise, me.leftovers()]).toEqual([[], []]);
  });

  test('a model reaches no other session, cannot raise the timeout, and its cancel ends a command', async (t) => {
    const me = user(t);
    const [mine, other] = await Promise.all([
      connect(t, me, '--allow-unconfined', '--timeout', '200ms'),
      connect(t, me, '--allow-unconfined', '--secret', 'TOKEN'),
      me.closeout('open', '--id', 'person'),
    ]);
    const [own, withSecret] = await Promise.all([mine.open(), other.open()]);
    for (const session of ['person', withSecret, own?.slice(0, 8), 'none']) {
      expect(await mine.call('finish', { session })).toMatch(/^error: This server has no session/);
    }
    expect(await mine.call('run', { session: own, command: 'sleep 600', timeoutSeconds: 900 })).toBe(
      'timed out after 200 ms',
    );

    const slow = { session: withSecret, commandId: 'slow', command: `touch '${me.cwd}/begun'; exec sleep 600` };
    const cancel = new AbortController();
    const cancelled = other.call('run', slow, { signal: cancel.signal }).catch(() => {});
    await until(() => me.has('begun'));
    cancel.abort();
    await cancelled;
    expect(await other.call('run', slow)).toBe('killed by SIGTERM');
    await Promise.all([
      mine.call('finish', { session: own }),
      other.call('finish', { session: withSecret }),
      me.closeout('finish', 'person'),
    ]);
    expect(me.leftovers()).toEqual([]);
  });
});
