import { type Command, Option } from 'commander';
import { addRunFlags } from '../flags/run.js';
import { count, localPath, moment, pairs } from '../flags/values.js';
import { lazily, lazilyWithDefaults } from './lazily.js';

export function addRunCommands(program: Command): void {
  program.commandsGroup('Runs:');
  addRunFlags(program.command('run'))
    .description('run a task, stream its output, clean up, and print the record')
    .usage('[options] -- ARGV...')
    .argument('[argv...]', 'the command; flags after its first word are its own')
    .passThroughOptions()
    .action(lazilyWithDefaults(async () => (await import('../commands/run.js')).run));
  program
    .command('show <run>')
    .description("print a run's record; a unique prefix of the id is enough")
    .option('--json', 'as JSON')
    .action(lazily(async () => (await import('../commands/one-run.js')).show));
  program
    .command('list')
    .description('list runs, newest first')
    .option('--open', 'only those whose cleanup is unresolved')
    .option('--stuck', 'only open ones that no driver has and no worker is due for; exits 1 if there are any')
    .option('--summary', 'with --stuck: count them by scope, instance, machine and cause')
    .option('--failed', 'only those that failed; a cancelled run has not')
    .option('--tag <name=value>', 'only those with this tag (repeatable: with all of them)', pairs)
    .option('--since <duration>', 'only those requested in the last so long, such as 2h, or since a date', moment)
    .option('--limit <count>', 'at most this many', count)
    .option('--json', 'as a JSON array')
    .action(lazily(async () => (await import('../commands/list.js')).list));
  program
    .command('events <run>')
    .description("print a run's log, an event a line")
    .addOption(new Option('--format <name>', 'of each event').choices(['jsonl', 'cloudevents', 'timeline']))
    .option('--follow', 'go on until the run is closed or at rest')
    .option('--json', 'as one JSON array')
    .action(lazily(async () => (await import('../commands/events.js')).events));
  program
    .command('logs <run>')
    .description("print the task's kept output")
    .option('-f, --follow', 'go on until the task has ended, whichever process drives the run')
    .action(lazily(async () => (await import('../commands/logs.js')).logs));
  program
    .command('wait <run>')
    .description('wait for a run that another process drives, print its record, and exit as "run" does')
    .option('--json', 'print the record as JSON')
    .action(lazily(async () => (await import('../commands/wait.js')).wait, 125));
  program
    .command('artifacts <run>')
    .description('list the saved files, or check them again and copy them out')
    .option('--out <dir>', 'the folder to copy them to', localPath)
    .option('--json', 'as a JSON array')
    .action(lazily(async () => (await import('../commands/one-run.js')).artifacts));
  program
    .command('cancel <run>')
    .description('cancel a run, whichever process drives it, and wait for its cleanup')
    .option('--json', 'print the record as JSON')
    .action(lazily(async () => (await import('../commands/one-run.js')).cancel));
}
