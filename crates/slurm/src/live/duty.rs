//! What production suites ask of a cluster: its nodes, its reservations, and one job by its name.

use std::collections::BTreeSet;

use sched::{JobId, Reservation};
use site::{NodeName, ReservationName, Time, UserName, hostlist};

use super::{Slurm, SlurmError};

/// A node in one of its partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seat {
    pub node: NodeName,
    pub partition: String,
    pub features: Vec<String>,
}

/// A job that is running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tenant {
    pub job: JobId,
    pub user: UserName,
    pub nodes: BTreeSet<NodeName>,
    pub until: Time,
    pub reservation: Option<ReservationName>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub job: JobId,
    pub started: Option<Time>,
    /// When it ended, and its state then, as Slurm spells it.
    pub ended: Option<(Time, String)>,
}

fn nodes(list: &str) -> Option<BTreeSet<NodeName>> {
    let names = hostlist::expand(list).unwrap_or_default().into_iter();
    names.map(|name| name.parse().ok()).collect()
}

pub fn rows<T, const N: usize>(
    text: &str,
    row: impl Fn([&str; N]) -> Option<T>,
) -> Result<Vec<T>, String> {
    let read = |line: &str| {
        let fields = Vec::from_iter(line.splitn(N, '|').map(str::trim))
            .try_into()
            .ok();
        fields
            .and_then(&row)
            .ok_or_else(|| format!("{} is not a row", site::text::quoted(line)))
    };
    text.lines().map(read).collect()
}

pub fn reservation(line: &str) -> Option<Reservation> {
    let value = |key: &str| {
        line.split(' ')
            .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    };
    let time = |key| value(key)?.parse().ok().map(Time);
    Some(Reservation {
        name: value("ReservationName")?.parse().ok()?,
        start: time("StartTime")?,
        end: time("EndTime")?,
        nodes: nodes(value("Nodes")?)?,
        users: Vec::new(),
        projects: Vec::new(),
        maintenance: value("Flags")?.split(',').any(|flag| flag == "MAINT"),
    })
}

pub fn sighting([job, state, start, end, nodes]: [&str; 5]) -> Option<Sighting> {
    const LIVE: [&str; 9] = [
        "PENDING",
        "RUNNING",
        "CONFIGURING",
        "COMPLETING",
        "SUSPENDED",
        "RESIZING",
        "STAGE_OUT",
        "SIGNALING",
        "STOPPED",
    ];
    let (state, time) = (state.split(' ').next()?, |text: &str| {
        text.parse().ok().map(Time)
    });
    let has_run =
        state != "PENDING" && (LIVE.contains(&state) || !["", "None assigned"].contains(&nodes));
    Some(Sighting {
        job: JobId(job.parse().ok()?),
        started: time(start).filter(|_| has_run),
        ended: time(end)
            .filter(|_| !LIVE.contains(&state))
            .map(|end| (end, state.to_owned())),
    })
}

pub fn seat([node, partition, features]: [&str; 3]) -> Option<Seat> {
    Some(Seat {
        node: node.parse().ok()?,
        partition: partition.to_owned(),
        features: features.split(',').map(str::to_owned).collect(),
    })
}

pub fn tenant([job, user, list, until, reservation]: [&str; 5]) -> Option<Tenant> {
    Some(Tenant {
        job: JobId(job.parse().ok()?),
        user: user.parse().ok()?,
        nodes: nodes(list)?,
        until: until.parse().map_or(Time::NEVER, Time),
        reservation: reservation.parse().ok(),
    })
}

impl Slurm {
    pub fn seats(&self) -> Result<Vec<Seat>, SlurmError> {
        let args = ["--noheader", "--all", "--Node", "--format=%N|%R|%f"];
        self.parsed("sinfo", &args, |text| rows(text, seat))
    }

