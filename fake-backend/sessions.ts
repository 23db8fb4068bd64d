import type { CommandPage, CommandSpec, ExecResult, SessionCalls } from '../backends/host.js';
import { maskText } from '../backends/mask.js';
import { ProviderError } from '../events/errors.js';
import type { Report } from '../events/report.js';
import type { LiveWorld } from './live-world.js';
import { changed, type FakeFile, type Process } from './provider-state.js';
import { type FakeTask, isLink, outputOf } from './world-host.js';

/** What one command of an interactive task does on the fake host. By default it exits 0 at once. */
export type FakeCommand = (
  command: CommandSpec,
  files: Readonly<Record<string, FakeFile>>,
) => Partial<ExecResult> & Pick<FakeTask, 'durationMs' | 'files'>;

type Ending = NonNullable<CommandPage['ending']>;

/** A command that the host has claimed, or one that was killed before it came. */
interface Claimed {
  readonly digest?: string;
  readonly output: Process['output'];
  readonly endsAt: number;
  readonly ending: Ending;
}

const cutOff: Ending = { exitCode: null, signal: 'SIGTERM', timedOut: false };
/** How often a wait looks whether its command has been killed. */
const napMs = 1000;

/** The fake host's session calls. `open` starts the task. For faults, every call about a command is `host.exec`. */
export function fakeSessions(
  live: LiveWorld,
  script: FakeCommand,
  open: (...args: Parameters<SessionCalls['open']>) => Promise<Report>,
): SessionCalls {
  const { clock } = live;
  const claims = new Map<string, Claimed>();
  const secrets = new Map<string, string[]>();

  function whileOpen(id: string, change: (process: Process) => Partial<Process>): Process {
    const target = live.host(id);
    const { process } = target;
    if (process === null || process.endsAt <= clock.now()) throw new ProviderError('refused', 'the task has ended');
    live.replace(changed(live.provider('host'), target, { process: { ...process, ...change(process) } }));
    return process;
  }

  function claim(id: string, key: string, spec: CommandSpec): void {
    const digest = JSON.stringify([spec.argv, Object.entries(spec.env ?? {}).sort(), spec.cwd, spec.stdin]);
    const known = claims.get(key);
    if (known?.digest !== undefined && known.digest !== digest)
      throw new ProviderError('refused', 'another command has this id');
    if (known !== undefined) return;
    const {
      durationMs = 0,
      files,
      exitCode = 0,
      signal = null,
      stdout,
      stderr,
    } = script(spec, whileOpen(id, () => ({})).files);
    const output = outputOf(stdout, stderr).map(({ stream, text }) => ({
      stream,
      text: maskText(text, secrets.get(id) ?? []),
    }));
    whileOpen(id, (process) => ({ files: { ...process.files, ...files }, output: [...process.output, ...output] }));
    const { timeoutMs = Infinity } = spec;
    const ending = durationMs > timeoutMs ? { ...cutOff, timedOut: true } : { exitCode, signal, timedOut: false };
    claims.set(key, { digest, output, ending, endsAt: clock.now() + Math.min(durationMs, timeoutMs) });
  }

  return {
    open(id, task, context) {
      const { env = {}, files = {} } = task.secrets;
      if (!secrets.has(id))
        secrets.set(id, [...Object.values(env), ...Object.values(files).map(({ content }) => content)]);
      return open(id, task, context);
    },
    async command(id, { commandId, spec, cursor, waitMs }, { signal }) {
      const key = `${id} ${commandId}`;
      await live.call('host', { call: 'exec', id }, undefined, () => spec && claim(id, key, spec));
      for (const until = clock.now() + waitMs; ; ) {
        const claimed = claims.get(key);
        if (claimed === undefined) return { state: 'not-started', chunks: [], cursor };
        const { endsAt: taskEndsAt = 0, result } = live.host(id).process ?? {};
        const chunks = (cursor === null ? claimed.output : []).map(({ stream, text }) => ({
          stream,
          bytes: Buffer.from(text),
        }));
        const page = { chunks, cursor: 'all' };
        if (Math.min(claimed.endsAt, taskEndsAt) <= clock.now()) {
          // A finish takes no time, so it can come at the very moment that the command before it ended.
          const wasInTime = claimed.endsAt < taskEndsAt || (claimed.endsAt === taskEndsAt && result?.signal === null);
          return { ...page, state: 'ended', ending: wasInTime ? claimed.ending : cutOff };
        }
        if (chunks.length > 0 || clock.now() >= until || signal.aborted) return { ...page, state: 'running' };
        await live.whileRunning(id, Math.min(claimed.endsAt, until, clock.now() + napMs) - clock.now(), signal);
      }
    },
    write: async (id) => void (await live.call('host', { call: 'exec', id })),
    async kill(id, commandId) {
      const key = `${id} ${commandId}`;
      await live.call('host', { call: 'exec', id }, undefined, () => {
        const { endsAt = Infinity, digest, output = [] } = claims.get(key) ?? {};
        if (endsAt > clock.now()) claims.set(key, { digest, output, endsAt: clock.now(), ending: cutOff });
      });
    },
    async writeFile(id, path, bytes) {
      await live.call('host', { call: 'writeFile', id });
      whileOpen(id, ({ files }) => {
        if (Object.keys(files).some((other) => `${path}/`.startsWith(`${other}/`) && isLink(files[other]))) {
          throw new ProviderError('refused', 'the path is not a plain file inside plain folders');
        }
        return { files: { ...files, [path]: Buffer.from(bytes).toString() } };
      });
    },
    finish: async (id, exitCode) => (await live.call<'report'>('host', { call: 'finish', id, exitCode })).report,
  };
}
