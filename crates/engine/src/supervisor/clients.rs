//! The `srun` and `salloc` processes connected to a run, and the steps they have asked for.

use std::os::unix::net::UnixStream;
use std::time::Instant;

use nix::poll::PollFd;
use nix::unistd::Pid;

use super::job::Job;
use super::placement::{self, Placement, Unplaced};
use super::step::Step;
use crate::channel::{Channel, MOST_DESCRIPTORS};
use crate::step::Request;
use crate::step::wire::{Answer, Call};
use crate::sys::Usage;
use crate::{Ending, StepRecord, StopCause, StoppedBy, Work, socket};

/// Slurm's default `MaxStepCount`.
const MOST_STEPS: usize = 40_000;
const CANCELLED: StoppedBy = StoppedBy::Request(StopCause::Cancelled);
const OVER: &str = "Job/step already completing or completed";

struct Client {
    /// `None` once it has hung up; its step may still have tasks to reap.
    channel: Option<Channel>,
    role: Role,
}

enum Role {
    /// Has asked for nothing yet, or has had its answer.
    Bystander,
    Owner,
    Waiting {
        request: Box<Request>,
        told: bool,
    },
    Running(Box<Step>),
}

pub struct Clients {
    /// In order of arrival, which is the order in which waiting steps are tried.
    clients: Vec<Client>,
    /// Indexed by step id.
    records: Vec<StepRecord>,
    news: Vec<StepRecord>,
    awaits_owner: bool,
    release: Option<Ending>,
    /// The run is ending, so nothing new may start.
    closed: bool,
    /// A step has arrived or ended since the waiting ones were last tried.
    worth_placing: bool,
}

impl Clients {
    pub fn new(job: &Job) -> Self {
        Self {
            clients: Vec::new(),
            records: Vec::new(),
            news: Vec::new(),
            awaits_owner: matches!(job.launch.work, Work::Allocation),
            release: None,
            closed: false,
            worth_placing: false,
        }
    }

    pub fn admit(&mut self, job: &Job, stream: UnixStream) {
        let allowed =
            socket::peer_uid(&stream).is_ok_and(|uid| [0, job.launch.user.uid].contains(&uid));
        let mut channel = Channel::new(stream);
        // Without descriptors to spare, the supervisor could not find the processes it must kill.
        let (_, open_files) = job.setup.open_files;
        let most = open_files / (MOST_DESCRIPTORS as u64 + 2);
        if !allowed {
            channel.send(&Answer::Refused("Access/permission denied".into()));
        } else if self.clients.len() as u64 >= most {
            let cause = format!("the job already has {most} steps running or waiting");
            channel.send(&Answer::Refused(cause));
        } else {
            self.clients.push(Client {
                channel: Some(channel),
                role: Role::Bystander,
            });
        }
    }

