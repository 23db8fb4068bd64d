#!/bin/sh
# The host kit's tests run under BusyBox. Where it is not installed, this unpacks Debian's build into .cache, with no root.
set -eu
folder=$PWD/.cache/busybox
if command -v busybox >/dev/null || [ -x "$folder/bin/busybox" ]; then exit; fi
give_up() {
  echo 'The tests need BusyBox. Install it, so that "busybox" is on the PATH.' >&2
  exit 1
}
command -v apt-get >/dev/null || give_up

mkdir -p "$folder/lists/partial" "$folder/bin"
cd "$folder"
# The system's hooks must not run: in Docker's images, one deletes the packages that another apt-get is fetching.
printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >lists.conf
set -- -qq -c lists.conf -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder/lists" -o "APT::Sandbox::User=$(id -un)"
# One source that is out of reach need not be the one that has BusyBox.
apt-get "$@" update || true
apt-get "$@" download busybox-static || give_up
dpkg-deb -x busybox-static_*.deb unpacked
find unpacked -type f -path '*/bin/busybox' -exec cp {} bin/ \;
rm -r lists lists.conf unpacked busybox-static_*.deb
