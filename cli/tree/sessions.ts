import { Command, type ParseOptionsResult } from 'commander';
import { variables } from '../flags/env.js';
import { addRunFlags } from '../flags/run.js';
import { count, durationMs, localPath, nonEmpty, refuse, sizeBytes } from '../flags/values.js';
import { reserveStdout } from '../streams.js';
import { lazily, lazilyWithDefaults } from './lazily.js';

/** The flags of `run` that need a command, or a process that sees the run to its end. */
const onlyForRuns = ['phase', 'finally', 'stdin', 'retry', 'enqueue', 'out', 'inspect', 'job-summary'];
/** `--json` and `--quiet` show other things in these commands, which add their own. */
const notForSessions = [...onlyForRuns, 'json', 'quiet'];

/** Takes flags before and after the run's id. Those after the command's first word are the command's own. */
class ExecCommand extends Command {
  override parseOptions(words: string[]): ParseOptionsResult {
    const before = super.parseOptions(words);
    const [run, ...rest] = before.operands;
    if (run === undefined) return before;
    const after = super.parseOptions(rest);
    return { operands: [run, ...after.operands], unknown: after.unknown };
  }
}

function exitCode(text: string): number {
  return count(text) <= 255 ? count(text) : refuse('Give a number from 0 to 255.');
}

function aboveZero(parse: (text: string) => number): (text: string) => number {
  return (text) => parse(text) || refuse('It must be more than 0.');
}

export function addSessionCommands(program: Command): void {
  program.commandsGroup('Sessions:');
  addRunFlags(program.command('open'), (name) => !notForSessions.includes(name))
    .description('open a sandbox that takes commands until it is finished, and print its id')
    .optionsGroup('What is shown:')
    .option('--json', 'print the record as JSON, in place of the id')
    .option('--quiet', 'no notes')
    .action(lazilyWithDefaults(async () => (await import('../commands/open.js')).open));

  const exec = new ExecCommand('exec').copyInheritedSettings(program);
  program.addCommand(exec);
  exec
    .description('run a command in a session, and exit with its code: 124 if it timed out, 125 if closeout failed')
    .usage('<run> [options] -- ARGV...')
    .argument('<run>', "the session's id, or a unique prefix of it")
    .argument('[argv...]', 'the command; flags after its first word are its own')
    .option('--command-id <id>', 'the same id again runs nothing, and gives the same output and code', nonEmpty)
    .option('--timeout <duration>', 'end the command after this long', aboveZero(durationMs))
    .option('--stdin', 'pass standard input on')
    .option('--workdir <dir>', 'the folder of the workspace to start in', nonEmpty)
    .option('-e, --env <name=value>', 'a variable; a name alone takes yours (repeatable)', variables)
    .passThroughOptions()
    .action(lazily(async () => (await import('../commands/exec.js')).exec, 125));
  program
    .command('cp <source> <target>')
    .description('copy a file or folder into or out of a session; one side is RUN:PATH')
    .action(lazily(async () => (await import('../commands/cp.js')).cp));
  program
    .command('shell <run>')
    .description("a shell in an open session, or in a copy of a closed run's checkpoint")
    .option('--deadline <duration>', 'how long the copy may last (default: 1h)', durationMs)
    .action(lazily(async () => (await import('../commands/shell.js')).shell, 125));
  program
    .command('finish <run>')
    .description('end a session, save its artifacts, clean up, and print the record')
    .option('--exit-code <number>', 'anything but 0 makes it a failure (default: 0)', exitCode)
    .option('--out <dir>', 'also copy the artifacts there', localPath)
    .option('--json', 'print the record as JSON')
    .option('--quiet', 'print only a record that is not complete, on standard error')
    .option('--job-summary', "add the record to the GitHub Actions job's summary")
    .action(lazilyWithDefaults(async () => (await import('../commands/finish.js')).finish));

  const mcp = program
    .command('mcp')
    .description('serve sessions to a model as MCP tools, over standard input and output')
    .optionsGroup('The server:')
    .option('--max-sessions <count>', 'how many may be open at once (default: 4)', aboveZero(count))
    .option('--timeout <duration>', 'the longest that one command may take (default: 10m)', aboveZero(durationMs))
    .option(
      '--max-reply-bytes <size>',
      'of a stream, file or listing in one reply (default: 16kB)',
      aboveZero(sizeBytes),
    )
    .option('--out <dir>', "copy each finished session's artifacts to DIR/ID", localPath)
    .option('--allow-unconfined', 'let the model run commands as you, with your files, on a plain local host')
    .hook('preAction', () => reserveStdout())
    .action(lazilyWithDefaults(async () => (await import('../commands/mcp.js')).mcp));
  addRunFlags(mcp, (name) => !notForSessions.includes(name) && name !== 'id');
}
