// The part of the build that tsc cannot do. It runs after tsc.
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));

// Each shell and Perl file goes beside the compiled module that reads it.
for (const path of readdirSync(join(root, 'backends'), { recursive: true })) {
  if (/\.(sh|pl)$/.test(path)) cpSync(join(root, 'backends', path), join(root, 'dist/backends', path));
}
