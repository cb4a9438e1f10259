//! A supervisor without the rest of hpcsite, for this crate's tests.

fn main() -> std::process::ExitCode {
    hpcsite_engine::supervise(std::env::args_os().skip(1))
}
