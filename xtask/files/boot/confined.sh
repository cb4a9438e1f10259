#!/bin/sh
# On the guest, with the units that a release ships: a job that outgrows its memory, and one that
# outlives a restart of the unit.
set -eux
cd /tmp
ln -s /usr/local/bin/hpcsite /usr/bin/hpcsite
export HPCSITE_HOME=/var/lib/hpcsite HPCSITE_SITE=/var/lib/hpcsite/site.toml
hpcsite init
systemctl daemon-reload
await() { timeout 120 sh -c "until $1; do sleep 1; done" || { journalctl -n 30 && false; }; }
systemctl start hpcsite
await 'hpcsite status'
hpcsite project add p1 --member root --grant 1000000
hpcsite status --json | grep '"enforcement".*cgroup v2'
hog=$(hpcsite sbatch --parsable --wait --mem=32M --wrap 'tail /dev/zero' || true)
hpcsite sacct -nXP -o State -j "$hog" | grep OUT_OF_MEMORY

job=$(hpcsite sbatch --parsable --wrap 'touch begun; until [ -e go ]; do sleep 1; done')
await '[ -e begun ]'
systemctl restart hpcsite
await 'hpcsite status --json | grep "enforcement.*cgroup v2"'
systemctl reload hpcsite
touch go
await "hpcsite sacct -nXP -o State -j $job | grep COMPLETED"
systemctl stop hpcsite
