#!/bin/sh
# Keeps a stream of output in a folder, and reads it back. Each file is named for its offset, plus co_origin so that the
# names sort. A folder in place of a file marks where output was dropped.
# shellcheck disable=SC2154

co_origin=1000000000000000
co_head_bytes=4194304
co_page_bytes=1048576

# Sets co_size to the size of the file $1. Most streams are empty, and each process adds to the cost of a command.
co_measure() { if [ -s "$1" ]; then co_size=$(wc -c <"$1"); else co_size=0; fi; }

# Copies standard input into the folder $1, and keeps its head and about its last $2 bytes. dd writes each read at once.
co_spool() {
  co_at=$co_origin co_oldest='' co_gap=
  while dd bs=65536 count=128 >"$1/$co_at" 2>/dev/null && co_measure "$1/$co_at"; do
    [ "$co_size" -gt 0 ] || return 0
    co_at=$((co_at + co_size))
    [ -z "$co_oldest" ] && [ $((co_at - co_origin)) -ge $co_head_bytes ] && co_oldest=$co_at
    while [ $((co_at - ${co_oldest:-$co_at})) -gt "$2" ] && co_size=$(wc -c <"$1/$co_oldest"); do
      rm -f "$1/$co_oldest"
      [ -n "$co_gap" ] || mkdir "$1/$co_oldest"
      co_gap=yes co_oldest=$((co_oldest + co_size))
    done
  done
  # On a full disk the task must still be able to write.
  cat >/dev/null
}

co_spools_are_done() { ! co_identify "$co_stdout_spool" && ! co_identify "$co_stderr_spool"; }

# Whether the folder $1 has more than $2 bytes.
co_has_more() {
  for co_file in "$1"/*; do :; done
  [ -f "$co_file" ] && co_measure "$co_file" && [ $((${co_file##*/} - co_origin + co_size)) -gt "$2" ]
}
co_either_has_more() { co_has_more "$1/stdout" "$2" || co_has_more "$1/stderr" "$3"; }

# Prints where the next page of the folder $1 begins, its bytes, and whether more follow. It begins co_lookback bytes before the offset $2,
# since a secret may lie across the cut, or after $2 if that part was dropped.
co_page() {
  co_folder=$1 co_offset=$((co_origin + $2)) co_from=$((co_origin + ($2 > co_lookback ? $2 - co_lookback : 0)))
  set --
  [ -s "$co_folder/$co_origin" ] || { echo "$((co_offset - co_origin)) inline:"; return; }
  for co_file in "$co_folder"/*; do
    [ -e "$co_file" ] || break
    if [ -d "$co_file" ]; then
      [ "${co_file##*/}" -gt $co_offset ] && break
      set --
    elif [ "${co_file##*/}" -le $co_from ]; then set -- "$co_file"
    elif [ $# -lt 1000 ] || [ "${co_file##*/}" -le $co_offset ]; then set -- "$@" "$co_file"
    else break
    fi
  done
  [ $# = 0 ] && echo "$((co_offset - co_origin)) inline:" && return
  co_first=$1
  shift
  [ "${co_first##*/}" -gt $co_from ] && co_from=${co_first##*/}
  co_outfile "${co_folder##*/}"
  { tail -c "+$((co_from - ${co_first##*/} + 1))" "$co_first" && cat /dev/null "$@"; } 2>/dev/null |
    head -c $((co_page_bytes + co_lookback)) >"$co_out"
  co_more=
  co_has_more "$co_folder" $((co_from - co_origin + $(wc -c <"$co_out"))) && co_more='more'
  co_named=$(co_blob "$co_out") && echo "$((co_from - co_origin)) $co_named $co_more"
}

# Prints the pages of both streams of the folder $1, after the offsets $2 and $3, after a line on the task's secrets.
co_pages() {
  co_lookback=0 co_masked=
  co_load_task
  echo "$co_lookback $co_masked"
  co_page "$1/stdout" "$2" && co_page "$1/stderr" "$3"
}

co_task_has_news() { co_either_has_more "$co_control" "$1" "$2" || { co_is_claimed && co_is_over; }; }

# The task's output after the offsets $1 and $2. It waits up to $3 ms for some.
co_verb_output() {
  co_within "$3" co_task_has_news "$1" "$2"
  if co_is_claimed && co_is_over; then echo ended; else echo running; fi
  co_pages "$co_control" "$1" "$2"
}
