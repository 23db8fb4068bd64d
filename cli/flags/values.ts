import { homedir } from 'node:os';
import bytes from 'bytes';
import { InvalidArgumentError } from 'commander';
import parseDuration from 'parse-duration';

export type Pair = readonly [name: string, value: string];

export function refuse(message: string): never {
  throw new InvalidArgumentError(message);
}

/**
 * Durations are checked first, since parse-duration skips what it cannot read and would take `1h30` or `5 parsecs 2s`.
 */
const durationPattern =
  /^(\d*\.?\d+ ?(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?) ?)+$/;

export function durationMs(text: string): number {
  if (text.length > 64 || !durationPattern.test(text)) refuse('Give each number a unit, as in 90s, 1.5m, 1h30m or 7d.');
  return Math.round(parseDuration(text) ?? 0);
}

/** A moment in epoch milliseconds: so long ago, or a date with an optional time, which is local unless it has a zone. */
export function moment(text: string): number {
  if (text.length <= 64 && durationPattern.test(text)) return Math.max(0, Date.now() - durationMs(text));
  const [, day = '', time = '00:00'] = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d.*))?$/.exec(text) ?? [];
  const at = Date.parse(`${day}T${time}`);
  // Date.parse takes 30 February for a day in March.
  const isDay = day !== '' && new Date(day).toJSON()?.startsWith(day);
  return isDay && Number.isFinite(at)
    ? at
    : refuse('Give a duration or a date, as in 30d, 2026-03-01 or 2026-03-01T09:30Z.');
}

/** Every unit is a power of 1024, as it is for `docker run --memory`. */
export function sizeBytes(text: string): number {
  const [match, whole, amount, unit = ''] = /^(?:(\d+) ?b?|(\d+(?:\.\d+)?) ?([kmgt])(?:i?b)?)$/i.exec(text) ?? [];
  const parsed = match === undefined ? null : bytes.parse(`${whole ?? amount}${unit && `${unit}b`}`);
  return parsed ?? refuse('Give a size, as in 4096, 512kB, 64MB or 2GB.');
}

export function count(text: string): number {
  return /^\d{1,15}$/.test(text) ? Number(text) : refuse('Give a whole number.');
}

export function decimal(text: string): number {
  return /^\d*\.?\d+$/.test(text) ? Number(text) : refuse('Give a number, as in 2 or 1.5.');
}

/** Parses an amount into millionths. It works on the digits, since a binary fraction cannot hold 0.07. */
export function micros(text: string): number {
  const [match, whole = '', fraction = ''] = /^(?=\.?\d)(\d{0,9})(?:\.(\d{1,6})0*)?$/.exec(text) ?? [];
  if (match === undefined) refuse('Give an amount under a billion with 6 decimals at most, as in 12 or 0.07.');
  return Number(whole + fraction.padEnd(6, '0'));
}

export function nonEmpty(text: string): string {
  return text === '' ? refuse('It is empty.') : text;
}

/** A path on this machine. A shell leaves the `~` of `--out=~/x` as it is. */
export function localPath(text: string): string {
  return nonEmpty(text).replace(/^~(?=\/|$)/, homedir);
}

export function many(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

function addPair(text: string, at: number, earlier: readonly Pair[]): Pair[] {
  if (at < 1) refuse('It needs a name, "=" and a value.');
  const name = text.slice(0, at);
  if (earlier.some(([other]) => other === name)) refuse(`${name} is given twice.`);
  return [...earlier, [name, text.slice(at + 1)]];
}

/** `NAME=VALUE`, where the value may hold `=`. */
export function pairs(text: string, earlier: readonly Pair[] = []): Pair[] {
  return addPair(text, text.indexOf('='), earlier);
}

/** `PATH=VALUE`, where the path may hold `=`. */
export function pathPairs(text: string, earlier: readonly Pair[] = []): Pair[] {
  return addPair(text, text.lastIndexOf('='), earlier);
}
