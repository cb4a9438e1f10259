#!/bin/sh
# Runs a recipe's scripts, in order, inside the root file system $1.
set -eu
root=$1
for script in "$HPCSITE_WORK"/scripts/*; do
    [ -e "$script" ] || continue
    echo "running ${script##*/????-}" >&2
    install -m 755 "$script" "$root/hpcsite-script"
    env -u TMPDIR chroot "$root" /hpcsite-script
    rm "$root/hpcsite-script"
done
