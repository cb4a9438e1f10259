#!/bin/bash
# Open MPI's mpirun, for a network namespace of its own in which this host plays every node.
set -eu
ip link set lo up
exec mpirun.openmpi --allow-run-as-root \
    --mca plm_rsh_agent "$(dirname "$0")/pretend-ssh.sh" --mca plm_rsh_no_tree_spawn 1 \
    --mca if_base_do_not_resolve 1 --mca oob_tcp_if_include lo --mca rtc_hwloc_vmhole none \
    --mca btl self,tcp --mca btl_tcp_if_include lo --mca mpi_yield_when_idle 1 "$@"
