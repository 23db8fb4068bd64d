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
const { createHash }: typeof import('node:crypto') = require('node:crypto');
const fs: typeof import('node:fs') = require('node:fs');
const { Script }: typeof import('node:vm') = require('node:vm');

const filename = require.resolve('#cli');
const source = fs.readFileSync(filename, 'utf8');
const command = process.argv.slice(2).find((word) => /^[a-z][a-z-]{0,30}$/.test(word));
const compiled = `${filename}.${process.version}-${process.arch}.${command}.cache`;
const SEAL_BYTES = 20;

/** V8 crashes on damaged code, and tells two sources apart only by their length. The bundle ends with its own hash. */
const sealOf = (code: Buffer): Buffer => createHash('sha1').update(source.slice(-16)).update(code).digest();

function readCompiled(): Buffer | undefined {
  try {
    const file = fs.readFileSync(compiled);
    const code = file.subarray(0, -SEAL_BYTES);
    return sealOf(code).equals(file.subarray(-SEAL_BYTES)) ? code : undefined;
  } catch {
    return undefined;
  }
}

const script = new Script(source, { filename, cachedData: readCompiled() });

function keepCompiled(succeeded: string): void {
  if (succeeded !== command || script.cachedDataRejected === false) return;
  try {
    fs.accessSync(new URL('../bundle', import.meta.url), fs.constants.W_OK);
    const code = script.createCachedData();
    fs.writeFileSync(compiled, Buffer.concat([code, sealOf(code)]));
    fs.chmodSync(compiled, 0o644);
  } catch {
    // The package is read-only, or its disk is full.
  }
}

// A script that comes from compiled code cannot use `import()` itself.
const outside = { url: import.meta.url, errors, import: (specifier: string): Promise<unknown> => import(specifier) };
const { start }: typeof import('./start.js') = script.runInThisContext()(require, outside);
await start(keepCompiled);
