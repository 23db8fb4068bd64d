#!/bin/sh
# Copies an uploaded file into the workspace, which is the current folder. The arguments after the named ones are the
# steps of the path, none of which may be a symlink. It runs as the task's user, so a symlink that appears after the
# check gains the task nothing.
PATH=$PATH:$1 symlink_status=$2 unwritable_status=$3 from=$4 to=$5 folder=$6
shift 6
exec 2>/dev/null

for step; do [ -L "./$step" ] && exit "$symlink_status"; done
[ -f "./$to" ] || [ ! -e "./$to" ] || exit "$unwritable_status"
{ mkdir -p "./$folder" && true >"./$to"; } || exit "$unwritable_status"
cat "$from" >"./$to"
