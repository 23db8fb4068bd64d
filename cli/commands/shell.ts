import { randomUUID } from 'node:crypto';
import { isatty } from 'node:tty';
import type { OpenRequest } from '../../controller/requests/request.js';
import type { SandboxSession } from '../../controller/sessions/session.js';
import type { Plan } from '../../events/request.js';
import { type CliContext, inHistory } from '../context.js';
import type { CommonFlags } from '../flags/run.js';
import { opening } from '../sessions/opening.js';
import { streamed } from '../sessions/streamed.js';
import { stderr, warn } from '../streams.js';
import { recordLines } from '../text/record.js';
import { colorsOf } from '../text/words.js';

interface ShellFlags extends CommonFlags {
  readonly deadline?: number;
}

const defaultDeadlineMs = 3_600_000;
/** Both scripts get a name as `$0`, for the file through which an interrupt finds the shell's process group. */
const groupFile = '"$TMPDIR/$0"';
/** One stream keeps the prompt after the output. The user's own terminal edits and echoes each line. */
const interactive = `echo $$ >${groupFile}; PS1='sandbox$ ' exec sh \${BASH_VERSION:+--noediting} +m -i 2>&1`;
const interrupt = `kill -s INT -- "-$(cat ${groupFile})"`;

/** On a terminal, Ctrl-C is passed on to what the shell runs. Any other signal ends the shell. */
async function runShell(session: SandboxSession): Promise<number> {
  const name = `closeout-shell-${randomUUID()}`;
  const leave = new AbortController();
  async function passOn(): Promise<void> {
    const sent = await session.exec(['sh', '-c', interrupt, name]).catch(() => undefined);
    if (sent?.exitCode !== 0) leave.abort();
  }
  // The listeners stay, so that a late signal cannot cut the cleanup of a copy short.
  process.on('SIGINT', () => (isatty(0) ? void passOn() : leave.abort()));
  for (const signal of ['SIGTERM', 'SIGHUP', 'SIGQUIT']) process.on(signal, () => leave.abort());
  if (isatty(0)) {
    warn('The sandbox has no terminal: no editors, pagers, job control, completion or history.');
    warn('Ctrl-C interrupts a command. Ctrl-D or "exit" leaves, and Ctrl-\\ leaves a shell that is stuck.');
  }
  const argv = isatty(0) ? ['sh', '-c', interactive, name] : ['sh'];
  return streamed(session, argv, { stdin: process.stdin, signal: leave.signal });
}

/** A sandbox like the run's own, which starts from its checkpoint and saves nothing. */
async function copyOf({ request, labels }: Plan, context: CliContext, flags: ShellFlags): Promise<OpenRequest> {
  const source = context.config.options.secrets ?? ((name: string): string | undefined => process.env[name]);
  const secrets: string[] = [];
  for (const name of request.secrets) {
    if (await source(name)) secrets.push(name);
    else warn(`The run had the secret ${name}. It is not set here, so the shell does not get it.`);
  }
  const { backend, params, env, workdir, keepLinks } = request;
  return {
    ...{ backend, params, env, workdir, keepLinks, secrets, with: request.with },
    input: { fromRun: labels.run },
    deadlineMs: flags.deadline ?? defaultDeadlineMs,
    source: `a shell in the checkpoint of ${labels.run}`,
  };
}

export function shell(flags: ShellFlags, prefix: string): Promise<number> {
  return inHistory(flags, async (context) => {
    const runId = await context.general.find(prefix);
    const plan = await context.planOf(runId);
    const controller = await context.reaching(plan);
    const session = plan.request.session && (await controller.attach(runId));
    if (session && !session.signal.aborted) return runShell(session);
    // A session that has only just ended may have yet to save its checkpoint.
    await session?.finish();

    const copy = await opening(context, controller, await copyOf(plan, context, flags));
    if (copy === undefined) return 130;
    warn(`This is a copy of the files of run ${runId}. It is removed when you leave, with your changes.`);
    const exitCode = await runShell(copy).finally(() => copy.finish());
    const record = await controller.record(copy.runId);
    if (record.cleanup.status === 'verified') return exitCode;
    await stderr.lines(['', ...recordLines(record, colorsOf(stderr))]);
    return 125;
  });
}
