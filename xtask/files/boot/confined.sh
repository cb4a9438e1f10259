#!/bin/sh
# On the guest, in a unit that systemd has delegated: a centre of its own, and a job that outgrows its memory.
set -eux
export HPCSITE_HOME=/run/embedded
cd /tmp
hpcsite init
hpcsite serve &
until hpcsite status; do sleep 1; done
hpcsite project add p1 --member root --grant 1000000
hpcsite status --json | grep '"enforcement".*cgroup v2'
hog=$(hpcsite sbatch --parsable --wait --mem=32M --wrap 'tail /dev/zero' || true)
hpcsite sacct -nXP -o State -j "$hog" | grep OUT_OF_MEMORY
hpcsite down
