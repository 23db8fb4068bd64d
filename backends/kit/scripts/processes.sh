#!/bin/sh
# Claims, and finding and ending a task's processes.
# shellcheck disable=SC2154,SC2034

# Sets co_identity to what tells process $1 from any that has its id later, or after a reboot. False if it has ended.
co_identify() {
  { read -r co_stat <"/proc/$1/stat"; } 2>/dev/null || return 1
  { read -r co_boot </proc/sys/kernel/random/boot_id; } 2>/dev/null || co_boot=
  # shellcheck disable=SC2086
  set -- "$1" ${co_stat##*) }
  co_identity=$1:$co_boot/${21}
  [ "$2" != Z ]
}

# Takes a claim for this process. A symlink is made in one step with its text, and only once.
co_claim() { co_identify $$ && ln -s "$co_identity" "$1" 2>/dev/null; }

# Whether the process that holds a claim still runs. It sets co_holder to that process's id.
co_is_held() {
  co_claimed=$(readlink "$1") && co_holder=${co_claimed%%:*} && co_identify "$co_holder" && [ "$co_identity" = "$co_claimed" ]
}

# Marks this process, and all that it starts, with the number $1. The kernel no longer uses the limit on file locks, and
# a child keeps it through setsid, a double fork and an empty environment. The variable is for kernels that do not show it.
co_mark() {
  # shellcheck disable=SC3045 # Each shell has one of the two.
  ulimit -S -x "$1" 2>/dev/null || ulimit -S -w "$1" 2>/dev/null
  export CLOSEOUT_MARK="$1"
}

co_shows_marks() (
  co_mark 1
  grep -qs '^Max file locks  *1 ' /proc/self/limits
)

# Prints PID:START for each process whose mark starts with $1, each that is in the list $2, and all their descendants.
# A process chooses its own name, so its id is taken from the path, and the other fields from after the name's end.
co_scan() {
  {
    if co_shows_marks; then
      grep -ls "^Max file locks  *$1" /proc/[0-9]*/limits
    else
      grep -ls "CLOSEOUT_MARK=$1" /proc/[0-9]*/environ
    fi
    grep -as ') ' /proc/[0-9]*/stat /dev/null
  } | LC_ALL=C awk -F/ -v known=" $2 " '
    $4 !~ /^stat:/ { ours[$3] = 1; next }
    {
      pid = $3; sub(/.*\) /, "")
      if (split($0, field, " ") < 20 || (field[1] == "Z" && field[18] < 2)) next
      parent[pid] = field[2]; start[pid] = field[20]
      if (index(known, " " pid ":" field[20] " ")) ours[pid] = 1
    }
    END {
      do {
        grew = 0
        for (pid in parent) if (!(pid in ours) && (parent[pid] in ours)) grew = ours[pid] = 1
      } while (grew)
      for (pid in ours) if (pid in start) printf "%s:%s ", pid, start[pid]
    }'
}

co_signal_tree() { for co_one in $co_tree; do kill "-$1" "${co_one%:*}" 2>/dev/null; done; }

co_tree_is_gone() {
  co_tree=$(co_scan "$co_tree_mark" "$co_tree")
  [ -z "$co_tree" ]
}

co_tree_is_killed() {
  co_signal_tree KILL
  co_tree_is_gone
}

co_need_scan() {
  command -v awk >/dev/null && command -v grep >/dev/null && return
  co_refuse 'The sandbox needs awk and grep to kill a command, or to give one a timeout.'
}

# Ends the processes with the mark $1, after a grace of $2 ms. They are paused until a scan finds no new one, so that none
# forks its way out. It leaves the survivors in co_tree, and the last signal's number in co_last_signal.
co_end_tree() {
  co_tree_mark=${1:?} co_tree='' co_last_signal=15
  for _ in 1 2 3 4 5 6 7 8; do
    co_before=${#co_tree}
    co_tree_is_gone && return
    co_signal_tree STOP
    [ ${#co_tree} = "$co_before" ] && break
  done
  co_signal_tree TERM
  co_signal_tree CONT
  co_within "$2" co_tree_is_gone && return
  co_last_signal=9
  co_within 5000 co_tree_is_killed
}
