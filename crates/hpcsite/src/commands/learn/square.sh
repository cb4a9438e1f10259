#!/bin/sh
#SBATCH --time=1:00

n=${SLURM_ARRAY_TASK_ID:?this script is meant for an array}
sleep 1
echo "$n squared is $((n * n))."
