import type { CommandPage, CommandSpec, Host, OutputChunk, SessionCalls } from '../../../backends/host.js';
import type { Report } from '../../../events/report.js';
import { CallFailed, settle } from './caller.js';
import type { HostCheckOptions } from './options.js';
import { command, lingers, MARK, type Probe, SECRET_ENV } from './probes.js';
import type { Resources } from './resources.js';
import { demand, demandEqual, NotApplicable, once, type Rule, show } from './rules.js';
import { resultOf, Sandbox, textsOf } from './sandbox.js';

const TIMEOUT_MS = 300;

/** What has been read of one command. */
interface Seen extends Pick<CommandPage, 'state' | 'ending'> {
  readonly stdout: string;
  readonly stderr: string;
}

const hasEnded = ({ state }: Seen): boolean => state !== 'running';
const hasSpoken = (seen: Seen): boolean => seen.stdout !== '' || hasEnded(seen);

/** One open session, with the calls that the rules make on it. */
class Commands {
  constructor(
    private readonly api: Resources,
    private readonly calls: SessionCalls,
    readonly sandbox: Sandbox,
  ) {}

  /** Reads a command from its start until `done` holds, or patience ends. With a probe, it first sends the command. */
  read(commandId: string, probe: Probe | null, done = hasEnded, more: Partial<CommandSpec> = {}): Promise<Seen> {
    const chunks: OutputChunk[] = [];
    let spec = probe ? { argv: this.sandbox.argv(probe), ...more } : undefined;
    let cursor: string | null = null;
    return this.api.until(async () => {
      const asked = { commandId, spec, cursor, waitMs: 0 };
      const page = await this.api.call('command', (context) => this.calls.command(this.sandbox.id, asked, context));
      chunks.push(...page.chunks);
      [spec, cursor] = [undefined, page.cursor];
      return { state: page.state, ending: page.ending, ...textsOf(chunks) };
    }, done);
  }

  kill(commandId: string): Promise<void> {
    return this.api.call('kill', (context) => this.calls.kill(this.sandbox.id, commandId, context));
  }

  finish(exitCode: number): Promise<Report> {
    return this.api.call('finish', (context) => this.calls.finish(this.sandbox.id, exitCode, context));
  }
}

/** The rules for `sessions`, whose commands have ids. They share one task, which the last rule ends. */
export function commandRules(api: Resources, host: Host, options: HostCheckOptions): Rule[] {
  const opened = once(async () => {
    const calls = host.sessions;
    if (!calls) throw new NotApplicable('the host has no "sessions"');
    const sandbox = await Sandbox.open(api, host, options);
    const report = await api.call('open', (context) => calls.open(sandbox.id, sandbox.task(null), context));
    demand(report.state === 'running', `open gave ${show(report)}`);
    return new Commands(api, calls, sandbox);
  });
  const lingering = { ...lingers(4 * api.patienceMs + 60_000), files: {} };
  const quick = { ...command, files: {} };

  /** Has `cutOff` start and end a lingering command, beside another that must go on. */
  async function demandCutOff(timedOut: boolean, cutOff: (commands: Commands) => Promise<Seen>): Promise<void> {
    const commands = await opened();
    const neighbour = `beside ${timedOut ? 'a timeout' : 'a kill'}`;
    await commands.read(neighbour, { ...lingering, heartbeat: undefined }, hasSpoken);
    const seen = await cutOff(commands);
    const isCutOff = seen.state === 'ended' && seen.ending?.exitCode === null && seen.ending.timedOut === timedOut;
    demand(isCutOff, `the command that was to be cut off gave ${show(seen)}`);
    await commands.sandbox.demandNoSurvivor();
    const other = await commands.read(neighbour, null, hasSpoken);
    demand(other.state === 'running', `another command then gave ${show(other)}`);
  }

  return [
    {
      rule: 'command-runs-once',
      promise: 'A command that is sent again under its id does not run again, and gives the same result.',
      async check() {
        const commands = await opened();
        const first = await commands.read('once', command);
        const { exitCode, stdout, stderr } = command;
        const found = { exitCode: first.ending?.exitCode, stdout: first.stdout, stderr: first.stderr };
        demandEqual('a command', found, { exitCode, stdout, stderr });
        demandEqual('sending it again', await commands.read('once', command), first);
        demandEqual('reading it by its id', await commands.read('once', null), first);
        demandEqual('the file that it appends to', await commands.sandbox.text(MARK.path), MARK.text);
      },
    },
    {
      rule: 'command-id-is-not-reused',
      promise: 'Another command under an id that is taken is refused.',
      async check() {
        const commands = await opened();
        await commands.read('taken', quick);
        const answer = await settle(commands.read('taken', { ...quick, stdout: 'another\n' }));
        const saw = answer instanceof CallFailed ? answer.message : `the other command gave ${show(answer)}`;
        demand(answer instanceof CallFailed && answer.kind === 'refused', saw);
      },
    },
    {
      rule: 'command-output-is-masked',
      promise: "A command's output has the task's secrets masked.",
      async check() {
        const text = `before ${SECRET_ENV.PROBE_SECRET} after\n`;
        const { stdout, stderr } = await (await opened()).read('leaks', { ...quick, stdout: text, stderr: text });
        for (const shown of [stdout, stderr]) {
          const isMasked = /^before .* after\n$/.test(shown) && !shown.includes(SECRET_ENV.PROBE_SECRET);
          demand(isMasked, `a command that prints a secret gave ${show(shown)}`);
        }
      },
    },
    {
      rule: 'timeout-ends-one-command',
      promise: "A command's timeout ends it and its children, and no other command.",
      check: () =>
        demandCutOff(true, (commands) => commands.read('slow', lingering, hasEnded, { timeoutMs: TIMEOUT_MS })),
    },
    {
      rule: 'kill-ends-one-command',
      promise: 'A kill ends its command and its children, and no other command.',
      check: () =>
        demandCutOff(false, async (commands) => {
          await commands.read('killed', lingering, hasSpoken);
          await commands.kill('killed');
          return commands.read('killed', null);
        }),
    },
    {
      rule: 'finish-can-be-repeated',
      promise: "A second finish gives the first one's exit code, and a command that had ended keeps its result.",
      async check() {
        const commands = await opened();
        try {
          const last = await commands.read('last', quick);
          for (const exitCode of [5, 0]) {
            demandEqual(
              `the exit code after finish(${exitCode})`,
              resultOf(await commands.finish(exitCode)).exitCode,
              5,
            );
          }
          demandEqual('reading an earlier command', await commands.read('last', null), last);
        } finally {
          await settle(commands.sandbox.stop(false));
        }
      },
    },
  ];
}
