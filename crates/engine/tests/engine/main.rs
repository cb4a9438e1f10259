//! Real processes under the engine. Steps are tested through `srun`, with the binary.

mod batch;
mod harness;
mod limits;
mod recovery;
mod users;
