#!/bin/busybox sh
# shellcheck shell=dash
# A node's first program. It fetches the image, or else waits for this machine to be adopted.
/bin/busybox mkdir -p /dev /proc /sys /sbin /usr/bin /usr/sbin /new
/bin/busybox --install -s
export PATH=/bin:/sbin:/usr/bin:/usr/sbin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
exec > /dev/console 2>&1

setting() { tr ' ' '\n' < /proc/cmdline | sed -n "s/^hpcsite\.$1=//p"; }
fail() {
    echo "hpcsite: $1; rebooting in a minute"
    sleep 60
    reboot -f
}
centre=http://$(setting centre)
image=$(setting image)
mac=$(setting mac)

# A driver may bring a bus with further devices, and a card may take a while to appear.
for _ in $(seq 30); do
    cat /sys/bus/*/devices/*/modalias | sort -u | xargs modprobe -aq 2> /dev/null
    card=$(grep -lx "$mac" /sys/class/net/*/address | cut -d/ -f5 | head -n 1)
    [ -z "$card" ] || break
    sleep 0.5
done
[ -n "$card" ] || fail "the kernel of $image has no driver for the card $mac"
ifconfig lo up
ifconfig "$card" "$(setting address)" netmask "$(setting mask)" up
[ -z "$(setting gateway)" ] || route add default gw "$(setting gateway)"

if [ -z "$(setting sha256)" ]; then
    encoded() { tr -d '\n' < "$1" | od -An -v -tx1 | tr -d '\n' | tr ' ' %; } 2> /dev/null
    cores=$(cat /sys/devices/system/cpu/cpu*/topology/thread_siblings_list | sort -u | wc -l)
    memory=$(awk '/^MemTotal/ { print $2 }' /proc/meminfo)
    # Display controllers by NVIDIA and AMD, and AMD's accelerators.
    gpus=$(cat /sys/bus/pci/devices/*/modalias | grep -cE 'v0000(10DE|1002).*bc(03|12)')
    cards=$(sed 's/^/\&mac=/' /sys/class/net/*/device/net/*/address | tr -d '\n')
    facts="mac=$mac$cards&cores=$cores&memory_kib=$memory&gpus=$gpus"
    facts="$facts&serial=$(encoded /sys/class/dmi/id/product_serial)&product=$(encoded /sys/class/dmi/id/product_name)"
    echo "hpcsite: $mac waits to be adopted"
    until [ "$(wget -qO- "$centre/wait?$facts")" = adopted ]; do sleep 2; done
    reboot -f
fi

mount -t tmpfs -o size=90%,mode=755 root /new
echo "hpcsite: fetching $image"
for attempt in 1 2 3 4 5 last; do
    [ "$attempt" != last ] || fail "$image could not be fetched whole, with its digest"
    wget -qO /new/.image "$centre/image/$image/root" &&
        echo "$(setting sha256)  /new/.image" | sha256sum -cs && break
    sleep 5
done
tar -xzf /new/.image -C /new --numeric-owner || fail "$image could not be unpacked"
rm /new/.image

for folder in dev proc sys; do
    mkdir -p "/new/$folder"
    mount -o move "/$folder" "/new/$folder"
done
until chroot /new /usr/local/bin/hpcsite node sync --booting; do sleep 5; done
exec switch_root /new /sbin/init
