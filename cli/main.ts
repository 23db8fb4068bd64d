#!/usr/bin/env sh
// 2>/dev/null; case "$*" in *--env-file*) for closeout_word do shift
// 2>/dev/null;   case $closeout_word in --env-file*) closeout_word=closeout-word:$closeout_word; esac
// 2>/dev/null;   set -- "$@" "$closeout_word"; done; esac
// 2>/dev/null; exec node "$0" "$@"

// The lines above are a shell script, which starts Node on this file. Node takes `--env-file` for its own anywhere on
// its command line, and 20.12 does so even after `--`. So the script prefixes such a word, and start.ts undoes that.

import { createRequire } from 'node:module';
import * as errors from '../events/errors.js';

// The rest is start.ts, as scripts/bundle.js packs it. Compiling it would take a third of a short run, so each command
// leaves V8's compiled code beside the bundle, where only someone who could change the bundle can change that.
const require = createRequire(import.meta.url);
const fs: typeof import('node:fs') = require('node:fs');
const { Script }: typeof import('node:vm') = require('node:vm');

const filename = require.resolve('#cli');
const source = fs.readFileSync(filename, 'utf8');
const command = process.argv.slice(2).find((word) => /^[a-z][a-z-]{0,30}$/.test(word));
// V8 tells two sources apart only by their length, so the name has the hash with which the bundle ends.
const compiled = `${filename}.${source.slice(-16)}.${process.version}-${process.arch}.${command}.cache`;

function readCompiled(): Buffer | undefined {
  try {
    return fs.readFileSync(compiled);
  } catch {
    return undefined;
  }
}

const script = new Script(source, { filename, cachedData: readCompiled() });

/** V8 does not check what it is given, so the file appears whole or not at all. */
function keepCompiled(succeeded: string): void {
  if (succeeded !== command || script.cachedDataRejected === false) return;
  const draft = `${compiled}.${crypto.randomUUID()}.cache`;
  try {
    const file = fs.openSync(draft, 'wx', 0o644);
    try {
      fs.writeFileSync(file, script.createCachedData(), { flush: true });
      fs.renameSync(draft, compiled);
    } finally {
      fs.closeSync(file);
      fs.rmSync(draft, { force: true });
    }
  } catch {
    // The package is read-only, or its disk is full.
  }
}

// A script that comes from compiled code cannot use `import()` itself.
const outside = { url: import.meta.url, errors, import: (specifier: string): Promise<unknown> => import(specifier) };
const { start }: typeof import('./start.js') = script.runInThisContext()(require, outside);
await start(keepCompiled);
