/** Why a path or glob may not name something in a workspace, or undefined if it may. */
export function pathProblem(path: string): string | undefined {
  if (path === '') return 'is empty';
  if (path.includes('\0')) return 'contains a NUL byte';
  if (path.startsWith('/')) return 'is absolute; give it relative to the workspace';
  if (path.split('/').includes('..')) return 'contains ".."; it must stay inside the workspace';
  return undefined;
}

/** The one spelling of a relative path: `./out//a/` becomes `out/a`, and the workspace itself is `.`. */
export function tidyPath(path: string): string {
  const parts = path.split('/').filter((part) => part !== '' && part !== '.');
  return parts.join('/') || '.';
}

/**
 * Whether a symlink at this tidy path stays inside the tree, whatever other such links the tree holds. That needs every
 * `..` at the start of its target, since one that follows a link climbs from wherever that link leads.
 */
export function isLinkInside(path: string, target: string): boolean {
  const parts = tidyPath(target).split('/');
  const ups = parts.lastIndexOf('..') + 1;
  const isRelative = target !== '' && !target.startsWith('/') && !target.includes('\0');
  return isRelative && ups < path.split('/').length && parts.slice(0, ups).every((part) => part === '..');
}
