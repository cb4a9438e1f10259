#!/bin/bash
#SBATCH --nodes=2 --exclusive --requeue
#HPCSITE stage-in input
#HPCSITE checkpoint state
#HPCSITE stage-out node-* results-$SLURM_JOB_ID
# Counts its runs in a checkpoint, and ends as its argument says.
cd "$HPCSITE_STAGE" || exit
echo run >> state
# shellcheck disable=SC2016
srun sh -c 'cp input node-$SLURM_NODEID; touch "$TMPDIR/left-$SLURM_NODEID"'
touch "$SLURM_SUBMIT_DIR/began-$SLURM_JOB_ID"
eval "$1"
