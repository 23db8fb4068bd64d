#!/bin/sh
# Runs the calls that come on standard input.
PATH=$PATH:$1
exec /bin/sh -s
