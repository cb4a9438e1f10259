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

pub fn run(binary: &Path) -> Result<()> {
    let (theirs, ours) = (Scratch::new()?, Scratch::new()?);
    let slurm = start_slurm(&theirs)?;
    let centre = Centre::embedded(&ours, binary, SMALL_SITE)?;

    let lines = LINES.lines();
    let lines: Vec<_> = lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let mut differences = String::new();
    for line in &lines {
        let (theirs, ours) = (
            transcript(&slurm.shell, line)?,
            transcript(&centre.shell, line)?,
        );
        if theirs != ours {
            writeln!(
                differences,
                "\n$ {line}\n--- Slurm\n{theirs}--- hpcsite\n{ours}"
            )?;
        }
    }
    ensure!(differences.is_empty(), "the two differ{differences}");
    println!(
        "  ok  {} command lines print the same and exit alike",
        lines.len()
    );
    Ok(())
}

/// Slurm on the machine of [`SMALL_SITE`], with root in account `p1`.
pub fn start_slurm(scratch: &Scratch) -> Result<Slurm<'_>> {
    let slurm = Slurm::with_policy(scratch, include_str!("../../files/slurm/small.conf"))?;
    slurm.shell.ok(
        "sacctmgr -i add account p1 && sacctmgr -i add user root account=p1 && \
         sacctmgr -i modify user root set defaultaccount=p1",
    )?;
    slurm.shell.awaits("sshare -nP -A p1 -U -o Account", "p1")?;
    Ok(slurm)
}

/// A line's stdout and exit status, less what must differ from one run to the next.
fn transcript(shell: &Shell, line: &str) -> Result<String> {
    let shell = shell.with("FILES", workspace::file("compare"));
    let Ran { status, stdout, .. } =
        shell.run(&format!(". \"$FILES/words.sh\"; {{ {line}\n}} | normalise"))?;
    ensure!(status != 124, "`{line}` never ended");
    Ok(format!("{stdout}exit {status}\n"))
}
