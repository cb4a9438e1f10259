//! `demo`: a throwaway centre with a simulated year.

use super::Global;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_global: &Global, _args: Args) -> Outcome {
    Err(Failure::plain("this is not built yet"))
}
