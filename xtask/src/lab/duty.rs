//! One centre on two management hosts, with a production and a standby cluster.
//!
//! Each cluster is a whole Slurm of its own. The hosts are two homes, on two loopback addresses.

use std::cell::RefCell;
use std::path::Path;

use anyhow::Result;
use jiff::tz::TimeZone;
use site::{Seconds, Time};

use super::check;
use crate::centre::Centre;
use crate::scratch::{Scratch, free_ports};
use crate::shell::{Shell, fill};
use crate::slurm::Slurm;

struct Lab<'a> {
    scratch: &'a Scratch,
    /// The primary's.
    shell: Shell,
    kesch: Shell,
    escha: Slurm<'a>,
    site: RefCell<String>,
}

fn cluster<'a>(scratch: &'a Scratch, binary: &Path, name: &str) -> Result<(Slurm<'a>, String)> {
    let slurm = Slurm::prepare(scratch)?;
    let centre = Centre::new(scratch, slurm.shell.clone(), binary)?;
    let site = fill(
        include_str!("../../files/duty/site.toml"),
        &[("name", &name)],
    );
    let site = site + &slurm.fill(include_str!("../../files/slurm/private.toml"));
    centre.write_site(&site)?;
    centre.shell.ok("hpcsite slurm render ../etc")?;
    slurm.start().map(|()| (slurm, site))
}

pub fn run(binary: &Path) -> Result<()> {
    let (scratch, other) = (Scratch::new()?, Scratch::new()?);
    let (own, theirs) = std::thread::scope(|scope| {
        let theirs = scope.spawn(|| cluster(&other, binary, "escha"));
        (cluster(&scratch, binary, "kesch"), theirs.join())
    });
    let ((kesch, site), (escha, _)) = (
        own?,
        theirs.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
    );
    let more = escha.fill(include_str!("../../files/duty/second.toml"));
    let centre = Centre::existing(&scratch, kesch.shell.clone());
    centre.write_site(&(site.clone() + &more))?;
    centre.up()?;
    scratch.before_stopping(
        "for home in ../home ../second ../third; do HPCSITE_HOME=$home hpcsite down; done",
    )?;
    let lab = Lab {
        scratch: &scratch,
        shell: centre.shell,
        kesch: kesch.shell,
        escha,
        site: (site + &more).into(),
    };
    let story = || {
        lab.shell.ok(
            "hpcsite project add weather --member root,games --grant 100000 && hpcsite slurm sync",
        )?;
        lab.shell.ok("hpcsite backup early.tar")?;
        lab.suites()?;
        lab.upgrade()?;
        lab.maintenance()?;
        lab.restore()?;
        lab.failover()
    };
    story().map_err(|error| {
        let jobs = lab
            .escha
            .shell
            .ok("scontrol show job; scontrol show reservation; sinfo; sacct -aX");
        other.with_logs(
            scratch.with_logs(anyhow::anyhow!("{error:#}\n{}", jobs.unwrap_or_default())),
        )
    })
}

fn shown(after: u64) -> String {
    (Time::now() + Seconds(after)).show(&TimeZone::UTC)
}

