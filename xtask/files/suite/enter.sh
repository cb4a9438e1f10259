#!/bin/sh
# enter.sh ROOT WORKSPACE COMMAND...
# Runs a command in another Debian's root folder, with this host's workspace, /tmp and network. It is
# started in a mount namespace of its own, so its mounts end with it.
set -eu
root=$1 workspace=$2
shift 2

# Only a mount point can be the root of further namespaces.
mount --bind "$root" "$root"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
# With no cgroup mounted below it, no daemon can make one on this host.
mount -t sysfs -o ro sysfs "$root/sys"
for folder in /tmp "$workspace"; do
    mkdir -p "$root$folder"
    mount --bind "$folder" "$root$folder"
done
cp /etc/hosts /etc/resolv.conf "$root/etc"
exec chroot "$root" "$@"
