#!/bin/sh
# Copies an uploaded file into the workspace, which is the current folder. The arguments after the named ones are the
# steps of the path, none of which may be a symlink. It runs as the task's user, so a symlink that appears after the
# check gains the task nothing.
PATH=$PATH:$1 symlink_status=$2 from=$3 to=$4 folder=$5
shift 5
exec 2>/dev/null

for step; do [ -L "./$step" ] && exit "$symlink_status"; done
[ -f "./$to" ] || [ ! -e "./$to" ] && mkdir -p "./$folder" && cat "$from" >"./$to"