    pub fn tenants(&self) -> Result<Vec<Tenant>, SlurmError> {
        let args = [
            "--noheader",
            "--all",
            "--states=RUNNING,SUSPENDED",
            "--format=%A|%u|%N|%e|%v",
        ];
        self.parsed("squeue", &args, |text| rows(text, tenant))
    }

    /// Without who may use them. One of licences alone is left out.
    pub fn reservations(&self) -> Result<Vec<Reservation>, SlurmError> {
        let listed = self.output("scontrol", &["--oneliner", "show", "reservation"])?;
        Ok(listed.lines().filter_map(reservation).collect())
    }

    /// Makes a reservation, whatever runs on its nodes, or changes the nodes and the end of one that
    /// `exists`. Slurm is not to choose other nodes by itself.
    pub fn impose(&self, wanted: &Reservation, exists: bool) -> Result<(), SlurmError> {
        let mut args = vec![
            if exists { "update" } else { "create" }.to_owned(),
            format!("ReservationName={}", wanted.name),
            format!("Nodes={}", hostlist::fold(&wanted.nodes)),
            format!("EndTime=uts{}", wanted.end.0),
        ];
        if !exists {
            let flags = if wanted.maintenance {
                "MAINT"
            } else {
                "STATIC_ALLOC"
            };
            args.push(format!("Flags=IGNORE_JOBS,{flags}"));
            args.push(match wanted.start > Time::now() {
                true => format!("StartTime=uts{}", wanted.start.0),
                false => "StartTime=now".to_owned(),
            });
            args.extend(wanted.users.iter().map(|user| format!("Users={user}")));
        }
        self.output("scontrol", &args).map(drop)
    }

    pub fn lift(&self, name: &ReservationName) -> Result<(), SlurmError> {
        let args = ["delete", &format!("ReservationName={name}")];
        self.output("scontrol", &args).map(drop)
    }

    /// A user's job of this name that the controller remembers.
    pub fn remembered(&self, user: &UserName, name: &str) -> Result<Option<Sighting>, SlurmError> {
        let (user, name) = (format!("--user={user}"), format!("--name={name}"));
        let args = [
            "--noheader",
            "--all",
            "--states=all",
            &user,
            &name,
            "--format=%A|%T|%S|%e|%N",
        ];
        self.parsed("squeue", &args, |text| Ok(rows(text, sighting)?.pop()))
    }

    /// The same from accounting, which hears later and remembers longer.
    pub fn recorded(
        &self,
        user: &UserName,
        name: &str,
        since: Time,
    ) -> Result<Option<Sighting>, SlurmError> {
        let (user, name) = (format!("--user={user}"), format!("--name={name}"));
        let since = format!("--starttime=uts{}", since.0);
        let args = [
            "-XnP",
            &user,
            &name,
            &since,
            "--format=JobIDRaw,State,Start,End,NodeList",
        ];
        self.parsed("sacct", &args, |text| Ok(rows(text, sighting)?.pop()))
    }

    /// Sends a running job back to the queue or, if it cannot go back, cancels it.
    pub fn displace(&self, job: JobId) -> Result<(), SlurmError> {
        let job = job.to_string();
        match self.output("scontrol", &["requeue", &job]) {
            Err(SlurmError::Failed { said, .. })
                if said.contains("disabled") || said.contains("batch") =>
            {
                self.output("scancel", &[&job]).map(drop)
            }
            other => other.map(drop),
        }
    }

    /// Cancels a job only if it is still waiting.
    pub fn withdraw(&self, job: JobId) -> Result<(), SlurmError> {
        self.output("scancel", &["--state=PENDING", &job.to_string()])
            .map(drop)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_job_that_keeps_its_nodes_has_not_ended() {
        for (state, has_ended) in [("STOPPED", false), ("SIGNALING", false), ("TIMEOUT", true)] {
            let seen = super::sighting(["7", state, "100", "160", "n1"]).unwrap();
            assert_eq!(seen.ended.is_some(), has_ended, "{state}");
        }
    }
}
