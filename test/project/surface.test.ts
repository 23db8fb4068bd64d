import { execFileSync } from 'node:child_process';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { buildProgram } from '../../cli/program.js';
import { eventTypes } from '../../events/event.js';
import { sweepEventTypes } from '../../events/sweep-event.js';
import { read, root } from './sources.js';

const declaration = /^export (?:declare )?(?:async )?(function|class|const|interface|type) (\w+)/gm;

const namesIn = (list) => list.match(/\w+(?=\s*(,|$))/g) ?? [];

/** What a built declaration file exports, each with whether its declaration has a doc comment. */
function exportsOf(path) {
  const text = read(path);
  const own = [...text.matchAll(declaration)].map(({ 1: kind, 2: name, index }) => ({
    name,
    kind: kind === 'interface' ? 'type' : kind,
    documented: text.slice(0, index).endsWith('*/\n'),
  }));
  const passedOn = [...text.matchAll(/^export (?:type )?\{([^}]*)\} from '([^']+)\.js'/gm)].flatMap(
    ([, names, target]) => {
      const there = exportsOf(join(dirname(path), `${target}.d.ts`));
      return namesIn(names).map((name) => there.find((one) => one.name === name) ?? { name });
    },
  );
  const importedFirst = [...text.matchAll(/^export (?:type )?\{([^}]*)\};/gm)].flatMap(([, names]) =>
    namesIn(names).map((name) => {
      const [, target] = text.match(new RegExp(`^import .*\\b${name}\\b.* from '([^']+)\\.js'`, 'm'));
      return exportsOf(join(dirname(path), `${target}.d.ts`)).find((one) => one.name === name);
    }),
  );
  expect(text, `${path} must name each export`).not.toMatch(/^export \*/m);
  return [...own, ...passedOn, ...importedFirst];
}

const entries = Object.entries(JSON.parse(read('package.json')).exports)
  .filter(([, target]) => target.endsWith('.js'))
  .map(([subpath, target]) => ({
    entry: join('closeout', subpath),
    exported: exportsOf(target.replace(/\.js$/, '.d.ts')),
  }));

const flagsOf = (command, name) => [
  name,
  ...command.options.flatMap(({ flags }) => flags.split(', ').map((one) => `${name} ${one}`)),
];

test('the exports, flags and event types are the ones in surface.txt', async () => {
  const program = buildProgram();
  const lines = [
    ...entries.flatMap(({ entry, exported }) => exported.map(({ kind, name }) => `export ${entry} ${name} (${kind})`)),
    ...[program, ...program.commands].flatMap((command) => flagsOf(command, `command ${command.name()}`)),
    ...Object.keys({ ...eventTypes, ...sweepEventTypes }).map((type) => `event ${type}`),
  ];
  // A line may be added, with `npx vitest run surface -u`. Removing or changing one breaks users' programs.
  await expect(`${lines.sort().join('\n')}\n`).toMatchFileSnapshot('../../surface.txt');
});

test.for(entries)('the list has every value that $entry really exports', ({ entry, exported }) => {
  const script = `console.log(JSON.stringify(Object.keys(await import('${entry}'))))`;
  const real = JSON.parse(
    execFileSync(process.execPath, ['--input-type=module', '-e', script], { cwd: root, encoding: 'utf8' }),
  );
  expect(
    exported
      .filter(({ kind }) => kind !== 'type')
      .map(({ name }) => name)
      .sort(),
  ).toEqual(real.sort());
});

test('every export has a doc comment', () => {
  expect(
    entries.flatMap(({ entry, exported }) =>
      exported.filter(({ documented }) => !documented).map(({ name }) => `${entry} ${name}`),
    ),
  ).toEqual([]);
});
