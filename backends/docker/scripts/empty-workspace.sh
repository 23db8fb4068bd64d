#!/bin/sh
# Replaces the workspace with an empty folder, even if it holds read-only folders.
PATH=$PATH:$1 root=$2 workspace=$3
cd "$root" && chmod -R u+rwX "$workspace" && rm -rf "$workspace" && mkdir "$workspace"
