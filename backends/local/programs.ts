import { accessSync, constants, statSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { ProviderError } from '../../events/errors.js';

const STANDARD_PATH = '/usr/local/bin:/usr/bin:/bin';

/** Where closeout looks for basic tools such as `rm`, so that teardown does not depend on the caller's PATH. */
export const SYSTEM_PATH = `${STANDARD_PATH}:${process.env.PATH ?? ''}`;

/** What a process needs of the caller's environment. */
export function inheritedEnv(): Record<string, string> {
  const needed = Object.entries(process.env).filter(([name]) => /^(PATH|LANG|LANGUAGE|LC_[A-Z]+|TZ)$/.test(name));
  return { PATH: STANDARD_PATH, ...Object.fromEntries(needed) };
}

export function pathFolders(path = process.env.PATH ?? STANDARD_PATH): string[] {
  return [...new Set(path.split(':').filter(isAbsolute))];
}

export function findProgram(name: string, path?: string): string | undefined {
  return pathFolders(path)
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

export function requirePerl(): string {
  const perl = findProgram('perl', SYSTEM_PATH);
  if (perl) return perl;
  throw new ProviderError('refused', 'The local backend needs perl. Install it, or use the docker backend.');
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
