#!/bin/sh
# The host kit's tests run under BusyBox. Where it is not installed, this unpacks Debian's build into .cache, with no root.
set -eu
folder=$PWD/.cache/busybox
if command -v busybox >/dev/null || [ -x "$folder/bin/busybox" ]; then exit; fi
if ! command -v apt-get >/dev/null; then
  echo 'The tests need BusyBox. Install it, so that "busybox" is on the PATH.' >&2
  exit 1
fi

mkdir -p "$folder/lists/partial" "$folder/bin"
cd "$folder"
set -- -qq -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder" -o "APT::Sandbox::User=$(id -un)"
apt-get "$@" update
apt-get "$@" download busybox-static
dpkg-deb -x busybox-static_*.deb unpacked
find unpacked -type f -path '*/bin/busybox' -exec cp {} bin/ \;
rm -r lists unpacked busybox-static_*.deb
