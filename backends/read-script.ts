import { readFileSync } from 'node:fs';

/**
 * The text of a shell or Perl file, for `sh -c` or `perl -e`, since a sandbox cannot see the file. Comment lines are
 * left out: the text becomes a command line, where a task's `pkill -f` could match their words.
 */
export function readScript(url: URL): string {
  return readFileSync(url, 'utf8').replace(/^ *#.*\n/gm, '');
}
