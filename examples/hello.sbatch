#!/bin/bash
#SBATCH --job-name=hello
#SBATCH --cpus-per-task=1
#SBATCH --time=00:05:00

echo "Hello from job $SLURM_JOB_ID of project $SLURM_JOB_ACCOUNT, on $SLURM_JOB_NODELIST."
for second in 1 2 3; do
    sleep 1
    echo "Working: $second of 3"
done
