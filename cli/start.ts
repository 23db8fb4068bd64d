import { CommanderError } from 'commander';
import { buildProgram } from './program.js';
import { stderr, stdout } from './streams.js';

/** Runs the command line, and exits. `onSuccess` hears the name of a command that has done its work. */
export async function start(onSuccess: (command: string) => void): Promise<never> {
  const program = buildProgram().hook('postAction', (_, command) => {
    if (process.exitCode === 0) onSuccess(command.name());
  });
  try {
    // The prefix is that of the shell script in main.ts.
    await program.parseAsync(process.argv.map((word) => word.replace(/^closeout-word:(?=--env-file)/, '')));
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  }
  await Promise.all([stdout.flush(), stderr.flush()]);
  // A config module may hold a connection of its own, which must not keep a finished command alive.
  process.exit(stdout.lostOutput ? process.exitCode || 1 : process.exitCode);
}
