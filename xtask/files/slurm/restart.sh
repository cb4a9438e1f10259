#!/bin/bash
# Restarts the controller of the lab that $SLURM_CONF belongs to, and keeps its list of daemons true.
set -eu
root=${SLURM_CONF%/etc/slurm.conf}

# A process's start time, or nothing if it has ended.
started() { sed -n 's/.*) [^Z] //p' "/proc/$1/stat" 2> /dev/null | cut -d' ' -f19; }

while read -r name pid since; do
    if [ "$name" = slurmctld ] && [ "$(started "$pid")" = "$since" ]; then
        kill "$pid"
        while [ "$(started "$pid")" = "$since" ]; do sleep 0.1; done
    fi
done < "$root/daemons"

unshare --uts sh -c 'hostname localhost && exec slurmctld -D' >> "$root/log/slurmctld" 2>&1 &
echo "slurmctld $! $(started $!)" >> "$root/daemons"
