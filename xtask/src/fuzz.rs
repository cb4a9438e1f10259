//! Builds the targets in `fuzz/` with coverage, on the stable toolchain, and runs each in turn.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{Resource, setrlimit};

use crate::shell::tool;
use crate::workspace;

const USUAL_SECONDS: u64 = 20;

const COVERAGE: &str = "-Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

const OPTIONS: &str = "-max_len=65536 -timeout=10 -rss_limit_mb=2048 -report_slow_units=3 \
    -handle_segv=0 -print_final_stats=1";

/// The stack is a quarter of a thread's, since real input may be far longer than the fuzzer's.
const LIMITS: [(Resource, u64); 4] = [
    (Resource::RLIMIT_STACK, 512 << 10),
    (Resource::RLIMIT_AS, 4 << 30),
    (Resource::RLIMIT_FSIZE, 256 << 20),
    (Resource::RLIMIT_CORE, 0),
];

pub fn run(words: &[&str]) -> Result<()> {
    let (seconds, named) = match words.first().and_then(|word| word.parse().ok()) {
        Some(seconds) => (seconds, &words[1..]),
        None => (USUAL_SECONDS, words),
    };
    let folder = workspace::root().join("target/fuzzing");
    let fuzzer = build(&folder)?;
    let listed = String::from_utf8(Command::new(&fuzzer).env_clear().output()?.stdout)?;
    let all = Vec::from_iter(listed.lines());
    for name in named {
        let choices = all.join(", ");
        ensure!(
            all.contains(name),
            "there is no target {name}; choose from {choices}"
        );
    }
    for (resource, most) in LIMITS {
        setrlimit(resource, most, most)?;
    }
    let mut found = 0;
    for name in if named.is_empty() { &all } else { named } {
        found += fuzz(&fuzzer, name, &folder, Duration::from_secs(seconds))?;
    }
    ensure!(
        found == 0,
        "findings: {found}; `FUZZ_TARGET=NAME {} FILE` repeats one",
        fuzzer.display()
    );
    Ok(())
}

/// Naming the platform keeps the coverage out of build scripts and macros.
fn build(folder: &Path) -> Result<PathBuf> {
    let host = Command::new("rustc").arg("--print=host-tuple").output()?;
    let host = String::from_utf8(host.stdout)?.trim().to_owned();
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args("build --package=hpcsite-fuzz --features=libfuzzer --profile=fuzz".split(' '))
        .args(["--target", &host, "--target-dir"])
        .arg(folder)
        .env("RUSTFLAGS", COVERAGE)
        .current_dir(workspace::root());
    tool(&mut cargo).context("cannot build the fuzzer, which needs a C++ compiler too")?;
    Ok(folder.join(host).join("fuzz/fuzzer"))
}

/// Starts it again after each finding that ends it, until the time is up. Returns how many there are.
fn fuzz(fuzzer: &Path, name: &str, folder: &Path, time: Duration) -> Result<usize> {
    let [corpus, findings] = ["corpus", "findings"].map(|kind| folder.join(kind).join(name));
    let log = findings.with_extension("log");
    for made in [&corpus, &findings] {
        fs::create_dir_all(made)?;
    }
    // What was found before is tried again, so only what is still wrong stays a finding.
    for old in inputs(&findings)? {
        let _ = fs::remove_file(old.with_added_extension("txt"));
        fs::rename(&old, corpus.join(old.file_name().unwrap_or_default()))?;
    }
    let (output, begun) = (File::create(&log)?, Instant::now());
    loop {
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
        let left = time.saturating_sub(begun.elapsed()).as_secs().max(1);
        let status = Command::new(fuzzer)
            .args(OPTIONS.split_whitespace())
            .arg(format!("-max_total_time={left}"))
            .arg(format!("-artifact_prefix={}/", findings.display()))
            .arg(&corpus)
            .env_clear()
            .env("FUZZ_TARGET", name)
            .env("FUZZ_CORPUS", &corpus)
            .env("FUZZ_FINDINGS", &findings)
            .env("TMPDIR", scratch.path())
            .current_dir(scratch.path())
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?)
            .status()?;
        let found = inputs(&findings)?;
        ensure!(
            status.success() || !found.is_empty(),
            "the fuzzer has failed ({status}); see {}",
            log.display()
        );
        for one in &found {
            let _ = fs::remove_file(corpus.join(one.file_name().unwrap_or_default()));
        }
        if status.success() || begun.elapsed() >= time {
            let (runs, seconds) = (executions(&log)?, begun.elapsed().as_secs());
            println!("{name:<16} {runs:>10} inputs in {seconds} s");
            found.iter().for_each(|one| println!("  {}", one.display()));
            return Ok(found.len());
        }
    }
}

fn inputs(findings: &Path) -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(findings)?.flatten().map(|file| file.path());
    let is_input = |file: &PathBuf| file.extension().is_none_or(|end| end != "txt");
    Ok(files.filter(is_input).collect())
}

fn executions(log: &Path) -> Result<u64> {
    let count = |line: &str| {
        let count = line.strip_prefix("stat::number_of_executed_units:")?;
        count.trim().parse::<u64>().ok()
    };
    let log = fs::read(log)?;
    Ok(String::from_utf8_lossy(&log)
        .lines()
        .filter_map(count)
        .sum())
}
