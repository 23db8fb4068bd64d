#!/bin/sh
# Becomes the supervisor. Arguments: the text of supervisor.sh, and then that script's own arguments.
co_script=$1 co_system_path=$2 co_root=$3
shift

# The kernel closes /proc/1/mem, /proc/1/fd and ptrace to a process whose user cannot read its program. So the
# supervisor runs in a copy of the shell that can only be executed. That is no use against root, who can read any file.
# shellcheck disable=SC2030,SC2031 # The longer PATH is meant to end with each subshell.
if [ "$(PATH=$PATH:$co_system_path; id -u)" != 0 ]; then
  (PATH=$PATH:$co_system_path; cp /bin/sh "$co_root/sh" && chmod 100 "$co_root/sh") || exit 125
  exec "$co_root/sh" -c "$co_script" closeout "$@"
fi
exec /bin/sh -c "$co_script" closeout "$@"
