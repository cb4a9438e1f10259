//! Real jobs from three users, on a primary and a lossless standby, while things go wrong.
//!
//! Each job writes a token that no other has. At the end the tokens, the history and the wallet
//! must agree.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sched::{CloneFlags, unshare};

use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::{Scratch, free_ports};
use crate::shell::{Shell, eventually};
use crate::{install, workspace};

pub const PACKAGES: &[&str] = &["jq", "libfaketime"];
const USERS: [&str; 3] = ["root", "nobody", "daemon"];
const JOBS_A_KILL: usize = 100;
/// In the last third nothing goes wrong, so that one process lives long enough to show a leak.
const CALM_SHARE: usize = 3;
/// Caches fill in the first half of that. In the second, memory may grow by this much.
const MOST_GROWTH: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    PrimaryKilled,
    StandbyKilled,
    Failover,
    PrimaryDiskFull,
    StandbyDiskFull,
    ClockJump,
}

struct Soak {
    hosts: [Shell; 2],
    /// How many jobs the users may have submitted by now, and how many they have.
    allowed: AtomicUsize,
    submitted: AtomicUsize,
}

pub fn whole(jobs: usize) -> Result<()> {
    install::debian(PACKAGES)?;
    run(&workspace::hpcsite("release")?, jobs)
}

