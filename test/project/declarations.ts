// Opens packages' declarations in the compiler, so that a test can ask about their types.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { API, ModuleKind, SymbolFlags } from 'typescript/sync';
import { root } from './sources.js';

/** The declaration file of each entry point of the package in this folder. */
function entryFilesOf(folder) {
  const { exports } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  return Object.entries(exports)
    .filter(([, target]) => target.endsWith('.js'))
    .map(([subpath, target]) => [join('closeout', subpath), join(folder, target.replace(/\.js$/, '.d.ts'))]);
}

/** Calls `use` with a type checker and, for the package in each folder, its symbols by names like `closeout/core step`. */
export function withDeclarations(folders, use) {
  const api = new API({ cwd: root });
  try {
    const packages = folders.map(entryFilesOf);
    const files = packages.flat().map(([, file]) => file);
    const options = { strict: true, module: ModuleKind.NodeNext, types: ['node'] };
    const { checker } = api.createProgram(files, options).getProject();
    const exportsOf = ([entry, file]) =>
      checker
        .getExportsOfModule(checker.getSymbolOfSourceFile(file))
        .map((symbol) => [`${entry} ${symbol.name}`, unaliased(checker, symbol)]);
    return use(checker, ...packages.map((entries) => new Map(entries.flatMap(exportsOf))));
  } finally {
    api.close();
  }
}

export const unaliased = (checker, symbol) =>
  symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;

/** Whether closeout declares this symbol, and not a dependency or the language. */
export const isOwn = (symbol) => symbol?.declarations.some(({ path }) => !path.includes('/node_modules/')) ?? false;
