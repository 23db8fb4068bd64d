#!/bin/sh
# Runs a command in namespaces of its own, where a kubelet can change nothing on this machine. All ends with the command.
set -eu
PATH=$PATH:/usr/sbin:/sbin
if [ $$ != 1 ] || [ "${CLOSEOUT_TEST_PODS-}" != entering ]; then
  CLOSEOUT_TEST_PODS=entering exec unshare -m -n -p -u -i -f --kill-child --mount-proc --propagation private sh "$0" "$@"
fi

# The kubelet refuses a loopback address as its own.
ip link set lo up
ip address add 192.0.2.1/32 dev lo
for folder in /run /var/log /var/lib; do mount -t tmpfs none "$folder"; done

# With `bind`, only this namespace's view becomes read-only, and not the file system itself.
mount --bind /proc/sys /proc/sys
for folder in /proc/sys $(awk '$2 ~ "^/sys/fs/cgroup" || $3 ~ /^cgroup/ { print $2 }' /proc/mounts); do
  mount -o remount,bind,ro "$folder"
done

# The kubelet does not start unless it reads these values, or can set them.
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

# This shell stays as process 1, to reap what containerd leaves.
mkdir /var/lib/tests
CLOSEOUT_TEST_PODS=inside TMPDIR=/var/lib/tests "$@" || exit
