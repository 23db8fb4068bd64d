#!/bin/sh
# Prints the version of the tool that $2 names. The tool may write in the workspace, so the mark $3 goes.
PATH=$PATH:$1
rm -f "$3" || exit
exec "$2" --version
