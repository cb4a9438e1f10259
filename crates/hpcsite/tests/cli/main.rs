//! The binary, used as people use it: real daemons, real jobs and real files.

mod accounts;
mod backup;
mod bill;
mod crash;
mod daemon;
mod desk;
mod fabric;
mod harness;
mod main_job;
mod nodes;
mod plan;
mod portal;
mod projects;
mod reports;
mod sbatch;
mod slurm_config;
mod slurm_reports;
mod software;
mod standby;
mod steps;
mod storage;
mod suites;
mod training;
mod twin;
mod wallets;
