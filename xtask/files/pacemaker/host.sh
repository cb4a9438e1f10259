#!/bin/sh
# The first process of a host that has namespaces of its own: host.sh NAME AGENT
set -eu
hostname "$1"
for folder in /run /dev/shm /var/log /var/lib/corosync /var/lib/pacemaker /etc/corosync; do
    mount -t tmpfs none "$folder"
done
install -d -o hacluster -g haclient /var/log/pacemaker /var/lib/pacemaker/cib /var/lib/pacemaker/pengine
cp "$(dirname "$0")/corosync.conf" /etc/corosync

# Where the packages would have put hpcsite's own files.
cp -a /usr/lib/ocf/resource.d /run/agents
install -D "$2" /run/agents/hpcsite/centre
mount --bind /run/agents /usr/lib/ocf/resource.d
mkdir /run/home
cp site.toml /run/home

ip link set lo up
until ip link set wire up 2> /dev/null; do sleep 0.1; done
ip address add "192.0.2.${1#head}/24" dev wire
corosync -f &
until [ -e go ] && corosync-cfgtool -s > /dev/null 2>&1; do sleep 0.2; done
pacemakerd -V &
wait
