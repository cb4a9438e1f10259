#!/bin/sh
# The guest's only program. The host looks for the lines that begin PASSED, and for THE END.
set -eux
trap 'poweroff -f' EXIT
export PATH=/bin:/usr/bin HPCSITE_HOME=/tmp/home

mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
for module in crc32c_generic libcrc32c xfs loop; do
    [ ! -e "/modules/$module.ko" ] || insmod "/modules/$module.ko"
done
echo 'ann:x:1000:1000::/:/bin/sh' >> /etc/passwd
truncate -s 320M /disk.img
mkfs.xfs -q /disk.img
mkdir /disk
losetup /dev/loop0 /disk.img
mount -t xfs -o prjquota /dev/loop0 /disk
mkdir /disk/project /disk/scratch

passed() { echo "PASSED $1"; } 2> /dev/null
as_ann() { su ann -c "$1"; }
fits() { as_ann "dd if=/dev/zero of=$1 bs=1M count=$2"; }
refused() { if "$@"; then exit 1; fi; }

hpcsite init
cat >> $HPCSITE_HOME/site.toml << 'END'
[storage.areas]
project = { path = "/disk/project", file_system = "xfs", quota = "4 MiB", files = 20 }
scratch = { path = "/disk/scratch", file_system = "xfs", quota = "8 MiB", purge = { after = "1s", warn = "1s" } }
END
hpcsite up
hpcsite project add rice --member ann --grant 100
hpcsite storage apply
fits /disk/project/rice/a 3
refused fits /disk/project/rice/a 5
fits /disk/scratch/rice/a 7
refused as_ann "cd /disk/project/rice && rm a && touch $(seq -s ' ' 30)"
passed "XFS holds each folder to its own bytes and files"

rm /disk/project/rice/*
hpcsite proposal top-up rice --su 0 --storage 4MiB --case more
hpcsite proposal approve 1
until fits /disk/project/rice/a 7; do sleep 1; done
refused fits /disk/project/rice/a 9
passed "an approved top-up raises the quota, with no further command"

while [ -e /disk/scratch/rice/a ]; do hpcsite storage purge --apply; done
as_ann "hpcsite storage restore /disk/scratch/rice/a"
test "$(stat -c '%s %h' /disk/scratch/rice/a)" = "7340032 2"
passed "a file is purged from under a quota, and its owner brings it back"
echo THE END
