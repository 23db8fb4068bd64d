#!/bin/sh
# Prints the version of the tool that $2 names.
PATH=$PATH:$1
exec "$2" --version
