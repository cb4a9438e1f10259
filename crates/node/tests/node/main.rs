mod affinity;
mod agent;
mod bench;
mod health;
mod monitor;
mod report;
mod stacks;
mod storm;
