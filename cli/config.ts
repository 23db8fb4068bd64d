import { existsSync, realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Backend } from '../backends/backend.js';
import type { ControllerOptions } from '../controller/runtime/options.js';
import { controllerOptionNames } from '../controller/runtime/options.js';
import { messageOf } from '../util/message-of.js';
import type { Invariant } from '../verify/invariants.js';
import { badUsage } from './failures.js';
import type { CommonFlags } from './flags/run.js';
import { offerOwnPackage } from './own-package.js';
import { warn } from './streams.js';

/** What a `--config` module gives. */
export interface Config {
  /** Every backend that it names. */
  readonly backends: readonly Backend[];
  readonly options: Partial<ControllerOptions>;
  /** Its `invariants` export, for `verify`. */
  readonly invariants: unknown;
  /** Its defaults for the flags of `run`, by the flags' names. They have not been checked. */
  readonly defaults?: object;
}

const shapes = 'a backend, an array of backends, or controller options such as { backends, budgetMicros, run }';

export function onError(error: unknown): void {
  warn(messageOf(error));
}

function isBackend(value: unknown): value is Backend {
  const { name, providers } = Object(value);
  return typeof name === 'string' && Object.keys(providers ?? {}).length > 0;
}

function optionsOf(file: string, given: unknown): Partial<ControllerOptions> {
  if (Array.isArray(given)) return { backends: given };
  if (isBackend(given)) return { backend: given };
  if (typeof given !== 'object' || given === null) throw badUsage(`The default export of ${file} must be ${shapes}.`);
  const { run: _run, defaults: _defaults, ...options }: Record<string, unknown> = { ...given };
  const unknown = Object.keys(options).find((key) => !controllerOptionNames.some((name) => name === key));
  if (unknown === undefined) return options;
  throw badUsage(`${file} exports "${unknown}", which is no option. Its default export must be ${shapes}.`);
}

function defaultsOf(file: string, holders: readonly unknown[]): object | undefined {
  const all = holders.flatMap((holder) => [Object(holder).run, Object(holder).defaults]);
  // A module may also export a function of its own that is called `run`.
  const [given, other] = new Set(all.filter((one) => one !== undefined && typeof one !== 'function'));
  if (other !== undefined) throw badUsage(`${file} gives defaults twice. Keep one "run" or "defaults".`);
  if (given === undefined || (typeof given === 'object' && given !== null && !Array.isArray(given))) return given;
  throw badUsage(`The defaults in ${file} must be an object, such as { deadline: '10m' }.`);
}

/** Imports the module that `--config` or CLOSEOUT_CONFIG names. With neither, the config is empty. */
export async function loadConfig(flags: CommonFlags): Promise<Config> {
  const file = flags.config ?? process.env.CLOSEOUT_CONFIG;
  if (!file) return { backends: [], options: { onError }, invariants: undefined };
  if (!existsSync(file)) throw badUsage(`There is no config file ${resolve(file)}.`);
  if (/\.(json5?|ya?ml|toml)$/i.test(file))
    throw badUsage(`A config is a JavaScript module, and ${file} is data. Its default export must be ${shapes}.`);
  if (statSync(file).isFile()) offerOwnPackage(realpathSync(file));
  const module = await import(pathToFileURL(resolve(file)).href).catch((error: unknown) => {
    const hint = Object(error).code === 'ERR_UNKNOWN_FILE_EXTENSION' ? '. Compile it to JavaScript first.' : '';
    throw badUsage(`Cannot load ${file}: ${messageOf(error)}${hint}`, error);
  });
  const { default: main, invariants, ...named } = module;
  if (Object.keys(module).length === 0) throw badUsage(`${file} exports nothing. Export ${shapes}.`);

  const given = optionsOf(file, main ?? named);
  const listed = [...new Set([given.backend ?? [], given.backends ?? []].flat())];
  if (!listed.every(isBackend)) throw badUsage(`Each backend in ${file} needs a name and providers.`);
  const backends = listed.map((backend) => ({ config: resolve(file), ...backend }));
  const options = { ...given, ...(given.backend && { backend: backends[0] }) };
  const twice = backends.find(({ name }, at) => backends.findIndex((other) => other.name === name) < at);
  if (twice) throw badUsage(`${file} has two backends called "${twice.name}". Give each a name of its own.`);
  return { backends, options: { onError, ...options }, invariants, defaults: defaultsOf(file, [named, main]) };
}

export function invariantsOf({ invariants = [] }: Config): Invariant[] {
  const isInvariant = (one: Partial<Invariant> | null): boolean =>
    typeof one?.name === 'string' && typeof one.check === 'function';
  if (Array.isArray(invariants) && invariants.every(isInvariant)) return invariants;
  throw badUsage('The config\'s "invariants" export must be an array, each with a name and a check function.');
}
