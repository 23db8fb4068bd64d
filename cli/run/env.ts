import type { ControllerOptions, SecretSource } from '../../controller/runtime/options.js';
import type { Config } from '../config.js';
import { badUsage } from '../failures.js';
import type { RunFlags } from '../flags/run.js';

/** The variables that are logged. `--env` wins over a file, a later one over an earlier, and `--secret` over a file. */
export function envOf({ env = [], envFile = [], secret = [], enqueue }: RunFlags): Record<string, string> {
  const unqueued = enqueue && envFile.find(([name]) => secret.includes(name));
  if (unqueued) {
    throw badUsage(`A worker reads the secret ${unqueued[0]} on its own machine. Set it there, and not in --env-file.`);
  }
  const logged = new Map(envFile.filter(([name]) => !secret.includes(name)));
  for (const [name, given] of env) {
    // A secret's name with a value on the command line stays, for the controller to refuse.
    const value = given ?? (secret.includes(name) ? undefined : process.env[name]);
    if (typeof value === 'string') logged.set(name, value);
  }
  return Object.fromEntries(logged);
}

/** What the flags change of the config's options, for a controller that starts runs. */
export function startingOptions(flags: RunFlags, { options }: Config): Partial<ControllerOptions> {
  return { budgetMicros: flags.budget ?? options.budgetMicros, secrets: secretSourceOf(flags, options.secrets) };
}

/** Looks a secret up as usual, and then in the files of `--env-file`. */
function secretSourceOf({ envFile }: RunFlags, usual: SecretSource = (name) => process.env[name]): SecretSource {
  const inFiles = new Map(envFile);
  return async (name) => (await usual(name)) ?? inFiles.get(name);
}
