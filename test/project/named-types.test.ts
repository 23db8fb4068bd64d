import { SymbolFlags } from 'typescript/sync';
import { expect, test } from 'vitest';
import { isOwn, unaliased, withDeclarations } from './declarations.js';
import { root } from './sources.js';

/** Public declarations use these, but a program has no need to name them. What is exported must be kept for good. */
const unexported = [
  // Parts and bases of exported types.
  ...['ArtifactsEvent', 'ResourceEvent', 'TaskEvent', 'UsageEvent', 'HostCall', 'ResourceCall'],
  ...['CommonOptions', 'Fault', 'RunCallbacks', 'CallReply', 'FileReply', 'WantedFile', 'WithAnyBackends'],
  // Helpers that compute a type.
  ...['ByResource', 'EventsOf', 'Value'],
  // The inner parts of the chart, the fake world and the proof.
  ...['Guard', 'Position', 'ResourceGuard', 'RunGuard', 'Tag', 'Process', 'WorldCall', 'Rates', 'Step'],
  // Parts of an adapter's options.
  ...['ContainerSettings', 'GithubOptions', 'HostedBackendOptions', 'Manifest', 'RegistryAuth', 'Token'],
];

/** The names by which a declaration refers to types: `T`, `import('…').T` and `extends T`. */
function typeNamesIn(node) {
  const names = [node.typeName ?? node.qualifier ?? node.expression].filter(Boolean);
  node.forEachChild((child) => void names.push(...typeNamesIn(child)));
  return names;
}

test('each type that a public declaration leads to is exported, unless it is listed as needing no name', () => {
  const found = withDeclarations([root], (checker, exports) => {
    const exported = new Set(exports.values());
    const reached = new Set(exported);
    for (const { declarations } of reached) {
      const names = declarations.flatMap((declaration) => typeNamesIn(declaration.resolve()));
      for (const named of checker.getSymbolAtLocation(names).filter(Boolean)) {
        const symbol = unaliased(checker, named);
        if (isOwn(symbol) && !(symbol.flags & SymbolFlags.TypeParameter)) reached.add(symbol);
      }
    }
    return [...reached].filter((symbol) => !exported.has(symbol)).map(({ name }) => name);
  });
  expect(found.sort()).toEqual(unexported.toSorted());
});
