#!/bin/sh
# As a job's script, starts itself as the ranks. Only the first of them works.
case ${SLURM_STEP_ID-script}.$SLURM_PROCID in
script.*) srun sh uneven.sh ;;
*.0) timeout 12 sh -c 'while :; do :; done' ;;
*) sleep 12 ;;
esac
exit 0
