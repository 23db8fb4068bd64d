import { Command, type Option } from 'commander';
import { messageOf } from '../../util/message-of.js';
import { loadConfig } from '../config.js';
import { badUsage } from '../failures.js';
import { hostFlagsHeading, needDriver, type RunFlags, runOptions } from './run.js';
import type { Pair } from './values.js';

/** Every command must agree on these, so `run` has no defaults of its own for them. */
const commonFlags = ['store', 'blobs', 'config'];

/** A command's flags, with the config's defaults for those that it has and the command line leaves out. */
export async function withDefaults<Flags extends RunFlags>(command: Command, flags: Flags): Promise<Flags> {
  const { defaults } = await loadConfig(flags);
  if (defaults === undefined) return flags;
  const own = command.options.filter((option) => !commonFlags.includes(option.name()));
  // One config serves several commands, so a default for a flag that only another has is checked, and then dropped.
  const options = [...own, ...runOptions().filter(({ long }) => !own.some((option) => option.long === long))];
  const isTaken = ([name]: [string, unknown]): boolean => own.some((one) => one.attributeName() === name);
  const parsed: RunFlags = Object.fromEntries(Object.entries(parse(options, defaults)).filter(isTaken));
  const isGiven = (name: string): boolean => name in flags && command.getOptionValueSource(name) !== 'default';
  const overruled = overruledBy(flags, parsed, options);

  const merged: Record<string, unknown> = Object.fromEntries(Object.entries(flags));
  for (const [name, value] of Object.entries(parsed)) {
    const given = merged[name];
    if (overruled.includes(name)) continue;
    if (!isGiven(name)) merged[name] = value;
    else if (isPairs(value) && isPairs(given)) merged[name] = [...new Map([...value, ...given])];
  }
  // A variable can come from three flags, and each of them wins over the default for `--env`.
  const elsewhere = [...(flags.envFile ?? []).map(([name]) => name), ...(flags.secret ?? [])];
  return {
    ...flags,
    ...merged,
    env: [...(parsed.env ?? []).filter(([name]) => !elsewhere.includes(name)), ...(flags.env ?? [])],
  };
}

/** The defaults that cannot go with what the command line asks for. */
function overruledBy(flags: RunFlags, defaults: RunFlags, options: readonly Option[]): string[] {
  const isOtherBackend = flags.backend && defaults.backend && flags.backend !== defaults.backend;
  const hostFlags = options.filter(({ helpGroupHeading }) => helpGroupHeading === hostFlagsHeading);
  const inputFlags = ['include', 'exclude', 'git', 'from'];
  return [
    ...(isOtherBackend ? hostFlags.map((option) => option.attributeName()) : []),
    ...(flags.in === false ? inputFlags : []),
    ...(defaults.in === false && inputFlags.some((name) => name in flags) ? ['in'] : []),
    ...(flags.enqueue ? needDriver : []),
    ...(needDriver.some((name) => name in flags) ? ['enqueue'] : []),
  ];
}

/** Writes the defaults as a command line, and parses that with the flags' own parsers. */
function parse(options: readonly Option[], defaults: object): RunFlags {
  const parser = new Command().exitOverride().configureOutput({ outputError: () => {} });
  for (const option of options) parser.addOption(option);
  const entries = Object.entries(defaults).filter(([, value]) => value !== undefined);
  try {
    const words = entries.flatMap(([name, value]) => wordsOf(options, name, value));
    parser.parse(words, { from: 'user' });
    for (const option of options) {
      const times = words.filter((word) => word.startsWith(`--${option.name()}=`)).length;
      const isRepeatable = typeof parser.getOptionValue(option.attributeName()) === 'object';
      if (times > 1 && !isRepeatable) throw new Error(`"${option.attributeName()}" takes one value.`);
    }
  } catch (error) {
    throw badUsage(`In the config's defaults for run: ${messageOf(error).replace(/^error: /, '')}`, error);
  }
  return Object.fromEntries(
    Object.entries(parser.opts()).filter(([name]) => parser.getOptionValueSource(name) === 'cli'),
  );
}

function wordsOf(options: readonly Option[], name: string, value: unknown): string[] {
  const named = options.filter(
    (option) => option.attributeName() === name || (option.name() === name && !option.negate),
  );
  const option = named.find(({ negate }) => negate === (value === false)) ?? named[0];
  if (option === undefined) {
    const advice = commonFlags.includes(name)
      ? `Every command needs it, so set CLOSEOUT_${name.toUpperCase()}.`
      : 'See "closeout run --help".';
    throw new Error(`"${name}" is no flag that can have a default. ${advice}`);
  }
  if (typeof value === 'boolean' && !option.required) return value === option.negate ? [] : [`--${option.name()}`];
  if (!option.required && !option.optional) throw new Error(`"${name}" must be true or false.`);

  const isSeveral = typeof value === 'object' && value !== null;
  const texts: unknown[] =
    isSeveral && !Array.isArray(value) ? Object.entries(value).flatMap(pairText) : [value].flat();
  if (!texts.every((text) => typeof text === 'string' || typeof text === 'number')) {
    throw new Error(`"${name}" takes text or a number, as in ${option.flags}.`);
  }
  return texts.map((text) => `--${option.name()}=${text}`);
}

function pairText([name, value]: [string, unknown]): string[] {
  return value === undefined ? [] : [`${name}=${typeof value === 'string' ? value : JSON.stringify(value)}`];
}

function isPairs(value: unknown): value is readonly Pair[] {
  return Array.isArray(value) && value.every(Array.isArray);
}
