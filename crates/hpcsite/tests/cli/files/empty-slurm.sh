#!/bin/sh
# Plays a Slurm that has no jobs and keeps no change. Its sinfo fails while there is no file `partitions`.
name=${0##*/}
cd "${0%/*}/.." || exit 1
echo "$name $*" >> calls
case "$name $*" in
"sinfo "*) cat partitions ;;
"sacct "*) printf '%s\n' "$*" | sed 's/.*--delimiter=\([^ ]*\) .*/JobID\1State\1ElapsedRaw\1AllocTRES/' ;;
"sacctmgr -nP show assoc "*) echo 'root||1|normal||||' ;;
"scontrol show config") echo 'AccountingStorageEnforce = associations,limits,qos,safe' ;;
esac
