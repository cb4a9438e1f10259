//! `doctor`: tests this host, with a remedy for each fault.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;

use centre::Home;
use protocol::{GetStatus, Status};
use serde::Serialize;
use site::{Bytes, EngineKind, LoadError, Role, Seconds, Site};
use slurm::live::Slurm;

use super::check::Summary;
use super::{Global, link};
use crate::client::Client;
use crate::failure::Outcome;
use crate::output;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    Note,
    Fault,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    verdict: Verdict,
    finding: String,
    remedy: String,
}

#[derive(Default, Serialize)]
struct Report {
    ok: bool,
    findings: Vec<Finding>,
}

impl Report {
    fn add(&mut self, check: &'static str, verdict: Verdict, finding: impl ToString, remedy: &str) {
        self.findings.push(Finding {
            check,
            verdict,
            finding: finding.to_string(),
            remedy: remedy.to_owned(),
        });
    }
}

pub fn main(global: &Global) -> Outcome {
    let home = Home::find()?;
    let status = Client::impatient(home.clone()).and_then(|mut client| client.call(GetStatus));
    let mut report = Report::default();
    let in_force = status
        .as_ref()
        .ok()
        .filter(|_| global.site.is_none())
        .map(|status| status.site_file.as_path().to_owned());
    check_site(
        &mut report,
        &in_force.unwrap_or_else(|| global.site_file(&home)),
    );
    let conf = slurm::config::conf_path(None);
    if status.is_err() && !global.site_file(&home).exists() && conf.exists() {
        let remedy = "`hpcsite init --from-slurm` adopts that Slurm, and changes nothing in it";
        let finding = format!("this host has {}", conf.display());
        report.add("site file", Verdict::Note, finding, remedy);
    }
    check_home(&mut report, &home);
    match &status {
        Ok(status) => {
            report.add(
                "centre",
                Verdict::Ok,
                format!("up, as process {}", status.pid),
                "",
            );
            status
                .warnings
                .iter()
                .for_each(|warning| report.add("centre", Verdict::Fault, warning, ""));
        }
        Err(failure) => report.add(
            "centre",
            if home.is_held().unwrap_or(true) {
                Verdict::Fault
            } else {
                Verdict::Note
            },
            &failure.cause,
            &failure.remedy,
        ),
    }
    match crate::on_slurm::find() {
        Some(slurm) => check_slurm(&mut report, slurm),
        None => check_embedded(&mut report, status.ok()),
    }
    report.ok = report
        .findings
        .iter()
        .all(|finding| finding.verdict != Verdict::Fault);
    output::report(global.json, &report, |out, report| {
        report.findings.iter().try_for_each(
            |Finding {
                 check,
                 verdict,
                 finding,
                 remedy,
             }| {
                let verdict = match verdict {
                    Verdict::Ok => "ok",
                    Verdict::Note => "note",
                    Verdict::Fault => "FAULT",
                };
                writeln!(out, "{verdict:<6} {check:<12} {finding}")?;
                if remedy.is_empty() {
                    Ok(())
                } else {
                    writeln!(out, "{:20}{remedy}", "")
                }
            },
        )
    })?;
    Ok(ExitCode::from(u8::from(!report.ok)))
}

fn check_site(report: &mut Report, path: &Path) {
    let site = match Site::load(path) {
        Ok(loaded) => loaded.site,
        Err(error @ LoadError::Missing { .. }) => {
            return report.add("site file", Verdict::Note, error, "");
        }
        Err(error) => {
            return report.add(
                "site file",
                Verdict::Fault,
                error.to_string().lines().next().unwrap_or_default(),
                "`hpcsite check` shows each error",
            );
        }
    };
    report.add("site file", Verdict::Ok, Summary::of(&site, path), "");
    if site.engine != EngineKind::Embedded {
        return;
    }
    if site.stand_ins {
        return report.add(
            "hardware",
            Verdict::Note,
            "this host stands in for every node, so jobs share its real cores and memory",
            "",
        );
    }
    let host = engine::host::detect();
    for kind in site
        .node_types
        .iter()
        .filter(|kind| kind.role == Role::Compute)
    {
        let found = format!(
            "this host has {} cores, {} and {} GPUs",
            host.cores,
            Bytes::from_mib(Bytes(host.memory_bytes).mib()),
            host.gpus.len()
        );
        match kind.cores() <= host.cores
            && kind.memory.0 <= host.memory_bytes
            && kind.gpus() as usize <= host.gpus.len()
        {
            true => report.add("hardware", Verdict::Ok, found, ""),
            false => report.add(
                "hardware",
                Verdict::Fault,
                format!("the site file promises more than there is: {found}"),
                "lower its figures, or set stand_ins = true",
            ),
        }
    }
}

