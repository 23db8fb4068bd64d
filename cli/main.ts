#!/usr/bin/env sh
// 2>/dev/null; case "$*" in *--env-file*) for closeout_word do shift
// 2>/dev/null;   case $closeout_word in --env-file*) closeout_word=closeout-word:$closeout_word; esac
// 2>/dev/null;   set -- "$@" "$closeout_word"; done; esac
// 2>/dev/null; exec node "$0" "$@"

// The lines above are a shell script, which starts Node on this file. Node takes `--env-file` for its own anywhere on
// its command line, and 20.12 does so even after `--`. So the script puts a prefix on such a word, which is removed here.
import { CommanderError } from 'commander';
import { buildProgram } from './program.js';
import { stderr, stdout } from './streams.js';

try {
  await buildProgram().parseAsync(process.argv.map((word) => word.replace(/^closeout-word:(?=--env-file)/, '')));
} catch (error) {
  if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error.exitCode === 0 ? 0 : 2;
}
await Promise.all([stdout.flush(), stderr.flush()]);
// A config module may hold a connection of its own, which must not keep a finished command alive.
process.exit(stdout.lostOutput ? process.exitCode || 1 : process.exitCode);
