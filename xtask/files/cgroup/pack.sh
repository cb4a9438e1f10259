#!/bin/bash
# Writes the guest's whole file system to stdout: what is in ./root, BusyBox, $HPCSITE and $INIT.
set -euo pipefail

mkdir -p root/{bin,dev,etc,proc,sys,tmp,usr/bin}
cp /usr/bin/busybox root/bin/
busybox --list | grep -vx busybox | while read -r applet; do
    ln -s /bin/busybox "root/usr/bin/$applet"
done
cp /bin/dash root/bin/sh
cp "$HPCSITE" root/bin/hpcsite
cp "$INIT" root/init
echo 'root:x:0:0::/:/bin/sh' > root/etc/passwd

{ ldd root/bin/* 2> /dev/null || true; } | grep -o '\s/\S*' | sort -u | xargs cp --dereference --parents -t root
find root -type d -exec chmod 755 {} +
cd root
find . | cpio --create --format=newc --quiet
