import { readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { messageOf } from '../../util/message-of.js';
import { localPath, type Pair, refuse } from './values.js';

/** What `--env` gives. With no value, it stands for the caller's variable of that name. */
export type Variable = readonly [name: string, value?: string];

/** `NAME=VALUE`, or `NAME` alone. */
export function variables(text: string, earlier: readonly Variable[] = []): Variable[] {
  const at = text.indexOf('=');
  if (at === 0 || text === '') refuse('Give NAME=VALUE, or NAME to pass on your own value.');
  return [...earlier, at === -1 ? [text] : [text.slice(0, at), text.slice(at + 1)]];
}

/** The variables of a file in dotenv's syntax. No refusal quotes the file, since it may hold secrets. */
export function envFiles(text: string, earlier: readonly Pair[] = []): Pair[] {
  // Node 20's parser takes an indented comment for a name, so comments and indentation go first, except inside quotes.
  const lines = readText(localPath(text)).replace(/(=[ \t]*(["'`]).*?\2)|^[ \t]*#[^\n]*|^[ \t]+/gms, '$1');
  // It also stops in silence at some bad lines, which a missing last variable shows.
  const { CLOSEOUT_END_OF_FILE: end, ...found } = parseEnv(`${lines}\nCLOSEOUT_END_OF_FILE=1\n`) as Record<
    string,
    string
  >;
  if (end === undefined || Object.keys(found).some((name) => !/^[A-Za-z_]\w*$/.test(name))) {
    refuse('Each line must be NAME=VALUE or a # comment, with only letters, digits and _ in the name.');
  }
  return [...earlier, ...Object.entries(found)];
}

function readText(file: string): string {
  try {
    // The decoder drops a byte order mark.
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file)).replace(/\r\n?/g, '\n');
  } catch (error) {
    return refuse(`Cannot read it as text in UTF-8: ${messageOf(error)}`);
  }
}
