//! The real logs that PyPI's `darshan` ships, read by the real library in it.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::check;
use crate::shell::{Shell, tool};
use crate::workspace;

const RELEASE: &str = "darshan==3.5.0";

/// The folder that holds it.
pub fn fetch() -> Result<PathBuf> {
    let folder = workspace::cache().join(RELEASE);
    if !folder.exists() {
        let install = [
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            "--root-user-action=ignore",
            RELEASE,
        ];
        tool(
            Command::new("/usr/bin/python3")
                .args(install)
                .arg("--target")
                .arg(&folder),
        )?;
    }
    Ok(folder)
}

pub fn run(root: &Shell) -> Result<()> {
    let root = root.with("DARSHAN", fetch()?);
    root.write(
        "../bin/darshan-parser",
        include_str!("../../../files/storage/darshan_parser.py"),
    )?;
    check(
        "job io counts the bytes that each of Darshan's own logs holds",
        || {
            for log in root
                .ok("find $DARSHAN -name '*.darshan' ! -path '*/example_logs/sample-badost*'")?
                .lines()
            {
                let ours = format!(
                    "hpcsite job io {log} --json | jq -r '\"\\(.bytes_read) \\(.bytes_written)\"'"
                );
                root.prints(&ours, &root.ok(&format!("darshan-parser --totals {log}"))?)?;
            }
            Ok(())
        },
    )?;
    check("it tells their patterns, and a job's report finds its log", || {
        for (log, pattern) in [
            ("tests/input/sample", "shared_file"),
            ("tests/input/sample-goodost", "file_per_process"),
            ("examples/darshan-graph/pq_app_write_id71296*", "one_writer"),
        ] {
            root.prints(&format!("darshan-parser $DARSHAN/darshan/{log}.darshan | hpcsite job io - --json | jq -r .pattern"), pattern)?;
        }
        root.ok("hpcsite job io $DARSHAN/darshan/tests/input/sample-badost.darshan | grep 'on target 14'")?;
        let job = root.ok("sbatch --parsable --wait --wrap true")?;
        root.ok(&format!("day=../darshan/$(date +%Y/%-m/%-d); mkdir -p $day; cp $DARSHAN/darshan/tests/input/sample.darshan $day/root_vpic_id{job}-77_1-1-1-1_1.darshan"))?;
        root.ok(&format!("hpcsite job report {job} | grep 'began inside a block'"))
    })
    .map(drop)
}
