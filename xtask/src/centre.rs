//! A centre of hpcsite's in a scratch folder.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::scratch::Scratch;
use crate::shell::Shell;

/// Three stand-in nodes of four cores.
pub const SMALL_SITE: &str = include_str!("../files/small.toml");

pub struct Centre<'a> {
    scratch: &'a Scratch,
    /// Its `hpcsite` reaches this centre.
    pub shell: Shell,
}

impl<'a> Centre<'a> {
    /// A running embedded centre, with Slurm's commands linked and root in project `p1`.
    pub fn embedded(scratch: &'a Scratch, binary: &Path, site: &str) -> Result<Centre<'a>> {
        let centre = Centre::new(scratch, scratch.shell(), binary)?;
        centre.write_site(site)?;
        centre.up()?;
        centre.shell.ok("hpcsite link ../bin")?;
        let add = "hpcsite project add p1 --member root --grant 100000000000";
        centre.shell.ok(add)?;
        let cancel = "hpcsite down --cancel-jobs";
        let home = centre.shell.exports(&["HPCSITE_HOME"]);
        scratch.before_stopping(&format!("({}; {cancel})", home.trim()))?;
        Ok(centre)
    }

    /// Not yet described or started. The binary is copied to where every user can run it.
    pub fn new(scratch: &'a Scratch, shell: Shell, binary: &Path) -> Result<Centre<'a>> {
        fs::copy(binary, scratch.join("bin/hpcsite"))?;
        fs::create_dir_all(scratch.join("home"))?;
        Ok(Centre::existing(scratch, shell))
    }

    /// One that was made in `scratch` earlier.
    pub fn existing(scratch: &'a Scratch, shell: Shell) -> Centre<'a> {
        let shell = shell.with("HPCSITE_HOME", scratch.join("home"));
        Centre { scratch, shell }
    }

    pub fn write_site(&self, site: &str) -> Result<()> {
        Ok(fs::write(self.scratch.join("home/site.toml"), site)?)
    }

    pub fn up(&self) -> Result<()> {
        self.shell.ok("hpcsite up")?;
        self.scratch.adopt("hpcsite", self.status("pid")? as i32)
    }

    /// The portal's address.
    pub fn portal(&self) -> Result<String> {
        let status = self.shell.json("hpcsite status")?;
        let address = status["portal"].as_str().map(str::to_owned);
        address.with_context(|| format!("no portal in {status}"))
    }

    /// A number from `hpcsite status`.
    pub fn status(&self, field: &str) -> Result<u64> {
        let status = self.shell.json("hpcsite status")?;
        let number = status[field].as_u64();
        number.with_context(|| format!("no {field} in {status}"))
    }
}
