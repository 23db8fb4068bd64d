import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shellQuote } from '../../util/shell-quote.js';
import { bin, user } from '../cli/home.js';
import { read, root } from './sources.js';

/** Blanks what differs from run to run: times of day, durations, the volume's id, and the padding around them. */
const steady = (text: string) =>
  text
    .replace(/(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d|\d{4}-\d\d-\d\d/g, 'TIME')
    .replace(/(?<=exit 0 in |success +|^ +)[\d.]+ m?s\b/gm, 'DURATION')
    .replace(/vol-[0-9a-f]{8}/g, 'VOLUME')
    .replace(/ +/g, ' ');

test("the tutorial's commands print what the tutorial shows", async (context) => {
  const { dir, launch } = user(context);
  const cwd = join(dir, 'try');
  // This stands for the tutorial's `npm install`, which needs the registry.
  mkdirSync(join(cwd, 'node_modules/.bin'), { recursive: true });
  symlinkSync(root, join(cwd, 'node_modules/closeout'));
  const program = `#!/bin/sh\nexec ${shellQuote(process.execPath)} ${shellQuote(bin)} "$@"\n`;
  writeFileSync(join(cwd, 'node_modules/.bin/closeout'), program, { mode: 0o755 });

  const shown = [...read('docs/tutorial.md').matchAll(/^```console\n([\s\S]*?)^```/gm)]
    .map(([, block]) => block)
    .join('');
  const lines = shown.match(/^\$ .*/gm) ?? [];
  // Each command is printed as the page has it, and then run with the exit code of the one before still in $?.
  const script = lines.map((line) => `code=$?; printf '%s\\n' ${shellQuote(line)}; (exit $code); ${line.slice(2)}`);
  const { stdout } = await launch('sh', ['-c', ['exec 2>&1', ...script].join('\n')], { cwd }).done;

  expect(shown).toContain('needs reconciliation');
  expect(steady(stdout.replaceAll(dir, '/home/you'))).toBe(steady(shown));
});