impl Lab<'_> {
    fn declare(&self, tables: &str) -> Result<()> {
        self.site.borrow_mut().push_str(tables);
        self.shell.write("../home/site.toml", &self.site.borrow())?;
        self.shell.ok("hpcsite reload").map(drop)
    }

    /// A suite of one node that is due soon, and writes where it ran.
    fn cycle(&self, name: &str, options: &str) -> Result<()> {
        let values: [(_, &dyn std::fmt::Display); _] = [
            ("name", &name),
            ("time", &shown(8).split_off(11)),
            ("folder", &self.shell.folder().display()),
            ("options", &options),
        ];
        self.declare(&fill(include_str!("../../files/duty/suite.toml"), &values))
    }

    fn awaits(&self, query: &str, expected: &str) -> Result<()> {
        self.shell
            .awaits(&format!("hpcsite suite --json | jq -r '{query}'"), expected)
    }

    /// Its state, and its cluster.
    fn awaits_cycle(&self, name: &str, expected: &str) -> Result<()> {
        let query = format!(".cycles[] | select(.suite == \"{name}\") | .state + \" \" + .cluster");
        self.awaits(&query, expected)
    }

    fn suites(&self) -> Result<()> {
        check(
            "a cycle gets a reservation, requeues what is in its way, and is on time",
            || {
                let hog = self
                    .kesch
                    .ok("sbatch --parsable -A weather -N4 -t60 --wrap 'sleep 999'")?;
                self.kesch.awaits("squeue -h -o %T", "RUNNING")?;
                self.cycle("first", "")?;
                self.awaits_cycle("first", "on_time kesch")?;
                self.kesch.awaits(
                    &format!("sacct -nXPD -o State -j {hog} | head -n 1"),
                    "REQUEUED",
                )?;
                self.kesch.ok(&format!("scancel {hog}")).map(drop)
            },
        )?;
        check(
            "with two nodes out the suites shift, and take a waiting cycle along",
            || {
                self.cycle("second", "\"--hold\"")?;
                self.awaits_cycle("second", "queued kesch")?;
                self.kesch
                    .ok("scontrol update NodeName=kesch[1-2] State=DRAIN Reason=fans")?;
                self.awaits_cycle("second", "queued escha")?;
                self.awaits(
                    ".clusters[] | [.cluster, .has_suites, .fit] | join(\" \")",
                    "escha true true\nkesch false false",
                )?;
                self.shell
                    .refused("hpcsite suite shift kesch", "kesch[1-2] are out")?;
                self.kesch.awaits(
                    "squeue -h; scontrol show reservation",
                    "No reservations in the system",
                )
            },
        )?;
        check(
            "a cycle on a cluster that does not answer is not run again on the other",
            || {
                self.kesch
                    .ok("scontrol update NodeName=kesch[1-2] State=RESUME")?;
                self.escha.stop_slurmctld();
                self.awaits(".clusters[0].cluster", "kesch")?;
                self.awaits(".cycles[1].remark", "escha does not answer")?;
                self.kesch.prints("squeue -h", "")?;
                self.shell.ok("hpcsite down")?;
                self.escha.start_slurmctld()?;
                self.escha.shell.ok("scontrol release $(squeue -h -o %i)")?;
                self.shell
                    .awaits("xargs < ran", "first kesch second escha")?;
                self.shell.ok("hpcsite up")?;
                self.awaits_cycle("second", "on_time escha")
            },
        )
    }

    fn upgrade(&self) -> Result<()> {
        check(
            "the staged upgrade waits for a cycle on time, and rolls back at once",
            || {
                let step = |step: &str| self.shell.ok(&format!("hpcsite suite upgrade {step}"));
                step("begin")?;
                self.shell
                    .refused("hpcsite suite shift escha", "being upgraded")?;
                step("next").and_then(|_| step("rollback"))?;
                self.awaits(".clusters[0].cluster", "kesch")?;
                step("next")?;
                self.shell
                    .refused("hpcsite suite upgrade next", "on time there")?;
                self.cycle("third", "")?;
                self.awaits_cycle("third", "on_time escha")?;
                step("next").and_then(|_| step("next"))?;
                self.awaits("[.upgrade, .clusters[].fit] | tostring", "[null,true,true]")
            },
        )
    }

    fn maintenance(&self) -> Result<()> {
        check(
            "a window keeps long jobs off Slurm's nodes, and lets short ones through",
            || {
                self.declare(&format!(
                    "[maintenance.disks]\nstarts = '{}'\nlasts = '1h'\nabout = 'New disks.'\n",
                    shown(1800)
                ))?;
                self.kesch.awaits(
                    "scontrol -o show reservation | grep -c 'hpcsite-disks.*MAINT'",
                    "1",
                )?;
                self.kesch.ok("sbatch -A weather -t60 --wrap true && sbatch -A weather -t5 --wait --wrap 'sleep 2'")?;
                self.kesch
                    .awaits("squeue -h -o %r | grep -c maintenance", "1")
            },
        )
    }

    fn in_home(&self, home: &str) -> Shell {
        self.shell.with("HPCSITE_HOME", self.scratch.join(home))
    }

    fn restore(&self) -> Result<()> {
        check(
            "an early backup, restored in an empty home, catches up from both clusters",
            || {
                let used = "hpcsite slurm sync > /dev/null && hpcsite project show weather --json | jq .balance.used_su";
                let seconds = "sacct -anXPD -S now-1hours -o CPUTimeRAW | awk '{ sum += $1 } END { print sum }'";
                self.kesch
                    .awaits("sacct -anX -s RUNNING -S now -E now", "")?;
                let sum = |shell: &Shell| Ok::<u64, anyhow::Error>(shell.ok(seconds)?.parse()?);
                let expected = (sum(&self.kesch)? + sum(&self.escha.shell)?).to_string();
                self.shell.awaits(used, &expected)?;
                self.shell.ok("hpcsite down")?;
                let restored = self.in_home("third");
                restored.ok("hpcsite restore early.tar && hpcsite up")?;
                restored.awaits(used, &expected)?;
                restored
                    .ok("hpcsite wallet audit && hpcsite down")
                    .map(drop)
            },
        )
    }

    fn failover(&self) -> Result<()> {
        check(
            "a login node and an agent find the promoted standby",
            || {
                let port = free_ports(2)?.start;
                let values: [(_, &dyn std::fmt::Display); _] = [
                    ("port", &port),
                    ("agents", &(port + 1)),
                    ("folder", &self.shell.folder().display()),
                ];
                let site = self.site.borrow().clone()
                    + &fill(include_str!("../../files/duty/pair.toml"), &values);
                self.shell.write("../home/site.toml", &site)?;
                self.shell.ok("hpcsite up && hpcsite node key kesch1 keys && mkdir ../second && cp ../home/site.toml ../second && cp ../home/site.toml .")?;
                let (second, elsewhere) = (
                    self.in_home("second"),
                    self.in_home("none").with("HPCSITE_SITE", "site.toml"),
                );
                second.ok("hpcsite standby")?;
                self.shell
                    .awaits("hpcsite status --json | jq .standby.following", "true")?;
                let agent = "exec hpcsite node agent --node kesch1 --key keys/*";
                self.scratch
                    .start("agent", elsewhere.command("sh").args(["-c", agent]))?;
                let heard = "hpcsite node status kesch1 --json | jq '.[0].heard // 0'";
                self.shell
                    .awaits(&format!("{heard} | grep -c '^[1-9]'"), "1")?;
                self.shell.ok("hpcsite project add late --member games --grant 7 && kill -9 $(cat ../home/centre.pid)")?;
                second.ok("hpcsite promote --other-is-off")?;
                let member = elsewhere.as_user("games");
                member.prints(
                    "hpcsite project show late --json | jq .balance.remaining_su",
                    "7",
                )?;
                second.awaits(&format!("{heard} | jq '. > {}'", Time::now().0), "true")?;
                self.shell.refused("hpcsite up", "has taken over")?;
                self.shell
                    .prints("xargs < ran", "first kesch second escha third escha")
            },
        )
    }
}
