import { resolve } from 'node:path';
import { flagText } from '../projections/next-steps.js';
import type { RunRecord } from '../projections/record.js';
import type { CommonFlags } from './flags/run.js';

/** The flags that say where this process keeps things. A command that it advises needs them too. */
let places: CommonFlags = {};

export function adviseWith({ store, blobs, config }: CommonFlags): void {
  places = { store, blobs, config };
}

export const hasScheme = (place: string): boolean => /^[a-z][a-z\d+.-]+:\/\//i.test(place);

/** A path that holds in any folder, or a URL without its passwords. Undefined if a password could not be told apart. */
export function shownPlace(place: string): string | undefined {
  if (!hasScheme(place)) return resolve(place);
  // The `pg` driver takes a user with no host, as for a socket, and `URL` does not.
  const noHost = 'no-host.invalid';
  const text = URL.canParse(place) ? place : place.replace('@/', `@${noHost}/`);
  if (!URL.canParse(text)) return undefined;
  const url = new URL(text);
  // A password with a bare `/` or `#` in it is read as a port, and the rest as a path or a fragment.
  if (place.startsWith('postgres') && /@/.test(url.pathname + url.hash + [...url.searchParams.keys()]))
    return undefined;
  url.password = '';
  for (const name of [...url.searchParams.keys()]) if (/password/i.test(name)) url.searchParams.delete(name);
  return url.href.replace(noHost, '');
}

/** What to say beside advice from which the store's password is left out. */
export function passwordNote(): string[] {
  const hasPassword = /^postgres(ql)?:\/\/([^/@]*:.*@|.*[?&]password=)/.test(places.store ?? '');
  return hasPassword ? ["The store's password is left out. Set PGPASSWORD to it."] : [];
}

const commands = 'artifacts|audit|cancel|cleanup|cp|events|exec|finish|list|logs|open|shell|show|usage|wait';
/** A command in a message, up to its `--` or its `--config`. It starts the text, or follows a quote, `:` or `|`. */
const advisedCommand = new RegExp(
  `(?<=^|["\`]|[:|] )closeout (?:${commands})(?: (?:"…"|(?!--(?:config)? )[\\w.-]+))*(?=$|["\` ])`,
  'g',
);

/** The text, in which each command of closeout's now reaches the same store and backends as this one. */
export function advised(text: string): string {
  return text.replace(advisedCommand, (command: string, at: number) => {
    const rest = text.slice(at + command.length);
    const flags = Object.entries(places).map(([name, place]) =>
      place === undefined || rest.startsWith(` --${name} `) ? '' : flagText(name, shownPlace(place) ?? 'URL'),
    );
    return command + flags.join('');
  });
}

/** The record, with next steps that work as printed. */
export function advisedRecord(record: RunRecord): RunRecord {
  return { ...record, next: record.next.map((step) => ({ ...step, command: advised(step.command) })) };
}
