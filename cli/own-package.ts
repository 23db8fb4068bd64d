import { readFileSync } from 'node:fs';
import nodeModule, { createRequire, type ResolveHook } from 'node:module';
import { pathToFileURL } from 'node:url';

const ownName = /^closeout(\/|$)/;
let isOffered = false;

function findsCloseout(file: string): boolean {
  try {
    return Boolean(createRequire(file).resolve('closeout/package.json'));
  } catch {
    return false;
  }
}

/** Lets a config import this closeout where it has none of its own, as with a global install or `npx`. */
export function offerOwnPackage(file: string): void {
  // A hook slows every later import, so a config that imports neither closeout nor a module of its own gets none.
  if (isOffered || findsCloseout(file) || !/["'`](closeout|\.\.?\/|#)/.test(readFileSync(file, 'utf8'))) return;
  isOffered = true;
  // A module inside a package can import that package by its name.
  const parentURL = pathToFileURL(createRequire(import.meta.url).resolve('#package')).href;
  const resolve: ResolveHook = (name, context, next) =>
    next(name, ownName.test(name) ? { ...context, parentURL } : context);
  // Node 22.15 has this. An older one runs its hooks in another thread, so it takes them as text.
  const { registerHooks } = nodeModule as { registerHooks?: (hooks: { resolve: ResolveHook }) => void };
  if (registerHooks) registerHooks({ resolve });
  else {
    const source = `export const resolve = (name, context, next) =>
      next(name, ${ownName}.test(name) ? { ...context, parentURL: ${JSON.stringify(parentURL)} } : context);`;
    nodeModule.register(`data:text/javascript,${encodeURIComponent(source)}`);
  }
}
