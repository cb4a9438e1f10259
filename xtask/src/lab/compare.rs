//! One set of command lines, on real Slurm and on the embedded engine.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::Scratch;
use crate::shell::{Ran, Shell};
use crate::slurm::Slurm;
use crate::workspace;

const LINES: &str = include_str!("../../files/compare/lines.txt");
/// How a line ends that waited in vain. That is a failure even if both sides did.
const GAVE_UP: &str = "exit 124\n";

pub fn run(binary: &Path) -> Result<()> {
    let (theirs, ours) = (Scratch::new()?, Scratch::new()?);
    let slurm = start_slurm(&theirs)?;
    let centre = Centre::embedded(&ours, binary, SMALL_SITE)?;

    let release = slurm.release()?.to_string();
    let lines = LINES.lines();
    let lines: Vec<_> = lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let mut surprises = String::new();
    let mut known = 0;
    for line in &lines {
        let (must_differ, typed) = unmarked(line, &release);
        known += usize::from(must_differ);
        let (theirs, ours) = (
            transcript(&slurm.shell, typed)?,
            transcript(&centre.shell, typed)?,
        );
        if (theirs != ours) != must_differ || ours.ends_with(GAVE_UP) {
            writeln!(
                surprises,
                "\n$ {line}\n--- Slurm\n{theirs}--- hpcsite\n{ours}"
            )?;
        }
    }
    ensure!(surprises.is_empty(), "not as expected:{surprises}");
    println!(
        "  ok  {} lines print the same and exit alike",
        lines.len() - known
    );
    println!("  ok  {known} lines differ as the manual says");
    Ok(())
}

/// Whether a line must differ from this release, and what to type.
fn unmarked<'a>(line: &'a str, release: &str) -> (bool, &'a str) {
    match (line.strip_prefix("!=")).and_then(|rest| rest.split_once(' ')) {
        Some(("", typed)) => (true, typed),
        Some((releases, typed)) => (releases.split(',').any(|it| it == release), typed),
        None => (false, line),
    }
}

/// Slurm on the machine of [`SMALL_SITE`], with root in account `p1`.
pub fn start_slurm(scratch: &Scratch) -> Result<Slurm<'_>> {
    let slurm = Slurm::with_policy(scratch, include_str!("../../files/slurm/small.conf"))?;
    slurm.add_account("p1")?;
    Ok(slurm)
}

/// A line's stdout and exit status, less what must differ from one run to the next.
fn transcript(shell: &Shell, line: &str) -> Result<String> {
    let shell = shell.with("FILES", workspace::file("compare"));
    let Ran { status, stdout, .. } =
        shell.run(&format!(". \"$FILES/words.sh\"; {{ {line}\n}} | normalise"))?;
    Ok(format!("{stdout}exit {status}\n"))
}
