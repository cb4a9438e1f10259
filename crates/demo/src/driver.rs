//! Drives a centre as the daemon does, on a clock of its own.

use std::path::Path;

use centre::{Answer, Centre, Fault, Host, Order, is_read};
use protocol::{Details, Operation, Person, Raw, Submission};
use sched::Ask;
use site::{ProjectName, Site, Time, UserName};
use store::Store;

use crate::Result;

pub struct Driver {
    pub centre: Centre,
    pub now: Time,
    /// Who started the demonstration, and administers it.
    pub caller: Person,
    work_dir: Raw,
}

impl Driver {
    pub fn new(site_file: &str, caller: &Person, work_dir: &Path, now: Time) -> Result<Driver> {
        let site = Site::parse(site_file).expect("the demonstration's site file is valid");
        let host = Host {
            owner: caller.clone(),
            boot: engine::boot_id(),
            started: now,
        };
        let (centre, _) = Centre::open(Store::in_memory()?, site, site_file, host, now)?;
        Ok(Driver {
            centre,
            now,
            caller: caller.clone(),
            work_dir: Raw(work_dir.as_os_str().as_encoded_bytes().to_vec()),
        })
    }

    pub fn person(&self, user: &UserName) -> Person {
        Person {
            name: user.clone(),
            ..self.caller
        }
    }

    pub fn call<O: Operation>(
        &mut self,
        user: &UserName,
        operation: O,
    ) -> std::result::Result<O::Reply, Fault> {
        let (request, person) = (operation.into(), self.person(user));
        let reply = match is_read(&request) {
            false => self.centre.change(&person, request, self.now)?,
            true => match self.centre.read(&person, &request, self.now)? {
                Answer::Now(reply) => reply,
                Answer::Deferred(read) => read(self.centre.store())?,
                Answer::NotYet(job) => unreachable!("nothing here waits for job {job}"),
                Answer::Errand(..) => unreachable!("nothing here runs another program"),
            },
        };
        Ok(O::reply(reply).expect("an operation gets its own reply"))
    }

    pub fn administer<O: Operation>(&mut self, operation: O) -> Result<O::Reply> {
        Ok(self.call(&self.caller.name.clone(), operation)?)
    }

    /// Starts whatever can start, and returns what the engine must do.
    pub fn turn(&mut self) -> Result<Vec<Order>> {
        self.centre.schedule(self.now)?;
        Ok(self.centre.commit()?.orders)
    }

    /// A job that does nothing for most of its time limit, should it ever really run.
    pub fn job(&self, name: &str, project: &ProjectName, ask: Ask) -> Submission {
        let script = format!(
            include_str!("job.sh.in"),
            seconds = ask.time_limit.unwrap_or_default().0 / 10 * 9
        );
        let mut submission = Submission {
            name: name.to_owned(),
            project: Some(project.to_string()),
            script: script.as_str().into(),
            details: Details {
                ask,
                command: format!("{name}.sh").as_str().into(),
                submit_dir: self.work_dir.clone(),
                work_dir: self.work_dir.clone(),
                umask: 0o077,
                ..Details::default()
            },
            ..Submission::default()
        };
        submission.set_environment([("PATH", "/usr/bin:/bin")]);
        submission
    }

    /// Without another turn, so that what is pending is left for the daemon to start.
    pub fn into_store(mut self) -> Result<Store> {
        self.centre.commit()?;
        Ok(self.centre.into_store())
    }
}
