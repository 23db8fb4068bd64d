#!/bin/sh
# The monotonic clock, for the kit's program and for a container's process 1.
# shellcheck disable=SC2034

# Sets co_ms to the monotonic time. The 1 in front keeps a fraction such as 08 from being read as octal.
co_now() {
  read -r co_ms co_rest </proc/uptime
  co_ms=$((${co_ms%.*} * 1000 + 1${co_ms#*.}0 - 1000))
}

# Sets co_seconds to $1 milliseconds, as sleep takes them.
co_as_seconds() {
  co_seconds=$((1000 + $1 % 1000))
  co_seconds=$(($1 / 1000)).${co_seconds#1}
}
