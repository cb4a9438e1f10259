//! A real JupyterLab in a job, on both engines.

use std::path::Path;

use anyhow::{Context, Result};

use super::Lab;
use crate::install;
use crate::lab::check;
use crate::scratch::Scratch;

pub const PACKAGES: &[&str] = &["curl", "jq", "lmod", "python3-venv"];

pub fn run(binary: &Path) -> Result<()> {
    let (python, scratch) = (install::python_for_users()?, Scratch::new()?);
    let mut lab = Lab::start(&scratch, binary, "notebook = ['jupyter/4']\n".to_owned())?;
    let mut story = || {
        check("without JupyterLab, it says so", || {
            lab.member
                .refused("hpcsite notebook", "there is no jupyter-lab")
        })?;
        lab.owner.ok(&format!(
            "hpcsite software register jupyter/4 {}/..",
            python.display()
        ))?;
        check(
            "embedded: the link lets its owner in, and nobody else can learn it",
            || visit(&lab),
        )?;
        lab.move_to_slurm("")?;
        check("Slurm: the same", || visit(&lab))
    };
    story().map_err(|error| scratch.with_logs(error))
}

fn visit(
    Lab {
        root,
        owner,
        member,
        ..
    }: &Lab,
) -> Result<()> {
    let notebook = member.json("hpcsite notebook -t 5")?;
    let (job, url) = (
        &notebook["job"],
        notebook["url"].as_str().unwrap_or_default(),
    );
    let (server, token) = url.split_once("/lab?token=").context(url.to_owned())?;
    let status = |url: &str| format!("curl -s -o /dev/null -w '%{{http_code}}' '{url}'");
    member.awaits(&status(url), "200")?;
    member.prints(&status(&format!("{server}/api/contents")), "403")?;
    member.prints(
        &format!("hpcsite notebook --job {job} --json | jq -r .url"),
        url,
    )?;
    owner.refused(&format!("hpcsite notebook --job {job}"), "not yours")?;
    owner.prints(
        &format!("grep -rlsaF -f <(echo {token}) .. -D skip || true"),
        "",
    )?;
    root.prints(
        "ps -eo args | grep '[j]upyter-lab' | grep -ci token || true",
        "0",
    )?;
    let used = "hpcsite project list --json | jq 'map(.balance.used_su) | add'";
    let before = member.ok(used)?;
    member.ok(&format!(
        "curl -fsS -X POST -H 'Authorization: token {token}' {server}/api/shutdown"
    ))?;
    // The two engines give out the same job ids, so the wallet is what tells that this one is over.
    member.awaits(&format!("{used} | jq '. > {before}'"), "true")?;
    let state = format!("hpcsite job receipt {job} --json | jq -r .state");
    member.awaits(&state, "COMPLETED")?;
    member.prints("find ~/.local/share/hpcsite -type f", "")
}
