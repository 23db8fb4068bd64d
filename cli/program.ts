import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { localPath } from './flags/values.js';
import { stderr, stdout } from './streams.js';
import { addCheckCommand } from './tree/check.js';
import { addOperatorCommands } from './tree/operations.js';
import { addRunCommands } from './tree/runs.js';
import { addSessionCommands } from './tree/sessions.js';
import { addViewCommands } from './tree/views.js';

/** Commands that use no store. They accept its flags, unlisted, since a script may pass the same to every command. */
const storeless = ['simulate', 'verify', 'diagram', 'self-test', 'check'];

function addCommonFlags(command: Command): void {
  const option = (flags: string, text: string): Option =>
    new Option(flags, text).argParser(localPath).helpGroup('Where things are kept:');
  const store = option('--store <path|url>', 'a SQLite file or a postgres:// URL (env: CLOSEOUT_STORE)');
  const blobs = option('--blobs <dir|url>', 'a folder or s3://bucket/prefix, for saved bytes (env: CLOSEOUT_BLOBS)');
  for (const flag of [store, blobs]) command.addOption(flag.hideHelp(storeless.includes(command.name())));
  command.addOption(option('--config <file>', 'a module that exports backends (env: CLOSEOUT_CONFIG)'));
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
  addSessionCommands(program);
  addOperatorCommands(program);
  addCheckCommand(program);
  addViewCommands(program);
  program.helpCommand('help [command]', 'say what a command takes');
  for (const command of [program, ...program.commands]) addCommonFlags(command);
  return program;
}
