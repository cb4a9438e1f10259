#!/bin/sh
# Less to unpack, and less to start, for a processor that is emulated.
set -eu
rm -rf /usr/share/doc /usr/share/locale /usr/share/man /usr/lib/*/gconv
systemctl mask getty.target systemd-udevd systemd-udevd-control.socket systemd-udevd-kernel.socket \
    systemd-udev-trigger systemd-logind e2scrub_reap
echo first > /etc/edition
