import { CommanderError } from 'commander';
import { buildProgram } from './program.js';
import { stderr, stdout } from './streams.js';

try {
  // The prefix is that of the shell script in main.ts.
  await buildProgram().parseAsync(process.argv.map((word) => word.replace(/^closeout-word:(?=--env-file)/, '')));
} catch (error) {
  if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error.exitCode === 0 ? 0 : 2;
}
await Promise.all([stdout.flush(), stderr.flush()]);
// A config module may hold a connection of its own, which must not keep a finished command alive.
process.exit(stdout.lostOutput ? process.exitCode || 1 : process.exitCode);
