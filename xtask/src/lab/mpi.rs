//! Both of Debian's MPI libraries inside jobs of the embedded engine.

use std::path::Path;

use anyhow::Result;

use super::check;
use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::Scratch;
use crate::shell::Shell;
use crate::workspace;

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let centre = Centre::embedded(&scratch, binary, SMALL_SITE)?;
    centre.shell.ok("hpcsite project member add p1 nobody")?;
    compile(&centre.shell, "openmpi")?;
    compile(&centre.shell, "mpich")?;

    // Open MPI refuses to run as root.
    let shell = centre.shell.as_user("nobody");
    for (launch, nodes_seen) in [
        ("mpirun.openmpi ./ranks.openmpi", 2),
        ("mpirun.mpich ./ranks.mpich", 2),
        // srun tells MPICH the truth, that stand-ins share one host's memory.
        ("srun ./ranks.mpich", 1),
    ] {
        let across = format!("ranks=4 sum=6 nodes={nodes_seen}");
        for (shape, expected) in [
            ("-N1 -n3", "ranks=3 sum=3 nodes=1"),
            ("-N2 --ntasks-per-node=2", &across),
        ] {
            check(&format!("sbatch {shape}: {launch}"), || {
                let job = format!("sbatch -Q --wait -o out {shape} --wrap '{launch}'");
                shell.prints(&format!("{job}; ended=$?; cat out; exit $ended"), expected)
            })?;
        }
    }
    Ok(())
}

/// Builds `ranks.LIBRARY` in the working folder.
pub fn compile(shell: &Shell, library: &str) -> Result<()> {
    let shell = shell.with("SOURCE", workspace::file("mpi/ranks.c"));
    shell.ok(&format!(
        "mpicc.{library} -Wall -Werror -o ranks.{library} \"$SOURCE\""
    ))?;
    Ok(())
}
