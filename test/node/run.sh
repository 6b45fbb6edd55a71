#!/bin/sh
# Runs one test of this folder by its name, or with --field the scorecard. It has network, mount and PID namespaces that end with it.
set -eu
cd "$(dirname "$0")/../.."

if [ "${1:-}" != inside ]; then
  [ "$(id -u)" = 0 ] || { echo 'This test runs a kubelet, so it needs root.' >&2; exit 1; }
  npx tsx test/lab/install.ts --node
  mkdir -p /var/lib/kubelet
  exec unshare --net --mount --pid --fork --kill-child --mount-proc sh "$0" inside "$@"
fi

shift
for folder in /run /var/log /opt /var/lib/kubelet; do mount -t tmpfs tmpfs "$folder"; done
ip link set lo up
ip address add 192.0.2.1/32 dev lo
# Keeps the kubelet off the host's settings, and shows it the values that it insists on.
mount --bind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
export TMPDIR=/run
if [ "${1:-}" = --field ]; then
  shift
  GOGC=400 ETCD_UNSAFE_NO_FSYNC=true node --import tsx test/field/main.ts "$@"
  exit
fi
FLEETMEND_LAB_SUITES=node npm run --silent jest -- --verbose --runInBand "$@"
