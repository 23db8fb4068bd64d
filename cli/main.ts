#!/usr/bin/env sh
// 2>/dev/null; case "$*" in *--env-file*) for closeout_word do shift
// 2>/dev/null;   case $closeout_word in --env-file*) closeout_word=closeout-word:$closeout_word; esac
// 2>/dev/null;   set -- "$@" "$closeout_word"; done; esac
// 2>/dev/null; exec node "$0" "$@"

// The lines above are a shell script, which starts Node on this file. Node takes `--env-file` for its own anywhere on
// its command line, and 20.12 does so even after `--`. So the script prefixes such a word, and start.ts undoes that.

// This is start.ts, as scripts/bundle.js packs it.
import '#cli';
