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
