#!/bin/sh
# Plays a Slurm whose controller dies of reading Poison=yes, until it is restarted without it.
name=${0##*/}
echo "$name $*" >> calls
case "$name $*" in
"sinfo --version") echo "slurm 23.02.7" ;;
"scontrol ping") [ ! -e dead ] && echo "Slurmctld(primary) at head is UP" ;;
"scontrol reconfigure")
    [ -e crash ] && kill -9 $PPID
    [ ! -e dead ] || exit 1
    if grep -q Poison "$SLURM_CONF"; then touch dead; fi ;;
"restart ") grep -q Poison "$SLURM_CONF" || rm -f dead ;;
"scontrol show hostnames"*)
    if grep -q Bogus "$SLURM_CONF"; then echo "scontrol: fatal: no Bogus" >&2; exit 1; fi ;;
"sacctmgr -nP show"*) printf 'lab|root\nstudents|lab\nstudents|\n' ;;
*) exit 1 ;;
esac
