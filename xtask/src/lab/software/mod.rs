//! Lmod, EasyBuild, Apptainer and JupyterLab, driven from a site file. `daemon` owns the software,
//! and `nobody` leads the project that uses it.

pub mod containers;
pub mod notebook;
pub mod stack;

use std::fmt::Display;
use std::path::Path;

use anyhow::Result;

use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::{Shell, fill};
use crate::slurm::Slurm;
use crate::workspace;

struct Lab<'a> {
    scratch: &'a Scratch,
    centre: Centre<'a>,
    /// What follows `[software]` in the site file.
    software: String,
    root: Shell,
    owner: Shell,
    /// Has sourced `init.sh`, as a login would have.
    member: Shell,
}

fn site(scratch: &Scratch, engine: &str, software: &str) -> String {
    let values: [(_, &dyn Display); 2] = [("engine", &engine), ("root", &scratch.path().display())];
    fill(
        &[include_str!("../../../files/software/site.toml"), software].concat(),
        &values,
    )
}

impl<'a> Lab<'a> {
    fn start(scratch: &'a Scratch, binary: &Path, software: String) -> Result<Lab<'a>> {
        let centre = Centre::embedded(scratch, binary, &site(scratch, "embedded", &software))?;
        let root = centre.shell.with("FILES", scratch.join("files"));
        root.with("SOURCE", workspace::file("software")).ok(
            "cp -r $SOURCE $FILES && chmod -R a+rX $FILES && install -d -o daemon ../apps ../daemon && \
             install -d -o nobody ../nobody && hpcsite project add staff --member daemon --grant 1000000 && \
             hpcsite project member add p1 nobody --lead",
        )?;
        let user = |name| root.as_user(name).with("HOME", scratch.join(name));
        Ok(Lab {
            owner: user("daemon"),
            member: user("nobody").with("BASH_ENV", scratch.join("apps/init.sh")),
            scratch,
            centre,
            software,
            root,
        })
    }

    /// Adds lines to the end of the site file, in place of any that this added before.
    fn declare(&self, more: &str) -> Result<()> {
        let software = [&self.software, more].concat();
        self.centre
            .write_site(&site(self.scratch, "embedded", &software))
    }

    /// The same centre and the same software, on a real Slurm.
    fn move_to_slurm(&mut self, more: &str) -> Result<()> {
        let slurm = Slurm::prepare(self.scratch)?;
        let private = slurm.fill(concat!(
            include_str!("../../../files/slurm/private.toml"),
            "hooks = '{root}/hooks'\n"
        ));
        self.root.ok("hpcsite down --cancel-jobs && rm ../bin/s*")?;
        let software = [&self.software, more, "\n", &private].concat();
        self.centre
            .write_site(&site(self.scratch, "slurm", &software))?;
        self.centre = Centre::existing(self.scratch, slurm.shell.clone());
        self.centre
            .shell
            .ok("hpcsite node hooks && hpcsite slurm render ../etc")?;
        slurm.start()?;
        self.centre.up()?;
        for shell in [&mut self.root, &mut self.owner, &mut self.member] {
            *shell = shell.with("SLURM_CONF", self.scratch.join("etc/slurm.conf"));
        }
        self.root.ok("hpcsite slurm sync")?;
        self.member.awaits("srun -Q echo in", "in")
    }

    /// Runs a bash script as the member's job. Returns its id, and then what it printed.
    fn job(&self, options: &str, script: &str) -> Result<(String, String)> {
        self.member
            .write("job.sh", &format!("#!/bin/bash\n{script}\n"))?;
        let id = self.member.run(&format!(
            "sbatch --parsable --wait -o job.out {options} job.sh"
        ))?;
        anyhow::ensure!(!id.stdout.is_empty(), "{}", id.stderr);
        Ok((id.stdout.trim().to_owned(), self.member.ok("cat job.out")?))
    }

    fn job_prints(&self, options: &str, script: &str, expected: &str) -> Result<String> {
        let (id, printed) = self.job(options, script)?;
        anyhow::ensure!(
            printed == expected,
            "`{script}` printed\n{printed}\nin place of\n{expected}"
        );
        Ok(id)
    }
}

/// Prints each module in a job's record, with any digest.
fn modules_of(job: &str) -> String {
    format!(
        "hpcsite job receipt {job} --json | jq -r '[.software[] | .module, .digest // empty] | join(\" \")'"
    )
}
