//! The portal in a browser, the API under generated requests, and the metrics.

use std::path::Path;

use anyhow::Result;

use super::check;
use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::Scratch;
use crate::shell::Shell;
use crate::{browser, install, workspace};

/// ann has no account on the host, so no script that is sent in her name can run.
const PEOPLE: &str = "[site]\nadmins = [\"ann\"]\nreviewers = [\"bob\"]";

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let centre = Centre::embedded(&scratch, binary, &SMALL_SITE.replace("[site]", PEOPLE))?;
    let story = || {
        browser::play(&centre.shell, "portal/journey.py")?;
        browser::play(&centre.shell, "portal/make_token.py")?;
        let shell = centre.shell.with("PORTAL", centre.portal()?);
        let shell = shell.with("TOKEN", shell.read("token")?);
        fuzz(&shell)?;
        metrics(&shell)
    };
    story().map_err(|error| scratch.with_logs(error))
}

fn fuzz(shell: &Shell) -> Result<()> {
    let shell = shell.with_programs(&install::python()?);
    let shell = shell.with("CONFIG", workspace::file("portal/schemathesis.toml"));
    check("schemathesis finds the API true to its document", || {
        shell.ok("schemathesis --config-file $CONFIG run $PORTAL/api/v1/openapi.json")
    })?;
    check(
        "its token lasted, nothing panicked or ran, and the audit passes",
        || {
            shell.ok("curl -fsS --oauth2-bearer $TOKEN $PORTAL/api/v1/me")?;
            shell.prints("sed -n /panicked/p ../home/*.log", "")?;
            shell.prints("sacct -anXP -o User | sort -u", "nobody")?;
            shell.ok("hpcsite wallet audit").map(drop)
        },
    )
}

fn metrics(shell: &Shell) -> Result<()> {
    check("promtool accepts the metrics, wallets included", || {
        shell.ok("curl -fsS --oauth2-bearer $TOKEN $PORTAL/metrics > metrics")?;
        shell.ok("grep monsoon metrics && promtool check metrics < metrics")
    })
    .map(drop)
}
