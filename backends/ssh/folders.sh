#!/bin/sh
# A run's folder on the machine. It holds the file `labels`, which a delete first renames to `deleting`, and the kit's
# root, `box`. This follows the kit's calls.sh and processes.sh. Status 3 is a refusal, and 4 means "try later".
# shellcheck disable=SC2154,SC3067 # Every shell that the kit runs under has -O.

co_fail() {
  echo "$2" >&2
  exit "$1"
}

# Cloned machines can share any one of these. The login counts too, since it sees only its own folders.
co_machine() {
  { id -u && uname -n && cat /etc/machine-id /etc/ssh/ssh_host_ed25519_key.pub; } 2>/dev/null | sha256sum | head -c 8
}

co_instance() { echo "$(id -un)@$(uname -n) $(co_machine)"; }

# Sets co_moment to the boot and the milliseconds since then, which no change of the clock moves.
co_read_moment() { co_now && read -r co_boot </proc/sys/kernel/random/boot_id && co_moment="$co_boot $co_ms"; }

# In a shared temporary folder, anyone can make a folder of any name.
co_is_mine() { [ -d "$1" ] && [ -O "$1" ] && [ ! -L "$1" ]; }

# A path that cannot be looked at is not thereby absent.
co_is_absent() { LC_ALL=C stat "$1" 2>&1 >/dev/null | grep -q 'No such file or directory$'; }

# Makes the root $1, and prints what co_create needs.
co_prepare() {
  { umask 022 && mkdir -p "$1" && [ -w "$1" ]; } || co_fail 3 "Cannot write in $1. Give another root."
  [ -z "$(find "$1/." -prune \( ! -user 0 ! -user "$(id -u)" -o -perm -002 ! -perm -1000 \) -print)" ] ||
    co_fail 3 "Another user could replace a folder in $1. Give a root that only the login can write in."
  co_read_moment || co_fail 3 'The machine must run Linux.'
  echo "$(co_machine) $co_moment"
}

# Makes the folder $1 with the labels $2 in one step, unless it is no longer the boot $3 or is past the time $4.
co_create() {
  co_draft=$(mktemp -d "${1%/*}/.closeout.XXXXXX") || exit 3
  trap 'rm -rf "$co_draft"' EXIT
  co_new=$co_draft/${1##*/}
  { umask 077 && mkdir -m 711 "$co_new" && printf %s "$2" >"$co_new/labels" && co_read_moment; } || exit 3
  { [ "$co_boot" = "$3" ] && [ "$co_ms" -lt "$4" ]; } || co_fail 4 'The create reached the machine too late.'
  mv "$co_new" "${1%/*}/"
}

co_show() {
  co_is_mine "$1" && co_labels=$(head -c 1000 "$1/labels" 2>/dev/null || head -c 1000 "$1/deleting") || return
  if co_is_held "$1/box/control/claim"; then co_state=running; else co_state=idle; fi
  echo "${1##*/} $co_state $(printf %s "$co_labels" | base64 | tr -d '\n')"
}

# Only the machine that a folder's name ends with can say that it has gone, whichever connection the call took.
co_has_gone() {
  co_is_absent "$1" || return
  case ${1##*.} in "$(co_machine)"*) ;; *) co_fail 1 "$1 was made on another machine, or by another login." ;; esac
}

co_inspect() { co_show "$1" || co_has_gone "$1" || co_fail 1 "$1 is there, but not with this login's labels."; }

co_list() {
  co_is_absent "$1" && return
  { cd "$1" && [ -r . ]; } || co_fail 1 "Cannot read $1."
  for co_folder in ./*.????????????????; do co_show "$co_folder" 2>/dev/null || :; done
}

# Begins each call of the kit's in the folder $1. The mark $2 comes before the look at the labels, so either this sees
# that a delete has begun, or the delete sees and ends this. No late call can then bring the folder back.
co_enter() {
  co_mark "$2"
  { co_is_mine "$1" && cd "$1" && [ -f labels ]; } || co_fail 1 "$1 has been removed."
}

co_kill() { co_end_tree "$1" 0 || co_fail 1 "These processes cannot be ended: $co_tree"; }

# Ends the kit's processes, which have the mark $2, and the task's. The labels go last, with the name of the folder $1.
co_delete() {
  co_has_gone "$1" && echo not-found && return
  { co_is_mine "$1" && { mv "$1/labels" "$1/deleting" || [ -f "$1/deleting" ]; }; } || co_fail 1 "Cannot remove $1."
  co_kill "$2"
  co_task_mark=$(sed -n '1s/.* co_task_mark=\([0-9]\{9\}\) .*/\1/p' "$1/box/control/task/task.sh" 2>/dev/null)
  [ -z "$co_task_mark" ] || co_kill "$co_task_mark"
  rm -rf "$1/box" 2>/dev/null || { chmod -R u+rwx "$1/box"; rm -rf "$1/box"; } || return
  mv "$1" "$1.removed" && rm -rf "$1.removed"
}
