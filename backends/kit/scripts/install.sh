#!/bin/sh
# Makes the root $1, for the call $2. With more arguments, it then checks the uploaded program $3 against the hash $4,
# has it set the sandbox up for the user $5, and gives it the name $6.
# shellcheck disable=SC3067 # Every shell that the kit runs under has -O.
if [ $# = 2 ]; then
  mkdir -p "${1%/*}/" && umask 077 && mkdir -p "$1" || exit
  # In a shared /tmp, someone else may have made the folder first.
  { [ -O "$1" ] && [ ! -L "$1" ]; } || { echo "$1 is a symlink, or belongs to another user." >&2; exit 1; }
  mkdir -p "$1/control/inbox" || exit
else
  if [ -f "$1/$6" ]; then
    rm -f "$3"
  else
    sum=$(sha256sum <"$3") || exit
    [ "${sum%% *}" = "$4" ] || { echo 'The upload did not arrive whole.' >&2; exit 1; }
    answer=$(sh "$3" "$1" "$2" setup "$5")
    case $answer in *"@closeout $2 0 "*) ;; *) echo "$answer"; exit ;; esac
    chmod 644 "$3" && mv "$3" "$1/$6" || exit
  fi
fi
printf '\n@closeout %s 0 0\n\n%s\n' "$2" "$2"
