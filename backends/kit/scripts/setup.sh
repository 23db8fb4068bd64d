#!/bin/sh
# Prepares a sandbox, and says what it has.
# shellcheck disable=SC2154

# Prints the words that make a command run as the user $1, with the ids $2 and $3. BusyBox has only su for that.
co_drop_words() {
  for co_words in "setpriv --reuid $2 --regid $3 --clear-groups" "chroot --skip-chdir --userspec=$2:$3 --groups= /" "co_su $1"; do
    [ "$($co_words id -u 2>/dev/null </dev/null)" = "$2" ] && echo "$co_words" && return
  done
  return 1
}

co_su() {
  co_name=$1
  shift
  # shellcheck disable=SC2016
  exec su -m -s /bin/sh "$co_name" -c 'exec "$@"' -- closeout "$@"
}

# Makes the folders. Where this is root, the task gets the user $1. It can be repeated at any time.
co_verb_setup() {
  for co_tool in awk base64 cat chmod dd find grep head ln mkfifo readlink sha256sum stat tail tar tee tr wc xargs; do
    command -v "$co_tool" >/dev/null || co_refuse "The sandbox lacks $co_tool. It needs the tools that BusyBox has."
  done
  sleep 0.001 || co_refuse "The sandbox's sleep takes no fraction of a second."
  [ -r /proc/uptime ] || co_refuse 'The sandbox has no /proc. It must run Linux.'
  cd "$co_root" && mkdir -p control/outbox control/jobs control/commands workspace home tmp secrets || return
  [ -f control/user ] && return
  co_drop='' co_owner=
  if [ "$(id -u)" = 0 ]; then
    co_uid=$(id -u "$1" 2>/dev/null) || co_refuse "The sandbox has no user called $1. Name another for the task."
    if [ "$co_uid" != 0 ]; then
      co_owner=$co_uid:$(id -g "$1")
      co_drop=$(co_drop_words "$1" "$co_uid" "${co_owner#*:}") || co_refuse "Nothing in the sandbox can switch to the user $1."
      chown "$co_owner" workspace home tmp secrets && chmod 700 workspace home tmp secrets && chmod 711 . || return
    fi
  fi
  echo "co_drop='$co_drop' co_owner=$co_owner" >"control/user.$$" && mv "control/user.$$" control/user
}

# Runs a command as the task's user.
co_as_user() (
  # shellcheck disable=SC2086
  $co_drop "$@"
)

# Prints one line for the machine, one on whether the task's user can reach its folders, and one for each argument:
# what tool:NAME says of its version, or the hash of asset:PATH.
co_verb_handshake() {
  uname -m
  if co_as_user test -d "$co_workspace"; then echo reachable; else echo closed; fi
  for co_wanted; do
    case $co_wanted in
      tool:*) co_said=$(cd / && co_as_user env "${co_wanted#tool:}" --version 2>&1) ;;
      *) co_said=$({ [ -f "${co_wanted#asset:}" ] && sha256sum <"${co_wanted#asset:}"; } 2>/dev/null) ;;
    esac || co_said=
    printf 'said:%s\n' "$(printf %s "$co_said" | head -c 300 | base64 | tr -d '\n')"
  done
}
