//! `storage bench`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use signal_hook::consts::{SIGINT, SIGTERM};
use site::Bytes;
use storage::bench::{Bench, Rates, Throughput};

use crate::commands::Global;
use crate::failure::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// A folder that you can write, on the file system to measure
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// How much each pattern writes and reads, over all tasks
    #[arg(long, default_value = "1GiB")]
    size: Bytes,
    /// The size of each write and read
    #[arg(long, value_name = "SIZE", default_value = "1MiB")]
    block: Bytes,
    /// How many threads work at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u64).range(1..=1024))]
    tasks: u64,
    /// How many files are made, looked at and removed
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..=10_000_000))]
    files: u64,
}

pub fn main(
    global: &Global,
    Args {
        folder,
        size,
        block,
        tasks,
        files,
    }: Args,
) -> Outcome {
    // So that its files are removed after an interrupt too.
    let stop = Arc::default();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    let rates = Bench {
        tasks,
        bytes: size,
        block,
        files,
    }
    .run(&folder, &stop)?;
    output::report(global.json, &rates, write)
}

fn write(out: &mut dyn Write, rates: &Rates) -> io::Result<()> {
    let Bench {
        tasks,
        bytes,
        block,
        files,
    } = rates.bench;
    writeln!(
        out,
        "{bytes} in blocks of {block}, by {tasks} tasks on this host"
    )?;
    let speed = |rate: f64| format!("{:.0}", rate / 1e6);
    let row = |it: &Throughput| {
        [
            it.pattern.name().to_owned(),
            speed(it.write_bytes_per_s),
            speed(it.read_bytes_per_s),
        ]
    };
    output::table(
        out,
        ["Pattern", ">Write(MB/s)", ">Read(MB/s)"],
        rates.patterns.iter().map(row),
    )?;
    writeln!(
        out,
        "\nOf {files} files in one folder, each second: {} made, {} looked at, {} removed",
        rates.creates_per_s, rates.stats_per_s, rates.removes_per_s
    )
}
