//! A centre that begins on one machine and moves to a real Slurm, which runs from the files that
//! hpcsite rendered. `games` is in project `p1`, and `daemon` in `p2`.

mod portal;

use std::path::Path;

use anyhow::{Context, Result, ensure};

use self::portal::Portal;
use super::{check, mpi};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::{Shell, eventually, fill};
use crate::slurm::Slurm;
use crate::workspace;

/// Jobs that run to their limit of one minute, so that each has one right price on either engine.
const MINUTE_JOBS: [(&str, &str); 4] = [
    ("-p compute -n20 -w tara-c-001", "20"),
    ("-p memory -n3 -w tara-m-001", "3.75"),
    ("-p memory-preempt -n1 -w tara-m-001", "0.5"),
    ("-p gpu --gres=gpu:1", "130"),
];

pub fn run(binary: &Path) -> Result<()> {
    let twin = Scratch::new()?;
    let twin = Centre::embedded(&twin, binary, &site("embedded"))?.shell;
    let twins_jobs = start_minute_jobs(&twin)?;

    let scratch = Scratch::new()?;
    let (slurm, centre) = outgrow_one_machine(&scratch, binary)?;
    let lab = Lab {
        member: centre.shell.as_user("games"),
        stranger: centre.shell.as_user("daemon"),
        scratch: &scratch,
        slurm,
        centre,
    };
    let story = || {
        let jobs = start_minute_jobs(&lab.member)?;
        let portal = Portal::new(&lab)?;
        let early_jobs = portal.jobs()?;
        lab.configuration()?;
        lab.wallets()?;
        lab.mpi()?;
        lab.login_node()?;
        lab.preemption()?;
        lab.outages()?;
        lab.roll_back()?;
        portal.project_life()?;
        portal.forgotten(&early_jobs)?;
        check("four jobs are charged the same on both engines", || {
            await_prices(&twin, &twins_jobs)?;
            await_prices(&lab.member, &jobs)
        })?;
        check(
            "Slurm itself counts one core of memory-preempt as 0.50",
            || {
                let billing = format!("sacct -nXP -o AllocTRES -j {} | cut -d, -f1", jobs[2]);
                lab.member.prints(&billing, "billing=50")
            },
        )?;
        lab.books()?;
        portal.utilisation()?;
        lab.course()
    };
    story().map_err(|error| scratch.with_logs(error))
}

/// A centre on a Slurm that it configured and manages, with no projects yet.
pub fn start<'a>(scratch: &'a Scratch, binary: &Path) -> Result<(Slurm<'a>, Centre<'a>)> {
    let slurm = Slurm::prepare(scratch)?;
    let centre = Centre::new(scratch, slurm.shell.clone(), binary)?;
    let private = slurm.fill(include_str!("../../../files/slurm/private.toml"));
    centre.write_site(&(site("slurm") + &private))?;
    centre.shell.ok("hpcsite slurm render ../etc")?;
    slurm.start()?;
    centre.up()?;
    Ok((slurm, centre))
}

fn site(engine: &str) -> String {
    fill(
        include_str!("../../../files/slurm/tara.toml"),
        &[("engine", &engine)],
    )
}

fn outgrow_one_machine<'a>(scratch: &'a Scratch, binary: &Path) -> Result<(Slurm<'a>, Centre<'a>)> {
    let facts = "hpcsite project list --json | jq -c 'map({name, members, balance})'; \
                 hpcsite wallet statement p1 --json | jq -c .lines";
    let small = Centre::new(scratch, scratch.shell(), binary)?;
    small.write_site(&site("embedded"))?;
    small.up()?;
    small
        .shell
        .ok("hpcsite project add p1 --member games --grant 100000")?;
    small
        .shell
        .ok("hpcsite project add p2 --member daemon --grant 1")?;
    small
        .shell
        .as_user("games")
        .ok("hpcsite srun -n20 sleep 2")?;
    small.shell.awaits("hpcsite squeue -h", "")?;
    let before = small.shell.ok(facts)?;
    small.shell.ok("hpcsite down")?;

    check(
        "a centre moves to Slurm with its projects, balances and history",
        || {
            let (slurm, centre) = start(scratch, binary)?;
            centre.shell.ok("hpcsite slurm sync")?;
            centre.shell.prints(facts, &before)?;
            let members = "sshare -nPU -a -A p1,p2 -o Account,User | xargs";
            centre.shell.awaits(members, "p1|games p2|daemon")?;
            Ok((slurm, centre))
        },
    )
}

