#!/bin/sh
#SBATCH --time=1:00
#SBATCH --cpus-per-task=1

sleep 1
echo "Job $SLURM_JOB_ID ran on $SLURMD_NODENAME."
echo "Its lucky number is $((SLURM_JOB_ID * 7 + 35))."
