import { type Command, Option } from 'commander';
import { count, localPath, nonEmpty } from '../flags/values.js';
import { lazily } from './lazily.js';

export function addViewCommands(program: Command): void {
  program.commandsGroup('The model, and views:');
  program
    .command('simulate <file...>')
    .description('run scenarios on the fake backend; exits 1 if an "expect" does not hold')
    .option('--json', 'as an object, or an array for several files')
    .action(lazily(async () => (await import('../commands/simulate.js')).simulate));
  program
    .command('verify')
    .description('run the proof; exits 1 on a violation, or if it was cut short')
    .option('--deep', 'search every mix of three faults, which takes many minutes')
    .option('--backend <name>', "with this backend's resources", nonEmpty)
    .option('--max-states <count>', 'cut a search short past this many (default: 15000000)', count)
    .option('--save <file>', 'write a counterexample there, as a scenario', localPath)
    .option('--json', 'as JSON')
    .action(lazily(async () => (await import('../commands/verify.js')).verify));
  program
    .command('report [run]')
    .description('write one page, which works offline, about a run or all runs')
    .requiredOption('--html <file>', 'the file to write', localPath)
    .option('--limit <count>', 'the most closed runs to show, newest first (default: 1000)', count)
    .option('--with-output', "put the masked end of each failed task's output in the page")
    .action(lazily(async () => (await import('../commands/report.js')).report));
  program
    .command('diagram')
    .description('print the chart')
    .addOption(new Option('--format <name>', "xstate pastes into Stately's editor").choices(['mermaid', 'xstate']))
    .option('--region <name>', 'only this region, such as task or host')
    .option('--backend <name>', "with this backend's resources", nonEmpty)
    .action(lazily(async () => (await import('../commands/diagram.js')).diagram));
  program
    .command('inspect <run|scenario.json>')
    .description('serve a stored run or a scenario to the Stately inspector, until Ctrl-C')
    .option('--port <port>', 'on 127.0.0.1 (default: any that is free)', count)
    .action(lazily(async () => (await import('../commands/inspect.js')).inspect));
}
