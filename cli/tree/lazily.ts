import type { Command } from 'commander';
import { adviseWith } from '../advice.js';
import { reportFailure } from '../failures.js';
import type { RunFlags } from '../flags/run.js';

/** A command's code. It takes the flags and then the arguments, and gives the exit code. */
type Handler = (flags: never, ...args: never[]) => Promise<number>;

/** A command's code is loaded only when it runs, so that help is instant and `run` pays for nothing else. */
export function lazily(
  load: (command: Command) => Promise<Handler>,
  failureCode = 1,
): (this: Command) => Promise<void> {
  return async function () {
    const flags: object = { ...this.parent?.opts(), ...this.opts() };
    adviseWith(flags);
    process.exitCode = await load(this)
      .then((handler) => handler(flags as never, ...(this.processedArgs as never[])))
      .catch((error: unknown) => reportFailure(error, failureCode));
  };
}

/** As `lazily`, for a command that starts or ends a run. Its flags get the config's defaults, and it fails with 125. */
export function lazilyWithDefaults(load: () => Promise<Handler>): (this: Command) => Promise<void> {
  return lazily(async (command) => {
    const [handler, { withDefaults }] = await Promise.all([load(), import('../flags/defaults.js')]);
    return async (flags: RunFlags, ...args) => handler((await withDefaults(command, flags)) as never, ...args);
  }, 125);
}
