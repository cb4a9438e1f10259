#!/bin/bash
# In a mount namespace of its own: has slurmd read a rendered gres.conf beside sixteen device files.
set -eu
sed -e '/^stand_ins/d; /^interval/d' -e "s|^fabric_ports.*|topology = '$1'|" ../home/site.toml >real.toml
echo 'cgroups = false' >>real.toml
hpcsite --site real.toml slurm render real >/dev/null
# This host has not the node's cores.
sed -i '/^TaskPlugin=/d' real/slurm.conf
echo SlurmdParameters=config_overrides >>real/slurm.conf
mount -t tmpfs none /dev
mknod -m 666 /dev/null c 1 3
for minor in {0..15}; do mknod "/dev/nvidia$minor" c 1 3; done
SLURM_CONF=$PWD/real/slurm.conf slurmd -G -N storm-c01 2>&1
