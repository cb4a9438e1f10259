#!/bin/bash
#SBATCH -J name -A p -p m,l -N1-2 -n4 --ntasks-per-node=2 -c2 --mem-per-cpu=1G -t 1:00:00
#SBATCH --gres=gpu:v:1 --array=0-7%2 -d afterok:1 -L x:1 -x n3 --mail-type=END
#SBATCH --signal=B:USR1@60 --begin=now+1hour --export=ALL,A=b -o "out %j"
#HPCSITE stage-in "$HOME/in" ${DATA}/more
#HPCSITE stage-on shared
module purge; module load gcc/12 \
  mpi && ml swap a b
srun ./program