    pub fn fds(&self) -> impl Iterator<Item = PollFd<'_>> {
        (self.clients.iter()).filter_map(|client| client.channel.as_ref().map(Channel::poll_fd))
    }

    pub fn records(&self) -> &[StepRecord] {
        &self.records
    }

    pub fn take_news(&mut self) -> Vec<StepRecord> {
        std::mem::take(&mut self.news)
    }

    pub fn awaits_owner(&self) -> bool {
        self.awaits_owner
    }

    /// How the allocation ended, once, after its owner has let go of it.
    pub fn take_release(&mut self) -> Option<Ending> {
        self.release.take().filter(|_| !self.closed)
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.steps().filter_map(Step::next_deadline).min()
    }

    /// `ready` is in the order of [`Self::fds`].
    pub fn hear(&mut self, job: &Job, ready: &[bool]) {
        let mut clients = std::mem::take(&mut self.clients);
        let connected = clients.iter_mut().filter(|client| client.channel.is_some());
        for (client, _) in connected.zip(ready).filter(|(_, ready)| **ready) {
            client.channel.iter_mut().for_each(Channel::exchange);
            while let Some(call) = client.channel.as_mut().and_then(Channel::take) {
                match call {
                    Ok(call) => self.serve(job, client, call),
                    Err(error) => self.dismiss(client, error.to_string()),
                }
            }
            if client
                .channel
                .take_if(|channel| channel.is_closed())
                .is_some()
            {
                self.hung_up(client);
            }
        }
        self.clients = clients;
    }

    fn serve(&mut self, job: &Job, client: &mut Client, call: Call) {
        let is_open = |id| id == job.launch.run.job && !self.closed;
        match (call, &mut client.role) {
            (Call::Own { job }, Role::Bystander) if is_open(job) && self.awaits_owner => {
                self.awaits_owner = false;
                client.role = Role::Owner;
                client.tell(&Answer::Owned);
            }
            (Call::Step { job, request }, Role::Bystander) if is_open(job) => {
                client.role = Role::Waiting {
                    request,
                    told: false,
                };
                self.worth_placing = true;
            }
            (Call::Own { .. } | Call::Step { .. }, _) => self.dismiss(client, OVER.into()),
            (Call::Release { exit_code }, Role::Owner) => {
                self.release = Some(Ending::Exited(exit_code));
                client.role = Role::Bystander;
            }
            (Call::Detach, Role::Owner) => client.role = Role::Bystander,
            (Call::Task, role) => {
                let descriptors = client.channel.as_mut().map(Channel::take_descriptors);
                if let Role::Running(step) = role {
                    step.start_task(job, descriptors.unwrap_or_default());
                }
            }
            // While the run is ending, `srun` only passes on what the tasks have already been sent.
            (Call::Signal(signal), Role::Running(step)) if !self.closed => step.signal(signal),
            (Call::Cancel, Role::Running(step)) => step.stop(job, CANCELLED, 0),
            _ => {}
        }
    }

    fn dismiss(&mut self, client: &mut Client, cause: String) {
        client.tell(&Answer::Refused(cause));
        client.channel = None;
        self.hung_up(client);
    }

    fn hung_up(&mut self, client: &mut Client) {
        match &mut client.role {
            Role::Running(step) => return step.abandon(),
            Role::Owner => self.release = Some(Ending::Signalled(libc::SIGHUP)),
            Role::Bystander | Role::Waiting { .. } => {}
        }
        client.role = Role::Bystander;
    }

    /// Signals one step, or all.
    pub fn signal(&mut self, job: &Job, id: Option<u32>, signal: i32) {
        let chosen = |step: &&mut Step| step.id().is_some_and(|own| id.is_none_or(|id| id == own));
        for step in self.steps_mut().filter(chosen) {
            match signal {
                libc::SIGKILL => step.stop(job, CANCELLED, 0),
                signal => step.signal(signal),
            }
        }
    }

    /// Tells everyone that the run is ending. The run itself does the killing.
    pub fn close(&mut self, job: &Job, by: Option<StoppedBy>) {
        if std::mem::replace(&mut self.closed, true) {
            return;
        }
        for client in &mut self.clients {
            match &mut client.role {
                Role::Running(step) => step.end_with_run(job, by),
                Role::Owner => client.tell(&Answer::Revoked(by.unwrap_or(CANCELLED))),
                Role::Waiting { .. } => client.refuse(OVER.into()),
                Role::Bystander => {}
            }
            client.deliver();
        }
    }

    pub fn task_ended(&mut self, pid: Pid, ending: Ending, usage: Usage) {
        if let Some(step) = self.steps_mut().find(|step| step.has_task(pid)) {
            step.task_ended(pid, ending, usage);
        }
    }

    /// Keeps the steps' time limits, closes those that are over and starts those that now fit.
    pub fn advance(&mut self, job: &Job, now: Instant) {
        self.steps_mut().for_each(|step| step.keep_time(job, now));
        self.end_steps(Step::is_over);
        if std::mem::take(&mut self.worth_placing) {
            (0..self.clients.len()).for_each(|index| self.try_to_place(job, index));
        }
        self.clients.iter_mut().for_each(Client::deliver);
        (self.clients).retain(|client| client.channel.is_some() || client.step().is_some());
    }

    /// Closes whatever steps remain, and gives the records of all.
    pub fn finish(&mut self) -> Vec<StepRecord> {
        self.end_steps(|_| true);
        std::mem::take(&mut self.records)
    }

    fn end_steps(&mut self, is_over: impl Fn(&Step) -> bool) {
        for client in &mut self.clients {
            let Some(step) = client.step().filter(|step| is_over(step)) else {
                continue;
            };
            let end = step.end();
            if let Some(record) = step.id().and_then(|id| self.records.get_mut(id as usize)) {
                record.end = Some(end.clone());
                self.news.push(record.clone());
            }
            client.deliver();
            client.tell(&Answer::Ended(end));
            client.role = Role::Bystander;
            self.worth_placing = true;
        }
    }

    fn try_to_place(&mut self, job: &Job, index: usize) {
        let Role::Waiting { request, .. } = &self.clients[index].role else {
            return;
        };
        let placed = self.place(job, request);
        let client = &mut self.clients[index];
        let Role::Waiting { request, told } = &mut client.role else {
            return;
        };
        match placed {
            Ok(placement) => {
                let id = self.records.len() as u32;
                let step = Step::new(job, id, std::mem::take(request), placement);
                if let Some(record) = step.record(job) {
                    self.records.push(record.clone());
                    self.news.push(record);
                }
                client.role = Role::Running(Box::new(step));
            }
            Err(Unplaced::Busy) if *told => {}
            Err(Unplaced::Busy) => {
                *told = true;
                client.tell(&Answer::Busy);
            }
            Err(Unplaced::Never(cause)) => client.refuse(cause),
        }
    }

    fn place(&self, job: &Job, request: &Request) -> Result<Placement, Unplaced> {
        if self.records.len() >= MOST_STEPS {
            let cause = format!("Step limit reached for this job ({MOST_STEPS})");
            return Err(Unplaced::Never(cause));
        }
        if request.interactive {
            return placement::interactive(&job.launch);
        }
        // Waiting for the steps that it runs inside would be for ever, as for `mpirun` in a shell.
        let parent_of = |&id: &u32| {
            let step = self.steps().find(|step| step.id() == Some(id))?;
            step.parent().filter(|&parent| parent < id)
        };
        let ancestors: Vec<_> = std::iter::successors(request.parent, parent_of)
            .map(Some)
            .collect();
        let others = self.steps().filter(|step| !ancestors.contains(&step.id()));
        let taken: Vec<_> = others.filter_map(Step::holding).collect();
        placement::place(&job.launch, &request.shape, &taken)
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.clients.iter().filter_map(Client::step)
    }

    fn steps_mut(&mut self) -> impl Iterator<Item = &mut Step> {
        (self.clients.iter_mut()).filter_map(|client| match &mut client.role {
            Role::Running(step) => Some(&mut **step),
            _ => None,
        })
    }
}

impl Client {
    fn step(&self) -> Option<&Step> {
        match &self.role {
            Role::Running(step) => Some(step),
            _ => None,
        }
    }

    fn tell(&mut self, answer: &Answer) {
        if let Some(channel) = &mut self.channel {
            channel.send(answer);
        }
    }

    fn refuse(&mut self, cause: String) {
        self.tell(&Answer::Refused(cause));
        self.channel = None;
        self.role = Role::Bystander;
    }

    /// Sends what the step has to say.
    fn deliver(&mut self) {
        if let Role::Running(step) = &mut self.role {
            step.take_answers()
                .iter()
                .for_each(|answer| self.tell(answer));
        }
    }
}
