//! Calling the centre.

use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use centre::Home;
use jiff::tz::TimeZone;
use protocol::wire::{self, WireError};
use protocol::{Await, GetStatus, JobView, Operation, Refusal, RefusalKind, Reply, Request, Until};
use sched::JobRef;

use crate::failure::{Failure, Outcome};
use crate::output;

const RETRY: Duration = Duration::from_millis(100);

pub struct Client {
    home: Home,
    stream: UnixStream,
}

impl Client {
    /// Connects to the centre of [`Home::find`].
    pub fn connect() -> Outcome<Client> {
        Client::to(Home::find()?)
    }

    pub fn to(home: Home) -> Outcome<Client> {
        let place = home.path().display();
        match engine::socket::connect(home.socket()) {
            Ok(stream) => Ok(Client { home, stream }),
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::ConnectionRefused
                ) =>
            {
                Err(Failure::new(
                    format!("no centre is running in {place}"),
                    "start it with `hpcsite up`",
                ))
            }
            Err(error) => Err(Failure::new(
                format!("cannot reach the centre in {place}: {error}"),
                "a centre serves other users only if root started it, in a folder that they can enter",
            )),
        }
    }

    /// For a caller that must not hang on a centre that is stuck.
    pub fn impatient(home: Home) -> Outcome<Client> {
        let client = Client::to(home)?;
        client
            .stream
            .set_read_timeout(Some(Duration::from_secs(5)))?;
        Ok(client)
    }

    /// Connects, waiting for a centre that is being restarted.
    pub fn eventually(home: Home) -> Outcome<Client> {
        loop {
            match Client::to(home.clone()) {
                Err(_) if home.store().exists() => std::thread::sleep(RETRY),
                outcome => return outcome,
            }
        }
    }

    /// The site's time zone, in which dates that concern money are read and shown.
    pub fn zone(&mut self) -> Outcome<TimeZone> {
        Ok(TimeZone::get(&self.call(GetStatus)?.timezone).unwrap_or(TimeZone::UTC))
    }

    pub fn call<O: Operation>(&mut self, operation: O) -> Outcome<O::Reply> {
        Ok(self.exchange(operation).map_err(broken)??)
    }

    /// Waits for a job for as long as it takes, through restarts of the centre.
    pub fn wait(&mut self, job: JobRef, until: Until) -> Outcome<JobView> {
        let mut warned = false;
        loop {
            match self.exchange(Await { job, until }) {
                Ok(Err(Refusal {
                    kind: RefusalKind::Unavailable,
                    ..
                }))
                | Err(WireError::Closed) => {}
                Ok(reply) => return Ok(reply?),
                Err(error) => return Err(broken(error)),
            }
            if !std::mem::replace(&mut warned, true) {
                output::note(format_args!(
                    "hpcsite: the centre is not answering; job {job} goes on, and this waits for the centre to return"
                ));
            }
            std::thread::sleep(RETRY);
            *self = Client::eventually(self.home.clone())?;
        }
    }

    fn exchange<O: Operation>(
        &mut self,
        operation: O,
    ) -> Result<Result<O::Reply, Refusal>, WireError> {
        let request: Request = operation.into();
        // A centre that refuses a caller may say why and hang up before it has read everything.
        match wire::send(&self.stream, &request) {
            Ok(()) | Err(WireError::Closed) => {}
            Err(error) => return Err(error),
        }
        match wire::receive::<Result<Reply, Refusal>>(&self.stream, u32::MAX)? {
            Ok(reply) => O::reply(reply).map(Ok).ok_or(WireError::Version),
            Err(refusal) => Ok(Err(refusal)),
        }
    }
}

fn broken(error: WireError) -> Failure {
    match error {
        WireError::Closed => Failure::new(
            "the centre stopped before it answered",
            "start it with `hpcsite up`, and see whether the request took effect before you repeat it",
        ),
        WireError::Version | WireError::Malformed(_) => Failure::new(
            "the running centre is another version of hpcsite",
            "restart it with `hpcsite down` and `hpcsite up`; running jobs go on meanwhile",
        ),
        other => Failure::plain(format!("cannot talk to the centre: {other}")),
    }
}
