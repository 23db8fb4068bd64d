import { type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type TestContext, vi } from 'vitest';

export const built = (path: string) => new URL(`../../dist/${path}`, import.meta.url).href;
export const bin = fileURLToPath(built('cli/main.js'));
export const scenario = (name: string) => fileURLToPath(new URL(`../scenarios/${name}.json`, import.meta.url));

export function until(condition: () => unknown) {
  return vi.waitUntil(condition, { timeout: 90_000, interval: 25 });
}

function attempt<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch {
    return otherwise;
  }
}

export function isAlive(pid: number) {
  return !/\) Z /.test(attempt(() => readFileSync(`/proc/${pid}/stat`, 'utf8'), ') Z '));
}

/** A user of the built command line, with a working folder and a state folder of their own. */
export function user({ onTestFinished }: Pick<TestContext, 'onTestFinished'>, moreEnv: NodeJS.ProcessEnv = {}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'closeout-cli-')));
  const home = join(dir, 'state');
  const cwd = join(dir, 'my project é');
  const sandboxes = join(home, 'sandboxes');
  mkdirSync(cwd);
  // No test may reach the machine's own container engine.
  const env = {
    PATH: process.env.PATH,
    HOME: dir,
    CLOSEOUT_HOME: home,
    DOCKER_HOST: `unix://${dir}/engine.sock`,
    ...moreEnv,
  };
  const children: ReturnType<typeof spawn>[] = [];

  function launch(program: string, args: string[], options: SpawnOptions = {}) {
    const child = spawn(program, args, { cwd, ...options, env: { ...env, ...options.env } });
    children.push(child);
    const seen = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name]?.setEncoding('utf8').on('data', (text) => {
        seen[name] += text;
      });
    }
    const done = once(child, 'close').then(([code, signal]) => ({ code, signal, ...seen }));
    const said = (text: string) => until(() => (seen.stdout + seen.stderr).includes(text));
    return { child, seen, done, said };
  }

  const start = (args: string[], options?: SpawnOptions) => launch(process.execPath, [bin, ...args], options);
  const closeout = (...args: string[]) => start(args).done;

  /** Those that work in a sandbox, or hold a file of one open, as a task and its supervisor do. */
  function processes() {
    const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
    return pids.map(Number).filter((pid) => {
      const links = ['cwd', ...attempt(() => readdirSync(`/proc/${pid}/fd`), []).map((fd) => `fd/${fd}`)];
      return links.some((link) => attempt(() => readlinkSync(`/proc/${pid}/${link}`), '').startsWith(sandboxes));
    });
  }

  onTestFinished(() => {
    for (const child of children) child.kill('SIGKILL');
    // A task that waits for a file gives up when this folder goes.
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  });

  return {
    dir,
    home,
    cwd,
    sandboxes,
    db: join(home, 'closeout.db'),
    launch,
    start,
    closeout,
    processes,
    /** Runs a command with `--json`, and gives what it printed as `value`. */
    async json(command: string, ...args: string[]) {
      const result = await closeout(command, '--json', ...args);
      if (result.stdout === '') throw new Error(`${command} exited with ${result.code}: ${result.stderr}`);
      return { ...result, value: JSON.parse(result.stdout) };
    },
    /** What is left of workspaces and keys. */
    leftovers: () => (existsSync(sandboxes) ? readdirSync(sandboxes) : []),
    read: (path: string) => readFileSync(join(cwd, path), 'utf8'),
    has: (path: string) => existsSync(join(cwd, path)),
    write(path: string, text: string | Uint8Array) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), text);
      return join(cwd, path);
    },
    /** A task that says "started", counts its starts in the file `starts`, and ends once the file `go` exists. */
    waitingTask: [
      'sh',
      '-c',
      'echo >>"$0/starts"; echo started; while [ -d "$0" ] && [ ! -e "$0/go" ]; do sleep 0.1; done; echo made >result',
      cwd,
    ],
  };
}

export type User = ReturnType<typeof user>;
