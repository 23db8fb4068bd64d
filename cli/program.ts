import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { reportFailure } from './failures.js';
import { addPinFlags, addRunFlags } from './flags/run.js';
import { count, durationMs, micros, nonEmpty } from './flags/values.js';
import { stderr, stdout } from './streams.js';

type Handler = (flags: never, ...args: never[]) => Promise<number>;

function addStoreFlags(command: Command, hidden = false): Command {
  const add = (flags: string, text: string): Command =>
    command.addOption(new Option(flags, text).argParser(nonEmpty).hideHelp(hidden).helpGroup('Where things are kept:'));
  add('--store <path|url>', 'a SQLite file or a postgres:// URL (env: CLOSEOUT_STORE)');
  add('--blobs <dir|url>', 'a folder or s3://bucket/prefix, for artifacts and output (env: CLOSEOUT_BLOBS)');
  return add('--config <file>', 'a module that exports backends (env: CLOSEOUT_CONFIG)');
}

/** A command's code is loaded only when it runs, so that help is instant and `run` pays for nothing else. */
function lazily(load: () => Promise<Handler>, failureCode = 1): (this: Command) => Promise<void> {
  return async function () {
    const flags = { ...this.parent?.opts(), ...this.opts() } as never;
    process.exitCode = await load()
      .then((handler) => handler(flags, ...(this.processedArgs as never[])))
      .catch((error: unknown) => reportFailure(error, failureCode));
  };
}

function addRunCommands(program: Command): void {
  program.commandsGroup('Runs:');
  addRunFlags(program.command('run'))
    .description('run a task, stream its output, clean up, and print the record')
    .usage('[options] -- ARGV...')
    .argument('[argv...]', 'the command; flags after its first word are its own')
    .passThroughOptions()
    .action(lazily(async () => (await import('./commands/run.js')).run, 125));
  program
    .command('show <run>')
    .description("print a run's record; a unique prefix of the id is enough")
    .option('--json', 'as JSON')
    .action(lazily(async () => (await import('./commands/one-run.js')).show));
  program
    .command('list')
    .description('list runs, newest first')
    .option('--open', 'only those whose cleanup is unresolved')
    .option('--stuck', 'only those that need reconciliation or have lost their driver; exits 1 if there are any')
    .option('--summary', 'with --stuck: count them by scope and cause')
    .option('--limit <count>', 'at most this many', count)
    .option('--json', 'as a JSON array')
    .action(lazily(async () => (await import('./commands/list.js')).list));
  program
    .command('logs <run>')
    .description("print the task's kept output")
    .action(lazily(async () => (await import('./commands/one-run.js')).logs));
  program
    .command('artifacts <run>')
    .description('list the saved files, or check them again and copy them out')
    .option('--out <dir>', 'the folder to copy them to', nonEmpty)
    .option('--json', 'as a JSON array')
    .action(lazily(async () => (await import('./commands/one-run.js')).artifacts));
  program
    .command('cancel <run>')
    .description('cancel a run, whichever process drives it, and wait for its cleanup')
    .option('--json', 'print the record as JSON')
    .action(lazily(async () => (await import('./commands/one-run.js')).cancel));
}

function addOperatorCommands(program: Command): void {
  const decision = (flags: string, text: string): Option =>
    new Option(flags, text).conflicts(['dryRun', 'backend']).argParser(nonEmpty);
  program.commandsGroup('Operations:');
  program
    .command('cleanup [run]')
    .description('resume abandoned and resting runs, and sweep orphans; exits 1 if anything stays stuck')
    .option('--dry-run', 'say what would be done, and do nothing')
    .option('--backend <name>', 'also sweep this backend, such as docker', nonEmpty)
    .addOption(decision('--resolve-attempt <run|all>', 'retire an unanswered create that can no longer land'))
    .addOption(decision('--abandon-artifacts <run>', 'give up the unsaved artifacts, and delete the host'))
    .addOption(decision('--write-off <run>', 'close a resting run without proof; it deletes nothing'))
    .option('--reason <text>', 'why it is written off')
    .option('--json', 'as JSON')
    .action(lazily(async () => (await import('./commands/cleanup.js')).cleanup));
}

/** The whole command tree. Building it runs nothing, and parsing with it sets `process.exitCode`. */
export function buildProgram(): Command {
  const program = new Command('closeout')
    .description('Runs a task in a disposable sandbox, and proves what became of it.')
    .version(createRequire(import.meta.url)('#package').version, '-V, --version', 'print the version')
    .enablePositionalOptions()
    .showHelpAfterError('Add --help to see what it takes.')
    .configureOutput({ writeOut: (text) => void stdout.write(text), writeErr: (text) => void stderr.write(text) })
    .exitOverride();
  addRunCommands(program);
  addOperatorCommands(program);
  for (const command of [program, ...program.commands]) addStoreFlags(command);
  return program;
}
