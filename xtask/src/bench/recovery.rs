//! Restarting, backing up, restoring and promoting a centre that has 10 million runs.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::figure::{Amount, Figure, Target};
use super::history::{self, History};
use super::{median, time};
use crate::scratch::free_ports;
use crate::shell::Shell;

fn timed(shell: &Shell, line: &str) -> Result<Duration> {
    let began = Instant::now();
    shell.ok(line).map(|_| began.elapsed())
}

/// The slowest of the submissions that are made, one after another, for as long as `line` runs.
fn slowest_beside(shell: &Shell, line: &str) -> Result<(Duration, Duration)> {
    let (began, mut slowest) = (Instant::now(), Duration::ZERO);
    let mut beside = shell
        .command("sh")
        .args(["-c", line])
        .stdout(std::process::Stdio::null())
        .spawn()?;
    while beside.try_wait()?.is_none() {
        let submit = ["sbatch", "-A", "p1", "--hold", "--wrap", "true"];
        slowest = slowest.max(time(shell.command("hpcsite").args(submit))?);
        std::thread::sleep(Duration::from_millis(20));
    }
    ensure!(beside.wait()?.success(), "`{line}` failed");
    Ok((slowest, began.elapsed()))
}

pub fn run(history: &History) -> Result<Vec<Figure>> {
    let (port, folder) = (
        free_ports(2)?.start,
        history.centre().shell.folder().display().to_string(),
    );
    let (site, hosts) = (
        history::embedded_site(),
        [port, port + 1].map(|port| format!("127.0.0.1:{port}")),
    );
    let centre = history.leave_slurm()?;
    let shell = &centre.shell;
    shell.run("hpcsite project member add p1 root")?;
    let restart = median(5, || {
        shell.ok("kill -9 $(cat ../home/centre.pid) && flock ../home/centre.pid true")?;
        let began = Instant::now();
        centre.up().map(|()| began.elapsed())
    })?;
    let (usual, _) = slowest_beside(shell, "sleep 20")?;
    let (pause, backup) = slowest_beside(shell, "hpcsite backup all.tar --no-verify")?;
    let size = Amount::Bytes(shell.ok("stat -c %s all.tar")?.parse()?);

    let (other, used) = (
        shell.with("HPCSITE_HOME", format!("{folder}/other")),
        "hpcsite project list --json | sha256sum",
    );
    let story = || {
        let restore = timed(&other, "hpcsite restore all.tar && hpcsite up")?;
        other.prints(used, &shell.ok(used)?)?;
        other.ok("hpcsite down && rm -r other all.tar && mkdir other")?;

        shell.ok("hpcsite down")?;
        centre.write_site(&format!(
            "{site}\n[standby]\nhosts = {hosts:?}\nkey_file = '{folder}/key'\nlossless = true\n"
        ))?;
        centre.up()?;
        let follow = "cp ../home/site.toml other && hpcsite standby && until hpcsite status | grep -q 'is following'; do sleep 0.1; done";
        let catch_up = timed(&other, follow)?;
        shell.ok("hpcsite wallet grant p1 7 --reason last")?;
        let expected = shell.ok(used)?;
        shell.ok("kill -9 $(cat ../home/centre.pid)")?;
        let promotion = timed(
            &other,
            "hpcsite promote --other-is-off && hpcsite sbatch -A p1 --hold --wrap true",
        )?;
        other
            .prints(used, &expected)
            .map(|()| [restore, catch_up, promotion])
    };
    let times = story();
    other.ok("hpcsite down")?;
    let [restore, catch_up, promotion] = times?;
    let under = |what: &str, time, most| {
        Figure::new(what, Amount::Time(time))
            .target(Target::Under(Amount::Time(Duration::from_millis(most))))
    };
    Ok(vec![
        under("A restart with 10 million runs", restart, 1000),
        Figure::new(format!("A backup of them, of {size}"), Amount::Time(backup)),
        under("The slowest `sbatch` during it", pause, 100)
            .beside("without it", Amount::Time(usual)),
        under("Restoring it, until the centre is up", restore, 60_000),
        Figure::new("An empty standby catching up", Amount::Time(catch_up)),
        under("Promoting it, until a job is accepted", promotion, 10_000),
    ])
}