fn check_home(report: &mut Report, home: &Home) {
    let Some(existing) = home.path().ancestors().find(|folder| folder.is_dir()) else {
        return;
    };
    if let Err(error) = centre::check_place(existing) {
        return report.add("home", Verdict::Fault, error, "");
    }
    match nix::sys::statvfs::statvfs(existing)
        .map(|disk| Bytes(disk.blocks_available().saturating_mul(disk.fragment_size())).mib())
    {
        Ok(mib @ 16..) => report.add(
            "home",
            Verdict::Ok,
            format!(
                "{} is on a local disk with {mib} MiB free",
                home.path().display()
            ),
            "",
        ),
        Ok(mib) => report.add(
            "home",
            Verdict::Fault,
            format!("its disk has {mib} MiB free"),
            "free some space; a full disk stops new jobs",
        ),
        Err(errno) => report.add(
            "home",
            Verdict::Fault,
            format!("cannot examine its disk: {errno}"),
            "set HPCSITE_HOME to another folder",
        ),
    }
    if nix::unistd::geteuid().is_root() {
        let program = std::env::current_exe().unwrap_or_default();
        let closed = existing
            .ancestors()
            .chain(program.ancestors())
            .find(|path| {
                path.metadata()
                    .is_ok_and(|found| found.permissions().mode() & 1 == 0)
            });
        if let Some(closed) = closed {
            let remedy = "to serve them, install hpcsite in /usr/local/bin and start it with HPCSITE_HOME=/var/lib/hpcsite";
            report.add(
                "other users",
                Verdict::Note,
                format!("they cannot enter {}", closed.display()),
                remedy,
            );
        }
    }
}

/// What the running centre enforces, or else what one started from here would.
fn check_embedded(report: &mut Report, status: Option<Status>) {
    let here = engine::enforcement();
    let (mode, gaps) = status.map_or((here.mode.to_string(), here.not_enforced), |status| {
        (status.enforcement, status.not_enforced)
    });
    report.add(
        "enforcement",
        Verdict::Ok,
        format!("by {mode}"),
        if mode == here.mode.to_string() {
            &here.reason
        } else {
            ""
        },
    );
    gaps.into_iter()
        .for_each(|gap| report.add("not enforced", Verdict::Note, gap, ""));
    match link::first_on_path("sbatch") {
        Some((path, true)) => report.add(
            "commands",
            Verdict::Ok,
            format!("sbatch is {}", path.display()),
            "",
        ),
        Some((path, false)) => report.add(
            "commands",
            Verdict::Note,
            format!("sbatch is {}, which is not hpcsite", path.display()),
            "`hpcsite sbatch` is hpcsite's",
        ),
        None => report.add(
            "commands",
            Verdict::Note,
            "sbatch is not on PATH",
            "`hpcsite link ~/.local/bin` puts Slurm's commands there",
        ),
    }
}

fn check_slurm(report: &mut Report, slurm: Slurm) {
    let slurm = Slurm {
        time_limit: Seconds(15),
        ..slurm
    };
    match slurm.unenforced() {
        Ok(words) if words.is_empty() => report.add(
            "controller",
            Verdict::Ok,
            "it answers, and enforces limits",
            "",
        ),
        Ok(words) => report.add(
            "controller",
            Verdict::Note,
            "it would not stop an empty wallet",
            &format!("add {} to its AccountingStorageEnforce", words.join(",")),
        ),
        Err(error) => report.add(
            "controller",
            Verdict::Fault,
            error,
            "start slurmctld and munged, or set conf under [slurm]",
        ),
    }
    match slurm.output("sacctmgr", &["-nP", "show", "cluster", "format=cluster"]) {
        Ok(names) => report.add(
            "accounting",
            Verdict::Ok,
            format!(
                "slurmdbd knows {}",
                names.split_whitespace().collect::<Vec<_>>().join(", ")
            ),
            "",
        ),
        Err(error) => report.add(
            "accounting",
            Verdict::Fault,
            error,
            "start slurmdbd; wallets need Slurm's accounting",
        ),
    }
}
