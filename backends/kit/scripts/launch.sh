#!/bin/sh
# Runs the program $1 with the root $2, for the call $3. Status 6 means that the program is not there yet.
# In a shared /tmp, someone else may have put a program there first.
# shellcheck disable=SC3067 # Every shell that the kit runs under has -O.
[ -O "$2" ] && [ ! -L "$2" ] && [ -f "$1" ] && exec sh "$@"
printf '\n@closeout %s 6 0\n\n%s\n' "$3" "$3"
