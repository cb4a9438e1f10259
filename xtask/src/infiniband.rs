//! A simulated InfiniBand subnet, under a real OpenSM and the real diagnostic tools.

use std::path::Path;

use anyhow::{Context, Result};

use crate::scratch::Scratch;
use crate::shell::{Shell, eventually};

pub const PACKAGES: &[&str] = &["ibsim-utils", "infiniband-diags", "opensm"];

pub struct Subnet<'a> {
    scratch: &'a Scratch,
    /// What it runs behind `ibsim-run` reaches this subnet, and no adapter of the host.
    pub shell: Shell,
}

/// A shell that has `hpcsite`, with an empty home.
pub fn shell(scratch: &Scratch, binary: &Path) -> Result<Shell> {
    Ok(crate::centre::Centre::new(scratch, scratch.shell(), binary)?.shell)
}

impl<'a> Subnet<'a> {
    /// From a file in the working folder.
    pub fn start(scratch: &'a Scratch, shell: &Shell, cabling: &str) -> Result<Subnet<'a>> {
        let shell = shell
            .with(
                "IBSIM_SOCKNAME",
                scratch.path().file_name().unwrap_or_default(),
            )
            .with("OSM_CACHE_DIR", shell.folder())
            .with("OSM_TMP_DIR", shell.folder());
        scratch.start("ibsim", shell.command("ibsim").args(["-s", "-n", cabling]))?;
        // No client may be cut short to find out: ibsim dies if one goes while it connects.
        eventually(|| shell.ok("grep -q \"@$IBSIM_SOCKNAME:ctl\" /proc/net/unix"))?;
        shell.ok("ibsim-run smpquery -D nodeinfo 0")?;
        Ok(Subnet { scratch, shell })
    }

    fn opensm(options: &str) -> String {
        format!(
            "ibsim-run opensm -F /dev/null -f ../log/opensm.log -d2 -D 0x43 --dump_files_dir . {options}"
        )
    }

    /// One sweep with OpenSM's `engine`, which leaves `opensm-lfts.dump`. It must not have fallen
    /// back on another.
    pub fn route(&self, engine: &str, options: &str) -> Result<()> {
        self.shell.ok(&Self::opensm(&format!(
            "--once --erase_log_file -R {engine} {options}"
        )))?;
        self.shell
            .ok(&format!(
                "grep -q '{engine} tables configured on all' ../log/opensm.log"
            ))
            .map(drop)
    }

    /// Leaves OpenSM running, with the tables of a file. Gives its pid.
    pub fn follow(&self, tables: &str) -> Result<i32> {
        let line = Self::opensm(&format!("--erase_log_file -R file -U {tables}"));
        self.scratch.start(
            "opensm",
            self.shell
                .command("sh")
                .args(["-c", &format!("exec {line}")]),
        )?;
        for said in ["file tables configured on all", "SUBNET UP"] {
            eventually(|| {
                self.shell
                    .ok(&format!("grep -q '{said}' ../log/opensm.log"))
            })?;
        }
        self.scratch.pids().pop().context("OpenSM has ended")
    }
}

impl Drop for Subnet<'_> {
    fn drop(&mut self) {
        self.scratch.stop("opensm");
        self.scratch.stop("ibsim");
    }
}
