//! The binary, used as people use it: real daemons, real jobs and real files.

mod harness;
mod sbatch;
mod slurm_reports;
mod steps;
