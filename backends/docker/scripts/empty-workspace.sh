#!/bin/sh
# Replaces the workspace with an empty folder, even if it holds read-only folders.
PATH=$PATH:$1 root=$2 workspace=$3
# A link in the image can lead a mount's target into the workspace, and its source must not be emptied.
while read -r _ _ _ _ point _; do
  case $point/ in "$workspace"/*) echo "$point is a mount. Choose a target outside the workspace." && exit 1 ;; esac
done </proc/self/mountinfo
cd "$root" && chmod -R u+rwX "$workspace" && rm -rf "$workspace" && mkdir "$workspace"
