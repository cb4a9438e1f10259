//! What a release ships, used from outside the checkout.

use std::path::Path;

use anyhow::Result;

use super::check;
use crate::centre::SMALL_SITE;
use crate::scratch::{Scratch, free_ports};
use crate::shell::{Shell, tool};
use crate::{package, workspace};

pub const PACKAGES: &[&str] = &[
    "binutils",
    "jq",
    "libxml2-utils",
    "man-db",
    "resource-agents",
    "systemd",
];

/// `prefix` has its `bin`.
fn runs_the_main_job(shell: &Shell, prefix: &str, script: &str) -> Result<()> {
    let line = format!(
        "export HPCSITE_HOME=$(mktemp -d -p \"$PWD\"); trap '{prefix}/bin/hpcsite down > /dev/null' EXIT; \
         {prefix}/bin/hpcsite run {script} 2>&1 | grep -c -e '^Hello from job 1' -e 'Charged .* SU to starter'"
    );
    shell.prints(&line, "2")
}

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let shell = &scratch.shell();
    package::build(binary, shell.folder())?;
    for (kind, prefix, install) in [
        (
            "tarball",
            "tar",
            "mkdir tar && tar -xzf *.tar.gz --strip-components=1 -C tar",
        ),
        (
            ".deb",
            "deb/usr",
            "mkdir deb && dpkg --root=$PWD/deb --log=dpkg.log --force-depends -i *.deb",
        ),
        (".rpm", "rpm/usr", "rpm --root $PWD/rpm --nodeps -i *.rpm"),
    ] {
        check(
            &format!("the {kind} installs, and runs the main job"),
            || {
                shell.ok(install)?;
                runs_the_main_job(
                    shell,
                    prefix,
                    &format!("{prefix}/share/doc/hpcsite/examples/hello.sbatch"),
                )
            },
        )?;
    }
    check(
        "its units pass systemd-analyze verify, and its manual and completions load",
        || {
            let units = "sed -i \"s|/usr/bin/hpcsite|$PWD/deb&|\" deb/usr/lib/systemd/system/* && \
                     MANPATH=$PWD/deb/usr/share/man systemd-analyze verify deb/usr/lib/systemd/system/* 2>&1";
            shell.prints(units, "")?;
            shell.prints("man -M deb/usr/share/man -w hpcsite-backup | xargs zgrep -c 'no.-verify' | grep -c '[1-9]'", "1")?;
            shell.prints(". deb/usr/share/bash-completion/completions/hpcsite && complete -p hpcsite | wc -l", "1")
        },
    )?;
    check(
        "its tables of addresses are read-only once it has started",
        || {
            shell.prints(
                "readelf -dlW deb/usr/bin/hpcsite | grep -c -e GNU_RELRO -e BIND_NOW",
                "2",
            )
        },
    )?;
    agent(&scratch, shell)
}

fn agent(scratch: &Scratch, shell: &Shell) -> Result<()> {
    let (port, folder) = (free_ports(2)?.start, shell.folder().display());
    let hosts = [port, port + 1].map(|port| format!("127.0.0.1:{port}"));
    shell.write(
        "site.toml",
        &format!("{SMALL_SITE}[standby]\nhosts = {hosts:?}\nkey_file = '{folder}/key'\n"),
    )?;
    scratch.before_stopping(
        "for home in one two; do HPCSITE_HOME=$home deb/usr/bin/hpcsite down; done",
    )?;
    let shell = shell
        .with("OCF_ROOT", "/usr/lib/ocf")
        .with_programs(&shell.folder().join("deb/usr/bin"));
    let (agent, program) = (
        "deb/usr/lib/ocf/resource.d/hpcsite/centre",
        format!("{folder}/deb/usr/bin/hpcsite"),
    );
    check(
        "Pacemaker's agent passes ocf-tester, and fails over",
        || {
            shell.ok("mkdir one two && cp site.toml one && cp site.toml two && export HPCSITE_HOME=one && hpcsite up && hpcsite project add p1 --grant 5 && hpcsite down")?;
            shell.ok(&format!(
                "ocf-tester -n centre -o home={folder}/one -o program={program} {folder}/{agent}"
            ))?;
            let act = |home: &str, action: &str, status: &str| {
                let shell = shell
                    .with("OCF_RESKEY_home", format!("{folder}/{home}"))
                    .with("OCF_RESKEY_program", &program);
                shell.prints(&format!("{agent} {action}; echo $?"), status)
            };
            act("one", "start", "0").and(act("two", "start", "0"))?;
            act("two", "promote", "1").and(act("one", "promote", "0"))?;
            shell.awaits(
                "HPCSITE_HOME=two hpcsite status --json | jq .following",
                "true",
            )?;
            shell.ok("kill -9 $(cat one/centre.pid)")?;
            act("one", "monitor", "7").and(act("two", "promote", "0"))?;
            act("two", "monitor", "8").and(act("one", "start", "0"))?;
            shell.prints(
                "HPCSITE_HOME=two hpcsite project show p1 --json | jq .balance.remaining_su",
                "5",
            )
        },
    )
}

/// A cold release build of what has been committed.
pub fn install(_: &Path) -> Result<()> {
    let (scratch, root) = (Scratch::new()?, workspace::root().display());
    check(
        "cargo install takes it from a git URL, and it runs the main job",
        || {
            let mut cargo = std::process::Command::new(env!("CARGO"));
            cargo.args([
                "install",
                "--quiet",
                "--locked",
                "--git",
                &format!("file://{root}"),
                "hpcsite",
                "--root",
                "installed",
            ]);
            tool(cargo.current_dir(scratch.shell().folder()))?;
            runs_the_main_job(
                &scratch.shell(),
                "installed",
                &format!("{root}/examples/hello.sbatch"),
            )
        },
    )
}