fn start_minute_jobs(shell: &Shell) -> Result<Vec<String>> {
    let start = |(options, _): &(&str, &str)| submit(shell, &format!("-t1 {options}"), "sleep 600");
    MINUTE_JOBS.iter().map(start).collect()
}

fn await_prices(shell: &Shell, jobs: &[String]) -> Result<()> {
    jobs.iter().zip(MINUTE_JOBS).try_for_each(|(job, (_, su))| {
        shell.awaits(
            &receipt(job, r#""\(.state) \(.su)""#),
            &format!("TIMEOUT {su}"),
        )
    })
}

fn submit(shell: &Shell, options: &str, command: &str) -> Result<String> {
    shell.ok(&format!("sbatch --parsable {options} --wrap '{command}'"))
}

/// The line that picks from a job's receipt with `jq`.
fn receipt(job: &str, filter: &str) -> String {
    format!("hpcsite job receipt {job} --json | jq -r '{filter}'")
}

struct Lab<'a> {
    scratch: &'a Scratch,
    slurm: Slurm<'a>,
    centre: Centre<'a>,
    member: Shell,
    stranger: Shell,
}

impl Lab<'_> {
    fn configuration(&self) -> Result<()> {
        let admin = &self.centre.shell;
        check(
            "apply changes a live Slurm, and a second apply changes nothing",
            || {
                admin
                    .ok("sed -i '0,/max_time = \"5d\"/s//max_time = \"4d\"/' ../home/site.toml")?;
                admin.ok("hpcsite slurm plan | grep MaxTime")?;
                admin.ok("hpcsite slurm apply")?;
                admin.awaits("sinfo -h -p compute -o %l", "4-00:00:00")?;
                let state = "stat -c '%n %i %y' ../etc/*; sacctmgr -nP show transactions | wc -l";
                let before = admin.ok(state)?;
                admin.ok("hpcsite slurm apply")?;
                admin.prints(state, &before)
            },
        )?;
        check("link shadows none of Slurm's commands", || {
            admin.ok("hpcsite link ../bin")?;
            admin.prints("ls ../bin | xargs", "hpcsite sbalance sinteract")
        })
    }

    /// Slurm's parser accepts a state folder below a plain file, and its controller dies of it.
    fn roll_back(&self) -> Result<()> {
        let admin = self
            .centre
            .shell
            .with("RESTART", workspace::file("slurm/restart.sh"));
        check(
            "apply puts the files back if the controller dies, and no job is lost",
            || {
                let job = submit(&self.member, "-n2", "until [ -e go ]; do sleep 0.2; done")?;
                admin.awaits(&format!("squeue -h -j {job} -o %T"), "RUNNING")?;
                let before = admin.ok("sha256sum ../etc/*.conf")?;
                admin.ok(
                    r#"sed 's|/state"|/password/state"|' ../home/site.toml > fatal.toml &&
                   echo "restart = ['$RESTART']" >> fatal.toml"#,
                )?;
                admin.refused(
                    "hpcsite slurm apply --site fatal.toml --timeout 12s",
                    "the former files are back, and the controller answers",
                )?;
                admin.ok("grep 'fatal.*password/state' ../log/slurmctld")?;
                admin.prints("sha256sum ../etc/*.conf", &before)?;
                admin.ok("touch go")?;
                admin.awaits(&receipt(&job, ".state"), "COMPLETED")
            },
        )
    }

    fn wallets(&self) -> Result<()> {
        let admin = &self.centre.shell;
        check(
            "a member cannot spend through another project's account or QoS",
            || {
                self.stranger
                    .refused("sbatch -A p1 --wrap true", "Invalid account")?;
                self.stranger
                    .refused("sbatch --qos=p1 --wrap true", "Invalid qos")?;
                self.stranger
                    .refused("sbatch --qos=normal --wrap true", "Invalid qos")
            },
        )?;
        let job = check(
            "Slurm holds back an empty wallet's job while hpcsite is down",
            || {
                admin.ok("hpcsite down")?;
                let job = submit(&self.stranger, "-n2 -t10", "true")?;
                admin.awaits(&format!("squeue -h -j {job} -o %r"), "QOSGrpBillingMinutes")?;
                self.centre.up()?;
                Ok(job)
            },
        )?;
        check(
            "job why names the wallet, and the job runs after a top-up",
            || {
                self.stranger
                    .ok(&format!("hpcsite job why {job} | grep 'p2.* SU'"))?;
                admin.ok("hpcsite wallet grant p2 19")?;
                self.stranger.awaits(&receipt(&job, ".state"), "COMPLETED")
            },
        )
    }

    fn course(&self) -> Result<()> {
        check(
            "a course's nodes are reserved in Slurm until it is cancelled",
            || {
                let shell = &self.centre.shell;
                shell.ok("day=$(date -d '3 days' +%F); hpcsite course add class --title Class --level entry --starts ${day}T09:00 --ends ${day}T12:00 --su 100 --nodes 1")?;
                let booked = "scontrol -o show reservations | grep -oE '(NodeCnt|Accounts|Duration)=[^ ]*' | xargs";
                shell.awaits(booked, "Duration=03:00:00 NodeCnt=1 Accounts=class")?;
                shell.ok("hpcsite course cancel class")?;
                shell.awaits(
                    "scontrol show reservations",
                    "No reservations in the system",
                )
            },
        )
    }

    fn mpi(&self) -> Result<()> {
        if !self.slurm.has_pmix()? {
            return check("this Slurm has no PMIx, so srun offers PMI-2", || {
                let ranks = "srun -N2 printenv PMI_RANK | sort | xargs";
                self.member.prints(ranks, "0 1")
            });
        }
        check("srun starts Open MPI on two nodes, over PMIx", || {
            mpi::compile(&self.centre.shell, "openmpi")?;
            // Both nodes are this host, so their shared memory would have the same name.
            let shell = self.member.with("OMPI_MCA_btl", "self,tcp");
            let shell = shell.with("OMPI_MCA_btl_tcp_if_include", "lo");
            let job = "sbatch -QW -o ranks -N2 --ntasks-per-node=2 --wrap 'srun ./ranks.openmpi'";
            shell.prints(&format!("{job}; cat ranks"), "ranks=4 sum=6 nodes=2")
        })
    }

    /// A login node has the site file and the MUNGE key, but not the centre's home.
    fn login_node(&self) -> Result<()> {
        let login = |shell: &Shell| {
            let shell = shell.with("HPCSITE_HOME", self.scratch.join("elsewhere"));
            shell.with("HPCSITE_SITE", self.scratch.join("home/site.toml"))
        };
        let (member, stranger) = (login(&self.member), login(&self.stranger));
        check(
            "run, sbalance and job why work from a login node, over MUNGE",
            || {
                member.write(
                    "hello.sh",
                    "#!/bin/sh\necho \"job $SLURM_JOB_ID\"\nexit 3\n",
                )?;
                let ran = member.run("hpcsite run hello.sh")?;
                let said = format!("{}{}", ran.stdout, ran.stderr);
                ensure!(
                    ran.status == 3 && said.contains(" SU"),
                    "run exited {}: {said}",
                    ran.status
                );
                let job = ran
                    .stdout
                    .lines()
                    .find_map(|line| line.strip_prefix("job "));
                let job = job.with_context(|| format!("no output from the job: {said}"))?;
                member.prints(
                    &format!("hpcsite job why {job} --json | jq -r .state"),
                    "FAILED",
                )?;
                member.prints("sbalance | grep -ow 'p[12]'", "p1")?;
                stranger.prints("sbalance | grep -ow 'p[12]'", "p2")?;
                stranger.refused(&format!("hpcsite job receipt {job}"), "another project")?;
                stranger.refused("hpcsite wallet grant p2 1000", "administrator")
            },
        )
    }

    fn preemption(&self) -> Result<()> {
        let states = r#"[.runs[].state] | join(" ")"#;
        check(
            "a preempted job is requeued, and pays for the time it used",
            || {
                let place = "-w tara-m-002 --exclusive";
                let victim = submit(
                    &self.member,
                    &format!("-p memory-preempt {place}"),
                    "sleep 600",
                )?;
                self.member.awaits(&receipt(&victim, ".held_su"), "960")?;
                self.member
                    .ok(&format!("sleep 1; sbatch -W -p memory {place} --wrap true"))?;
                self.member.awaits(&receipt(&victim, states), "PREEMPTED")?;
                self.member
                    .prints(&format!("squeue -h -j {victim} -o %T"), "PENDING")?;
                self.member.ok(&format!("scancel {victim}"))?;
                let is_right = ".su > 0 and (.su * 60 | round) == 96 * .runs[0].elapsed_s";
                self.member.prints(&receipt(&victim, is_right), "true")
            },
        )?;
        check("both runs of a requeued job are charged", || {
            let job = submit(
                &self.member,
                "-n6",
                "sleep 2; [ $SLURM_RESTART_COUNT ] || sleep 600",
            )?;
            let admin = &self.centre.shell;
            admin.awaits(&receipt(&job, states), "RUNNING")?;
            admin.ok(&format!("sleep 1; scontrol requeue {job}"))?;
            // Slurm would leave it for two minutes.
            admin.awaits(&format!("squeue -h -j {job} -o %T"), "PENDING")?;
            admin.ok(&format!("scontrol update JobId={job} StartTime=now"))?;
            admin.awaits(&receipt(&job, states), "REQUEUED COMPLETED")?;
            let is_right =
                "all(.runs[]; .su > 0) and (.su * 10 | round) == ([.runs[].elapsed_s] | add)";
            admin.prints(&receipt(&job, is_right), "true")
        })
    }

    fn outages(&self) -> Result<()> {
        let admin = &self.centre.shell;
        let once = r#""\(.state) \(.runs | length) \(.su > 0)""#;
        check(
            "an outage of slurmdbd changes no balance, and loses no run",
            || {
                let balance = "hpcsite project show p1 --json | jq -c .balance";
                self.scratch.stop("slurmdbd");
                admin.refused("hpcsite slurm sync", "sacct")?;
                let before = admin.ok(balance)?;
                let job = submit(&self.member, "--wait", "sleep 2")?;
                admin.refused("hpcsite slurm sync", "sacct")?;
                admin.prints(
                    "hpcsite status --json | jq '.slurm[0].stale_s >= 2'",
                    "true",
                )?;
                admin.prints(balance, &before)?;
                self.slurm.start_slurmdbd()?;
                admin.awaits(&receipt(&job, once), "COMPLETED 1 true")
            },
        )?;
        check(
            "a run that comes and goes while hpcsite is dead is charged",
            || {
                admin.ok(&format!("kill -9 {}", self.centre.status("pid")?))?;
                let job = submit(&self.member, "--wait", "sleep 2")?;
                eventually(|| self.centre.up())?;
                admin.awaits(&receipt(&job, once), "COMPLETED 1 true")
            },
        )
    }

    fn books(&self) -> Result<()> {
        let admin = &self.centre.shell;
        check("reading all history again changes nothing", || {
            admin.awaits("squeue -h", "")?;
            admin.ok("hpcsite slurm sync")?;
            admin.prints(
                "hpcsite slurm sync --full --json | jq '.runs.new + .runs.changed'",
                "0",
            )
        })?;
        check(
            "the audit passes, and the ledger agrees with bill on Slurm's own dump",
            || {
                let charged = admin.ok(
                    "hpcsite wallet audit --json | jq '[.slurm[].charged_su] | add * 1000 | round'",
                )?;
                admin.ok("sacct -aXDP -S now-1day -E now -o ALL > dump")?;
                admin.prints(
                    "hpcsite bill dump --timezone UTC --json | jq '.total_su * 1000 | round'",
                    &charged,
                )
            },
        )
    }
}
