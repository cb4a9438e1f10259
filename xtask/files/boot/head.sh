#!/bin/bash
# Makes this lab's own network and mounts look like a head node's. $1 is the lab's folder.
set -euo pipefail
mount --make-rprivate /
for folder in /run /var/log /var/spool; do
    mount -t tmpfs lab "$folder"
done
mkdir /run/munge /var/log/slurm /var/spool/slurmctld
ln -s "$1/run/munge" /run/munge/munge.socket.2
mount --bind "$1/etc" /etc/slurm
printf '127.0.0.1 localhost\n10.77.0.1 head\n' > "$1/hosts"
mount --bind "$1/hosts" /etc/hosts

ip link set lo up
ip link add service0 type bridge
ip tuntap add guest0 mode tap
ip link set guest0 master service0 up
ip address add 10.77.0.1/16 dev service0
ip link set service0 up