pub fn run(binary: &Path, jobs: usize) -> Result<()> {
    let scratch = Scratch::new()?;
    // A mount namespace belongs to one thread and its children, and takes the mounts with it.
    let inside = || {
        unshare(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_FS)?;
        let soak = Soak::new(&scratch, binary, jobs)?;
        let outcome = soak.run(jobs).map_err(|error| {
            let logs = scratch
                .shell()
                .ok("tail ../one/centre.log ../two/centre.log");
            anyhow::anyhow!("{error:#}\n\n{}", logs.unwrap_or_default())
        });
        for host in &soak.hosts {
            host.run("rm -f $HPCSITE_HOME/ballast; hpcsite down")?;
        }
        outcome
    };
    std::thread::scope(|scope| scope.spawn(inside).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn kill(host: &Shell) -> Result<()> {
    let line = "kill -9 $(cat $HPCSITE_HOME/centre.pid) && flock $HPCSITE_HOME/centre.pid true";
    host.ok(line).map(drop)
}

/// Only the daemons have the clock that jumps.
fn start(host: &Shell, command: &str) -> Result<()> {
    let clock = "LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1) FAKETIME_TIMESTAMP_FILE=$PWD/clock \
                 FAKETIME_CACHE_DURATION=1 FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1";
    host.ok(&format!("{clock} hpcsite {command}")).map(drop)
}

fn await_following(primary: &Shell) -> Result<()> {
    primary.awaits("hpcsite status --json | grep -c '\"following\": true'", "1")
}

impl Soak {
    fn new(scratch: &Scratch, binary: &Path, jobs: usize) -> Result<Soak> {
        let shell = Centre::new(scratch, scratch.shell(), binary)?.shell;
        let (port, folder) = (free_ports(2)?.start, shell.folder().display());
        let hosts = [port, port + 1].map(|port| format!("127.0.0.1:{port}"));
        // An SU for each core-second.
        let site = SMALL_SITE.replace("1 SU/", "60 SU/");
        shell.write(
            "site.toml",
            &format!(
                "{site}[standby]\nhosts = {hosts:?}\nkey_file = '{folder}/key'\nlossless = true\n"
            ),
        )?;
        shell.ok(&format!(
            "echo +0 > clock && install -m 666 /dev/null ran && mount --make-rprivate / && for home in ../one ../two; do \
             mkdir $home && mount -t tmpfs -o size={}k,mode=755 lab $home && cp site.toml $home; done",
            64_000 + 12 * jobs
        ))?;
        let hosts = ["one", "two"].map(|home| shell.with("HPCSITE_HOME", scratch.join(home)));
        start(&hosts[0], "up")?;
        hosts[0].ok(&format!(
            "hpcsite project add p1 --member {} --grant 1000000000",
            USERS.join(",")
        ))?;
        start(&hosts[1], "standby")?;
        await_following(&hosts[0])?;
        Ok(Soak {
            hosts,
            allowed: 0.into(),
            submitted: 0.into(),
        })
    }

    fn run(&self, jobs: usize) -> Result<()> {
        let began = Instant::now();
        let (acknowledged, primary) = std::thread::scope(|scope| {
            let users = USERS.map(|user| scope.spawn(move || self.submit(user, jobs)));
            let primary = self
                .make_trouble(jobs)
                .and_then(|primary| self.watch_memory(primary, jobs).map(|()| primary));
            self.submitted.store(usize::MAX, SeqCst);
            (
                users.map(|user| user.join().unwrap_or_default()).concat(),
                primary,
            )
        });
        self.verify(primary?, &acknowledged)?;
        println!("  all in {:.0?}", began.elapsed());
        Ok(())
    }

    /// Arrays of up to 20, to whichever host takes them. Returns each acknowledged job and its token.
    fn submit(&self, user: &'static str, jobs: usize) -> Vec<(String, String)> {
        let (mut acknowledged, mut arrays, mut number) = (Vec::new(), 0, 0);
        while self.submitted.load(SeqCst) < jobs {
            if self.submitted.load(SeqCst) >= self.allowed.load(SeqCst) {
                std::thread::sleep(Duration::from_millis(5));
                continue;
            }
            // What was not acknowledged may run all the same, so its token is not used again.
            number += 1;
            let (token, tasks) = (format!("{user}-{number}"), fastrand::usize(1..=20));
            // Some must last long enough to cost anything.
            let nap = if arrays % 100 == 1 { "; sleep 1" } else { "" };
            let mut sbatch = self.hosts[number % 2].as_user(user).command("hpcsite");
            sbatch.args([
                "sbatch",
                "--parsable",
                "--no-requeue",
                "-o",
                "/dev/null",
                "-t5",
                &format!("--array=1-{tasks}"),
            ]);
            sbatch.arg(format!(
                "--wrap=echo {token}_$SLURM_ARRAY_TASK_ID >> ran{nap}"
            ));
            if let Some(ran) = sbatch.output().ok().filter(|ran| ran.status.success()) {
                let id = String::from_utf8_lossy(&ran.stdout).trim().to_owned();
                arrays += 1;
                acknowledged.extend(
                    (1..=tasks).map(|task| (format!("{id}_{task}"), format!("{token}_{task}"))),
                );
                let _ = self
                    .submitted
                    .fetch_update(SeqCst, SeqCst, |count| count.checked_add(tasks));
            }
        }
        acknowledged
    }

    /// Returns the host that is the primary afterwards.
    fn make_trouble(&self, jobs: usize) -> Result<&Shell> {
        let [mut primary, mut standby] = self.hosts.each_ref();
        let (kills, mut counts) = ((jobs / JOBS_A_KILL).max(20), BTreeMap::<_, usize>::new());
        for round in 1..=kills {
            self.allowed
                .store((jobs - jobs / CALM_SHARE) * round / kills, SeqCst);
            let besides = match round % 20 {
                3 => Some(Fault::PrimaryDiskFull),
                13 => Some(Fault::StandbyDiskFull),
                7 | 17 => Some(Fault::ClockJump),
                _ => None,
            };
            let by_kill = match round % 10 {
                0 => Fault::Failover,
                4 | 8 => Fault::StandbyKilled,
                _ => Fault::PrimaryKilled,
            };
            for fault in besides.into_iter().chain([by_kill]) {
                std::thread::sleep(Duration::from_millis(fastrand::u64(..150)));
                inflict(fault, primary, standby)
                    .with_context(|| format!("round {round}, {fault:?}"))?;
                if fault == Fault::Failover {
                    (primary, standby) = (standby, primary);
                }
                await_following(primary)
                    .with_context(|| format!("after round {round}, {fault:?}"))?;
                *counts.entry(fault).or_default() += 1;
            }
        }
        println!("  {kills} kills: {counts:?}");
        Ok(primary)
    }

    fn watch_memory(&self, primary: &Shell, jobs: usize) -> Result<()> {
        let mut sizes = Vec::new();
        for upto in [jobs - jobs / CALM_SHARE / 2, jobs] {
            while self.submitted.load(SeqCst) < upto {
                let step = upto.min(self.submitted.load(SeqCst) + 500);
                self.allowed.store(step, SeqCst);
                eventually(|| {
                    ensure!(self.submitted.load(SeqCst) >= step, "no job is taken");
                    primary.prints("hpcsite status --json | jq '.pending_jobs < 500'", "true")
                })?;
            }
            primary.awaits("hpcsite squeue -h | wc -l", "0")?;
            let kib = primary.ok(
                "awk '/RssAnon/ { print $2 }' /proc/$(xargs < $HPCSITE_HOME/centre.pid)/status",
            )?;
            sizes.push(kib.parse::<u64>()? << 10);
        }
        let [middle, end] = [sizes[0], sizes[1]].map(|bytes| bytes as f64 / 1e6);
        println!(
            "  over the last {} jobs, its memory went from {middle:.1} to {end:.1} MB",
            jobs / CALM_SHARE / 2
        );
        ensure!(sizes[1] < sizes[0] + MOST_GROWTH, "its memory grows");
        Ok(())
    }

    fn verify(&self, primary: &Shell, acknowledged: &[(String, String)]) -> Result<()> {
        primary.awaits("hpcsite squeue -h | wc -l", "0")?;
        let (tokens, mut ran) = (primary.read("ran")?, std::collections::HashSet::new());
        for token in tokens.lines() {
            ensure!(ran.insert(token), "{token} ran twice");
        }
        let history = primary
            .ok("hpcsite sacct -anXPD -S now-30days -E now+30days -o JobID,State,CPUTimeRAW")?;
        let (mut states, mut seconds) = (HashMap::new(), 0);
        for row in history.lines() {
            let [job, state, used] = Vec::from_iter(row.split('|'))[..].try_into()?;
            ensure!(
                states.insert(job, state).is_none(),
                "job {job} has two runs"
            );
            ensure!(
                ["COMPLETED", "NODE_FAIL"].contains(&state),
                "job {job} is {state}"
            );
            seconds += if state == "COMPLETED" {
                used.parse::<u64>()?
            } else {
                0
            };
        }
        for (job, token) in acknowledged {
            let state = *states
                .get(job.as_str())
                .with_context(|| format!("job {job} is lost"))?;
            ensure!(
                state == "NODE_FAIL" || ran.contains(token.as_str()),
                "job {job} never ran"
            );
        }
        ensure!(
            seconds > 0,
            "no job cost anything, so the wallet shows nothing"
        );
        let balance = "hpcsite project show p1 --json | jq -c '.balance | [.used_su, .held_su]'";
        primary.prints(balance, &format!("[{seconds},0]"))?;
        primary.ok("hpcsite wallet audit && hpcsite backup proof.tar")?;
        let failed = states
            .values()
            .filter(|&&state| state == "NODE_FAIL")
            .count();
        println!(
            "  {} jobs, of which {} were acknowledged; none was lost or ran twice, {failed} ended as NODE_FAIL, and {seconds} SU add up",
            states.len(),
            acknowledged.len()
        );
        Ok(())
    }
}

fn inflict(fault: Fault, primary: &Shell, standby: &Shell) -> Result<()> {
    let fill = |host: &Shell| {
        host.ok("! cat /dev/zero > $HPCSITE_HOME/ballast && sleep 0.5 && rm $HPCSITE_HOME/ballast")
            .map(drop)
    };
    match fault {
        Fault::PrimaryKilled => kill(primary).and_then(|()| start(primary, "up")),
        Fault::StandbyKilled => kill(standby).and_then(|()| start(standby, "standby")),
        Fault::Failover => {
            kill(primary)?;
            standby.ok("hpcsite promote --other-is-off && rm -rf ../one/backups ../two/backups")?;
            start(primary, "standby")
        }
        Fault::PrimaryDiskFull => fill(primary),
        Fault::StandbyDiskFull => fill(standby),
        Fault::ClockJump => {
            let offset = fastrand::i32(-172_800..172_800);
            primary
                .ok(&format!(
                    "echo {offset:+} > clock.new && mv clock.new clock && sleep 1.2"
                ))
                .map(drop)
        }
    }
}
