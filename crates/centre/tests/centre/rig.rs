//! Drives a [`Centre`] as the daemon does.

use engine::{BootId, Ending, Event, Outcome, RunId, StoppedBy};
use hpcsite_centre::{Answer, Centre, Fault, Host, Order, is_read};
use ledger::{Balance, Period};
use protocol::*;
use sched::{Ask, JobId, JobRef};
use site::{Seconds, Site, Su, Time};
use store::Store;

pub struct Rig {
    pub centre: Centre,
    pub now: Time,
    /// What has been committed for the engine, and not yet taken.
    pub orders: Vec<Order>,
    site: String,
}

pub fn person(name: &str) -> Person {
    let uid = if name == "root" {
        0
    } else {
        name.bytes().fold(1000, |uid, byte| uid + u32::from(byte))
    };
    Person {
        name: name.parse().unwrap(),
        uid,
        gid: uid,
    }
}

pub fn job(partition: &str, tasks: u32, minutes: u64) -> Submission {
    let ask = Ask {
        partitions: vec![partition.to_owned()],
        tasks: Some(tasks),
        time_limit: Some(Seconds(minutes * 60)),
        ..Ask::default()
    };
    let details = Details {
        ask,
        work_dir: "/private".into(),
        ..Details::default()
    };
    Submission {
        name: "job".to_owned(),
        details,
        script: "#!/bin/sh\n".into(),
        ..Submission::default()
    }
}

pub fn outcome(started: Time, now: Time, ending: Ending, stopped_by: Option<StoppedBy>) -> Outcome {
    Outcome {
        started_at: started.0,
        ended_at: now.0,
        elapsed_ms: now.since(started).0 * 1000 + 999,
        ending,
        stopped_by,
        lost_because: None,
        ..Outcome::lost("")
    }
}

fn open(store: Store, site: &str, now: Time) -> (Centre, Option<Refusal>) {
    let host = Host {
        owner: person("root"),
        boot: BootId("boot".to_owned()),
        started: now,
    };
    Centre::open(
        store,
        Site::parse(site).unwrap_or_else(|errors| panic!("{errors}")),
        site,
        host,
        now,
    )
    .unwrap()
}

impl Rig {
    pub fn new(site: &str) -> Rig {
        Rig::over(Store::in_memory().unwrap(), site)
    }

    pub fn over(store: Store, site: &str) -> Rig {
        let now = Time(1_560_000_000);
        Rig {
            centre: open(store, site, now).0,
            now,
            orders: Vec::new(),
            site: site.to_owned(),
        }
    }

    /// TARA, where `ann` is in `p`, which has `grant` SU.
    pub fn tara(grant: i64) -> Rig {
        let mut rig = Rig::new(site::example("tara").unwrap());
        rig.project("p", &["ann"], grant);
        rig
    }

    /// As after `kill -9`: whatever was not committed is gone.
    pub fn restart(self) -> Rig {
        let site = self.site.clone();
        self.restart_under(&site).0
    }

    pub fn restart_under(self, site: &str) -> (Rig, Option<Refusal>) {
        let store = self.centre.into_store();
        store.roll_back().unwrap();
        let (centre, refusal) = open(store, site, self.now);
        (
            Rig {
                centre,
                orders: Vec::new(),
                site: site.to_owned(),
                ..self
            },
            refusal,
        )
    }

    pub fn project(&mut self, name: &str, members: &[&str], grant: i64) {
        let members = members.iter().map(|user| user.parse().unwrap()).collect();
        let grant = Some((Su::whole(grant), Period::ALWAYS));
        let project = AddProject {
            name: name.parse().unwrap(),
            description: String::new(),
            members,
            leads: Vec::new(),
            shares: 1,
            unlimited: false,
            grant,
            profile: Default::default(),
        };
        self.call("root", project).unwrap();
    }

    pub fn turn(&mut self) {
        self.centre.schedule(self.now).unwrap();
        self.orders.extend(self.centre.commit().unwrap().orders);
    }

    pub fn call<O: Operation>(&mut self, caller: &str, operation: O) -> Result<O::Reply, Refusal> {
        let (caller, request) = (person(caller), operation.into());
        let reply = if is_read(&request) {
            self.centre
                .read(&caller, &request, self.now)
                .and_then(|answer| match answer {
                    Answer::Now(reply) => Ok(reply),
                    Answer::Deferred(read) => read(self.centre.store()),
                    Answer::NotYet(job) => panic!("job {job} would be waited for"),
                    Answer::Errand(..) => panic!("an errand needs the daemon"),
                })
        } else {
            let reply = self.centre.change(&caller, request, self.now);
            self.turn();
            reply
        };
        match reply {
            Ok(reply) => Ok(O::reply(reply).unwrap()),
            Err(Fault::Refused(refusal)) => Err(refusal),
            Err(Fault::Store(error)) => panic!("{error}"),
        }
    }

    #[track_caller]
    pub fn submit(&mut self, caller: &str, submission: Submission) -> JobId {
        self.call(caller, submission).unwrap().id
    }

    pub fn control(&mut self, caller: &str, id: JobId, action: Action) -> Result<(), Refusal> {
        self.call(
            caller,
            Control {
                jobs: vec![JobRef::from(id).into()],
                action,
            },
        )?
        .remove(0)
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now = self.now + Seconds(seconds);
        self.turn();
    }

    pub fn view(&mut self, id: JobId) -> JobView {
        let filter = Filter {
            jobs: vec![id.into()],
            ..Filter::default()
        };
        self.call(
            "root",
            GetQueue {
                filter,
                ended: true,
                ..GetQueue::default()
            },
        )
        .unwrap()
        .remove(0)
    }

    /// The engine reports that a job's run has ended now.
    pub fn end(&mut self, id: JobId, ending: Ending, stopped_by: Option<StoppedBy>) -> Event {
        let run = self.view(id).run.unwrap();
        let event = Event::Ended(
            RunId {
                job: id.0,
                attempt: run.attempt,
            },
            outcome(run.started, self.now, ending, stopped_by),
        );
        self.centre.hear(&event, self.now).unwrap();
        self.turn();
        event
    }

    pub fn receipt(&mut self, id: JobId) -> Receipt {
        self.call("root", GetReceipt { job: id.into() }).unwrap()
    }

    pub fn balance(&mut self, project: &str) -> Balance {
        self.call("root", GetProjects::named(project)).unwrap()[0].balance
    }

    #[track_caller]
    pub fn audit(&mut self) {
        assert_eq!(self.call("root", RunAudit).unwrap().differences, []);
    }
}
