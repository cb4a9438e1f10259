#!/bin/sh
# The guest's only program. The host looks for the lines that begin PASSED, and for THE END.
set -eux
trap 'poweroff -f' EXIT
export PATH=/bin:/usr/bin HPCSITE_HOME=/tmp/home

mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
chmod 1777 /tmp
cd /tmp
echo +memory +cpuset > /sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/tests /sys/fs/cgroup/centre

passed() { echo "PASSED $1"; } 2> /dev/null
state() { hpcsite sacct -nXP -o State -j "$1"; }
await() { until "$@"; do sleep 0.2; done; }

HPCSITE_CGROUP=/sys/fs/cgroup/tests engine-tests --test-threads=1
grep -q '^oom_kill [1-9]' /sys/fs/cgroup/tests/memory.events
passed "the engine's own tests"

export HPCSITE_CGROUP=/sys/fs/cgroup/centre
hpcsite init
hpcsite up
hpcsite project add p1 --member root --grant 1000000
hpcsite status --json | grep '"enforcement".*cgroup v2'
passed "a daemon takes the cgroup that it is given"

hpcsite sbatch --wait -o cpus --mem=32M --wrap 'taskset 3 grep Cpus_allowed_list /proc/self/status'
grep -E '\s[01]$' cpus
passed "a job of one core cannot widen its affinity"

hog=$(hpcsite sbatch --parsable --mem=32M --wrap 'tail /dev/zero')
await eval "state $hog | grep OUT_OF_MEMORY"
grep -q '^oom_kill [1-9]' "$HPCSITE_CGROUP/memory.events"
passed "the kernel ends a job that outgrows its memory"

stray=$(hpcsite sbatch --parsable --mem=32M --wrap '(env -i setsid sleep 999 &); touch began; sleep 999')
await test -e began
kill -9 "$(hpcsite status --json | sed -n 's/.*"pid": *\([0-9]*\).*/\1/p')"
await hpcsite up
test "$(state "$stray")" = RUNNING
hpcsite scancel "$stray"
await eval "state $stray | grep CANCELLED"
await eval "! pidof sleep"
passed "a job outlives a killed daemon, and leaves no process when it is cancelled"

hpcsite wallet audit
echo THE END
