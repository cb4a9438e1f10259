//! The portal and the API, when the jobs and the limits are Slurm's.

use anyhow::{Result, ensure};
use serde_json::json;
use site::{Seconds, Time};

use super::{Lab, check, submit};
use crate::shell::{Shell, fill};
use crate::workspace;

const SCRIPT: &str =
    "#!/bin/sh\n#SBATCH --output=said-%j\necho \"$(id -un) has $SLURM_NTASKS tasks\"\n";
const SAID: &str = "games has 2 tasks";

/// Each shell has a token of its user's, for `api.sh`.
pub struct Portal<'a> {
    lab: &'a Lab<'a>,
    admin: Shell,
    member: Shell,
    stranger: Shell,
}

fn output(job: &str) -> String {
    format!("api.sh GET /jobs/{job}/output | jq -r .text")
}

fn state(job: &str) -> String {
    format!("api.sh GET /jobs/{job} | jq -r .job.state")
}

fn reason(job: &str) -> String {
    format!("squeue -h -j {job} -o %r")
}

impl<'a> Portal<'a> {
    pub fn new(lab: &'a Lab<'a>) -> Result<Portal<'a>> {
        // The workspace may be closed to the other users.
        let script = workspace::file("slurm/api.sh");
        std::fs::copy(script, lab.scratch.join("work/api.sh"))?;
        let with_token = |shell: &Shell| -> Result<Shell> {
            let add = "hpcsite token add lab --scope read,jobs,projects,money,admin";
            let shell = shell.with("TOKEN", shell.ok(add)?);
            let shell = shell.with("PORTAL", lab.centre.portal()?);
            Ok(shell.with_programs(shell.folder()))
        };
        Ok(Portal {
            lab,
            admin: with_token(&lab.centre.shell)?,
            member: with_token(&lab.member)?,
            stranger: with_token(&lab.stranger)?,
        })
    }

    /// Returns a job that has run and one that was cancelled first, for [`Portal::forgotten`].
    pub fn jobs(&self) -> Result<[String; 2]> {
        let member = &self.member;
        let job = check("the API prices a job, and submits it as its user", || {
            let price = self.launch(&["-n2", "-t3"], true, "[.job, .quote.su, .start > 0]");
            ensure!(price? == "[null,6,true]");
            let job = self.launch(&["-n2", "-t3"], false, ".job")?;
            member.awaits(&state(&job), "COMPLETED")?;
            member.prints(&output(&job), SAID)?;
            self.stranger.refused(&output(&job), "another project")?;
            Ok(job)
        })?;
        let held = check(
            "pages show Slurm's queue, nodes and reasons, and a job is cancelled",
            || {
                let held = self.launch(&["--hold", "--job-name=patient"], false, ".job")?;
                let page = |path: &str| format!("curl -fsS -b cookies $PORTAL{path}");
                member.ok("curl -fsS -c cookies $(hpcsite login)")?;
                member.ok(&format!("{} | grep patient", page("/queue")))?;
                member.ok(&format!(
                    "{} | grep -i held",
                    page(&format!("/jobs/{held}"))
                ))?;
                member.ok(&format!(
                    "{} | grep '{SAID}'",
                    page(&format!("/jobs/{job}"))
                ))?;
                member.ok(&format!("{} | grep memory-preempt", page("/free")))?;
                let free = "api.sh GET /partitions | jq '.items[] | select(.partition == \"compute\").free_cores'";
                member.awaits(free, &member.ok("sinfo -h -p compute -o %C | cut -d/ -f2")?)?;
                let cancel = format!("api.sh POST /jobs/{held}/cancel");
                self.stranger.refused(&cancel, "another project")?;
                member.ok(&cancel)?;
                member.prints(&state(&held), "CANCELLED").map(|()| held)
            },
        )?;
        Ok([job, held])
    }

    pub fn forgotten(&self, [job, held]: &[String; 2]) -> Result<()> {
        let member = &self.member;
        check(
            "a job that the controller has forgotten has its output, and can be resubmitted",
            || {
                member.awaits(
                    &format!("squeue -h -t all -o %i | sed -n '/^{job}$/p; /^{held}$/p'"),
                    "",
                )?;
                member.prints(&state(held), "CANCELLED")?;
                member.prints(&output(job), SAID)?;
                let again = member.ok(&format!("api.sh POST /jobs/{job}/resubmit | jq .job"))?;
                ensure!(again != *job);
                member.awaits(&output(&again), SAID)
            },
        )
    }

    /// `games` leads `p3`, and `daemon` is in it.
    pub fn project_life(&self) -> Result<()> {
        let (admin, lead, member) = (&self.admin, &self.member, &self.stranger);
        let members = "sshare -nPU -a -A p3 -o User | xargs";
        check("an approved proposal reaches Slurm", || {
            let ask = json!({ "project": "p3", "description": "Rain", "case": "It falls.", "su": 500, "members": ["daemon"] });
            let id = lead.ok(&format!("api.sh POST /proposals '{ask}' | jq .id"))?;
            admin.ok(&format!("api.sh POST /proposals/{id}/approve"))?;
            admin.awaits(members, "daemon games")
        })?;
        check(
            "a member's cap holds their job back until it is lifted",
            || {
                let cap =
                    |su| format!("api.sh PUT /projects/p3/members/daemon/cap '{{\"su\": {su}}}'");
                lead.ok(&cap("5"))?;
                admin.ok("hpcsite slurm sync")?;
                let job = submit(member, "-A p3 -t6", "true")?;
                member.awaits(&reason(&job), "AssocMaxBillingMinutesPerJob")?;
                member.ok(&format!("hpcsite job why {job} | grep -w cap"))?;
                member.awaits(&state(&submit(member, "-A p3 -t5", "true")?), "COMPLETED")?;
                lead.ok(&cap("null"))?;
                member.awaits(&state(&job), "COMPLETED")
            },
        )?;
        check(
            "someone who leaves loses their waiting job, their token and their place",
            || {
                let job = submit(member, "-A p3 --hold", "true")?;
                admin.ok("hpcsite project leave daemon")?;
                admin.awaits(&state(&job), "CANCELLED")?;
                admin.awaits(members, "games")?;
                member.refused("sbatch -A p3 --wrap true", "Invalid account")?;
                member.refused("api.sh GET /me", "revoked")
            },
        )?;
        check(
            "an expired project starts nothing, and nor does a closed one",
            || {
                let ends = json!({ "ends": Time::now() + Seconds(2) });
                admin.ok(&format!("api.sh PATCH /projects/p3 '{ends}'"))?;
                admin.awaits("api.sh GET /projects/p3 | jq -r .stage", "expired")?;
                let first = self.starts_nothing("expired")?;
                admin.ok("api.sh POST /projects/p3/close")?;
                admin.awaits(&state(&first), "CANCELLED")?;
                let second = self.starts_nothing("closed")?;
                admin.ok(&format!("scancel {second}")).map(drop)
            },
        )
    }

    /// Returns the job that waits.
    fn starts_nothing(&self, stage: &str) -> Result<String> {
        self.admin.ok("hpcsite slurm sync")?;
        let job = json!({ "script": SCRIPT, "options": ["-Ap3"], "folder": "/" });
        self.member
            .refused(&format!("api.sh POST /jobs '{job}'"), stage)?;
        let job = submit(&self.member, "-A p3 -t1", "true")?;
        self.member.awaits(&reason(&job), "QOSGrpBillingMinutes")?;
        self.member
            .ok(&format!("hpcsite job why {job} | grep 'p3 is {stage}'"))?;
        Ok(job)
    }

    /// It leaves `p1` in debt.
    pub fn utilisation(&self) -> Result<()> {
        check(
            "the report allocates the same core-seconds as sreport",
            || {
                let first = (Time::now().0 / 3600 - 72) * 3600;
                let past = include_str!("../../../files/slurm/past.sql");
                self.lab.slurm.sql(&fill(past, &[("first", &first)]))?;
                // Runs reach over both of its ends.
                let (since, until) = (first + 4 * 3600, first + 14 * 3600);
                let [from, to] = [since, until].map(|time| format!("$(date -d @{time} +%FT%T)"));
                self.admin.ok(&format!(
                    "sacctmgr -i rollup {from} {to} && hpcsite slurm sync --full"
                ))?;
                let theirs = self.admin.ok(&format!(
                "sreport -nP -t seconds cluster utilization start={from} end={to} format=allocated"
            ))?;
                ensure!(theirs.parse::<u64>()? > 0, "sreport has nothing");
                let report = format!("api.sh GET '/report?since={since}&until={until}'");
                self.admin.prints(
                    &format!("{report} | jq .machine.core_use.allocated_s"),
                    &theirs,
                )
            },
        )
    }

    /// Sends [`SCRIPT`], and picks from the answer with `jq`.
    fn launch(&self, options: &[&str], test_only: bool, filter: &str) -> Result<String> {
        let folder = self.member.folder();
        let job = json!({ "script": SCRIPT, "options": options, "folder": folder, "test_only": test_only });
        self.member
            .ok(&format!("api.sh POST /jobs '{job}' | jq -c '{filter}'"))
    }
}
