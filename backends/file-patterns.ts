import type { FileEntry } from '../events/report.js';
import { tidyPath } from '../util/paths.js';
import { globMatcher, globProblem, hasGlobSyntax } from './globs.js';

/** A file, folder or glob below some root. All paths are tidy and relative to that root, which is `.`. */
export interface FilePattern {
  /** The fixed start of the pattern, which may be a file. Every match is this path or lies below it. */
  readonly base: string;
  /** Whether the path, or a folder above it, is named by the pattern. */
  matches(path: string): boolean;
  /** Whether a walk needs to enter this folder. */
  reaches(folder: string): boolean;
  /** What to list when `link`, which is `base` or a folder above it, is a symlink. */
  behindLink(link: string): FileEntry;
  /** If the pattern is also the exact name of something found, as `app/[id].js` is, keeps only that. */
  preferLiteral<Entry extends { readonly path: string }>(found: readonly Entry[]): readonly Entry[];
}

export function filePattern(pattern: string): FilePattern {
  const literal = tidyPath(pattern);
  const parts = literal.split('/');
  const firstGlob = parts.findIndex(hasGlobSyntax);
  const isGlob = firstGlob !== -1;
  const base = isGlob ? tidyPath(parts.slice(0, firstGlob).join('/')) : literal;
  const maxDepth = literal.includes('**') ? Number.POSITIVE_INFINITY : parts.length;
  const glob = isGlob ? globMatcher(literal) : undefined;

  const matches = (path: string): boolean => isWithin(path, literal) || glob?.(path) === true;

  return {
    base,
    matches,
    reaches: (folder) =>
      isWithin(base, folder) || (isWithin(folder, base) && (folder.split('/').length < maxDepth || matches(folder))),
    behindLink: (link) => ({ path: isGlob ? link : literal, plain: false, bytes: 0 }),
    preferLiteral(found) {
      const exact = found.filter(({ path }) => isWithin(path, literal));
      return exact.length > 0 ? exact : found;
    },
  };
}

/** Why a pattern is refused, as words that follow it in a sentence. */
export function patternProblem(text: string): string | undefined {
  const literal = tidyPath(text);
  return hasGlobSyntax(literal) ? globProblem(literal) : undefined;
}

/** The steps from the root down to a path: `a/b/c` gives `a`, `a/b` and `a/b/c`, and `.` gives none. */
export function pathPrefixes(path: string): string[] {
  if (path === '.') return [];
  const parts = path.split('/');
  return parts.map((_, index) => parts.slice(0, index + 1).join('/'));
}

/** Whether a path is the folder or lies below it. */
export function isWithin(path: string, folder: string): boolean {
  return folder === '.' || path === folder || path.startsWith(`${folder}/`);
}
