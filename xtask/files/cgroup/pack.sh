#!/bin/bash
# Writes the guest's whole file system to stdout: BusyBox, $HPCSITE, and the engine's $TESTS.
set -euo pipefail

mkdir -p root/{bin,dev,etc,proc,sys,tmp,usr/bin}
cp /usr/bin/busybox root/bin/
busybox --list | grep -vx busybox | while read -r applet; do
    ln -s /bin/busybox "root/usr/bin/$applet"
done
cp /bin/dash root/bin/sh
cp "$HPCSITE" root/bin/hpcsite
cp "$TESTS" root/bin/engine-tests
cp "$FILES/init.sh" root/init
echo 'root:x:0:0::/:/bin/sh' > root/etc/passwd

# The tests know the supervisor by its full path.
ldd "$HPCSITE" "$TESTS" | grep -o '\s/\S*' | sort -u | xargs cp --dereference --parents -t root "$SUPERVISOR"
find root -type d -exec chmod 755 {} +
cd root
find . | cpio --create --format=newc --quiet
