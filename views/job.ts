import type { Phase, Plan } from '../events/request.js';
import { shellQuote } from '../util/shell-quote.js';
import { plain } from './plain.js';

const named: Readonly<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t', '\\': '\\\\', "'": "\\'" };

function escaped(character: string): string {
  const octal = (byte: number): string => `\\${byte.toString(8).padStart(3, '0')}`;
  const asBytes = (): string => Array.from(new TextEncoder().encode(character), octal).join('');
  return named[character] ?? (plain(character) === character ? character : asBytes());
}

/** Text as one word of a shell command, on one line, and quoted only if it must be. */
export function shellWord(text: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(text)) return text;
  // Inside ordinary quotes, a control character that is spelt out would be read back as other text.
  if (plain(text) !== text) return `$'${Array.from(text, escaped).join('')}'`;
  return text.includes("'") && !/["$`\\!]/.test(text) ? `"${text}"` : shellQuote(text);
}

/** A command that a shell reads back as these arguments. It holds no control character. */
export function commandLine(argv: readonly string[]): string {
  // A shell takes a first word such as `A=b` for a variable.
  return argv
    .map((word, at) => (at === 0 && /^\w+\+?=/.test(word) && shellWord(word) === word ? `'${word}'` : shellWord(word)))
    .join(' ');
}

/** A phase's command. One that was given as a line for the shell, as `--phase` and `--finally` are, is that line. */
export function phaseLine({ name, argv }: Phase): string {
  const [program, flag, line = ''] = argv;
  const isLine = name !== 'task' && argv.length === 3 && program === '/bin/sh' && flag === '-c';
  return isLine && line.trim() !== '' && plain(line) === line ? line : commandLine(argv);
}

/** What a run is to do, on one line of any length: its command, its phases, or the kind of task that has no command. */
export function jobOf({ request: { phases, session }, inventory }: Plan): string {
  const [first] = phases;
  const hasHost = inventory.some(({ resource }) => resource === 'host');
  if (first === undefined) return hasHost ? (session ? 'a session' : 'a function') : 'held resources';
  if (phases.length === 1 && first.name === 'task') return phaseLine(first);
  return phases.map((phase) => `${phase.name}: ${phaseLine(phase)}`).join(' → ');
}
