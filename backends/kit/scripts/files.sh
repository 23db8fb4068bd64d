#!/bin/sh
# Moves files in and out. Whatever reads or writes in the workspace runs as the task's user, so a task that swaps a folder
# for a symlink meanwhile gains nothing. Every path comes with ./ in front, so none is taken for an option.
# shellcheck disable=SC2154,SC2016

# No path has two slashes in a row, so this cannot be confused with a name that holds a line break.
co_stat_format='//%f %s %n'

co_remove_tree() { rm -rf "$1" 2>/dev/null || { chmod -R u+rwX "$1" && rm -rf "$1"; }; }

co_refuse_if_started() {
  case $(readlink "$co_control/claim") in '' | stop) ;; *) co_refuse 'The task has already started.' ;; esac
}

# Makes the workspace the tar archive $1. The script $2 then closes the folders that tar could not have filled if closed.
co_verb_unpack() {
  co_refuse_if_started
  co_new=$co_control/unpacked-$co_call
  mkdir -m 700 "$co_new" && cd "$co_new" || return
  # BusyBox's tar applies the umask whatever it is told.
  umask 0
  [ "$1" = inline: ] || { co_received "$1" | tar -xpf - && co_received "$2" | sh -e; } || return
  [ -z "$co_owner" ] || chown -Rh "$co_owner" . || return
  cd "$co_root" || return
  co_refuse_if_started
  co_remove_tree workspace && [ ! -e workspace ] && mv "$co_new" workspace
}

# Runs one of the functions below in the workspace, as the task's user. The program is named from there, since that user
# may be unable to enter a folder above the root.
co_in_workspace() (
  cd "$co_workspace" && co_as_user sh "../${co_program##*/}" .. "$co_call" as_task "$@"
)
co_as_task() {
  export LC_ALL=C
  co_verb=$1
  shift
  "co_task_$co_verb" "$@"
}

# Ends a verb with one word, if the task has replaced or removed its workspace.
co_need_workspace() {
  [ ! -L "$co_workspace" ] || { echo linked; exit 0; }
  [ -d "$co_workspace" ] || { echo missing; exit 0; }
}

# Answers with the output of one of the functions below, whose input was sent as $1.
co_verb_read() {
  co_need_workspace
  co_outfile read
  co_input=$1
  shift
  co_received "$co_input" | co_in_workspace "$@" >"$co_out" && co_blob "$co_out"
}

# Describes each path on standard input that exists.
co_task_stat() { xargs -0 stat -c "$co_stat_format" ./ 2>/dev/null || [ $? = 123 ]; }

# Describes the folder $1 to the depth $2. After a NUL come each link with its target, and each folder that is closed.
co_task_list() {
  { co_said=$(find "$1" -maxdepth "$2" -exec stat -c "$co_stat_format" {} + 2>&1 >&3); } 3>&1
  co_found=$?
  # What a running task has removed meanwhile is not missing from the list.
  [ -z "$co_said" ] || printf '%s\n' "$co_said" | grep -qv 'No such file or directory$' || co_found=0
  printf '\0'
  find "$1" -maxdepth "$2" \( -type l -o -type d \) -exec sh -c 'for path; do
    if [ -L "$path" ]; then printf "%s\0" "$path"; readlink "$path"; printf "\0"
    elif [ ! -r "$path" ] || [ ! -x "$path" ]; then printf "%s\0\0" "$path"; fi
  done' closeout {} + 2>/dev/null
  echo $co_found
}

co_task_hashes() { xargs -0 sha256sum 2>/dev/null || [ $? = 123 ]; }
co_task_bytes() { xargs -0 cat 2>/dev/null || [ $? = 123 ]; }
co_task_hash() { [ -r "$1" ] || exit 8; sha256sum <"$1"; }
co_task_copy() { [ -r "$1" ] || exit 8; head -c "$2" <"$1"; }

# Answers with the hash of the file $1. A task that runs could change it before its download, and then the answer is a
# copy of its first $2 bytes.
co_verb_file() {
  co_need_workspace
  if co_is_over; then co_form='hash'; else co_form=copy; fi
  co_outfile file
  co_in_workspace $co_form "$1" "$2" </dev/null >"$co_out"
  case $? in
    0) echo $co_form && co_blob "$co_out" ;;
    8) if [ -e "$co_workspace/$1" ]; then echo denied; else echo missing; fi ;;
    *) return 1 ;;
  esac
}

# Answers with the hashes of the files that were sent as $1, a NUL, and then their bytes, one file after another.
co_verb_pack() {
  co_outfile pack
  co_received "$1" >"$co_out.list" || return
  { co_in_workspace hashes <"$co_out.list" && printf '\0' && co_in_workspace bytes <"$co_out.list"; } >"$co_out" || return
  rm -f "$co_out.list"
  co_blob "$co_out"
}

# Describes the sockets, which tar passes over, and what is closed to its own user, which is then opened.
co_task_open() {
  find . -type s -exec stat -c "$co_stat_format" {} + -o \( -type d ! -perm -500 -o -type f ! -perm -400 \) \
    -exec stat -c "$co_stat_format" {} \; -exec chmod u+rX {} \;
}
co_task_archive() { tar -cf - . 2>/dev/null; }

# Answers with what co_task_open has ever said, and with the workspace as a tar archive.
co_verb_archive() {
  co_need_workspace
  co_in_workspace open >>"$co_control/opened" || return
  co_outfile opened
  cat "$co_control/opened" >"$co_out" && co_blob "$co_out" || return
  co_outfile archive
  co_in_workspace archive >"$co_out" || { rm -f "$co_out"; echo 'tar failed. The disk may have no room for a copy.'; return 1; }
  co_blob "$co_out"
}

co_verb_write() {
  co_need_running
  [ -L "$co_workspace" ] && co_refuse 'The workspace is a symlink.'
  co_received "$1" | co_in_workspace write "$2"
}
