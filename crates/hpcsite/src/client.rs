//! Calling the centre.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use centre::Home;
use jiff::tz::TimeZone;
use protocol::wire::{self, Signed, WireError};
use protocol::{
    Await, GetStatus, JobView, Operation, Page, Paging, Raw, Refusal, RefusalKind, Reply, Request,
    Until,
};
use sched::JobRef;

use crate::failure::{Failure, Outcome};
use crate::{on_slurm, output};

const RETRY: Duration = Duration::from_millis(100);

pub struct Client {
    home: Home,
    line: Line,
}

enum Line {
    Local(UnixStream),
    /// To a centre on another host, with a connection and a MUNGE credential for each request.
    Remote {
        /// Each host that it may be on.
        addresses: Vec<String>,
        munge_socket: Option<PathBuf>,
    },
}

impl Client {
    /// Connects to the centre of [`Home::find`] or, failing that, to the one that the site file
    /// says is listening for login nodes.
    pub fn connect() -> Outcome<Client> {
        let home = Home::find()?;
        Client::to(home.clone()).or_else(|failure| Client::remote(home).ok_or(failure))
    }

    pub fn remote(home: Home) -> Option<Client> {
        // A host that has the store is the centre's own, and the centre is down, or on the other.
        let site = on_slurm::site(&home)
            .filter(|site| !home.store().exists() || site.duty.standby.is_some())?;
        Some(Client {
            home,
            line: Line::Remote {
                addresses: site.duty.places(&site.slurm.listen?),
                munge_socket: site.slurm.munge_socket,
            },
        })
    }

    /// Connects to the centre in `home`, on this host.
    pub fn to(home: Home) -> Outcome<Client> {
        let place = home.path().display();
        match engine::socket::connect(home.socket()) {
            Ok(stream) => Ok(Client {
                home,
                line: Line::Local(stream),
            }),
            Err(_) if centre::pair::is_standby(&home) == Ok(true) => Err(Failure::new(
                "this host is a standby, and serves no commands",
                "run that on the primary; `hpcsite standby` shows which host that is",
            )),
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

    pub fn is_local(&self) -> bool {
        matches!(self.line, Line::Local(_))
    }

    /// For a caller that must not hang on a centre that is stuck.
    pub fn impatient(home: Home) -> Outcome<Client> {
        let client = Client::to(home)?;
        if let Line::Local(stream) = &client.line {
            stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        }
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

    /// Makes a change to projects or money, and warns if Slurm will not hear of it.
    pub fn amend<O: Operation>(&mut self, operation: O) -> Outcome<O::Reply> {
        let reply = self.call(operation)?;
        if self
            .call(GetStatus)
            .is_ok_and(|status| status.manage == Some(site::Manage::Nothing))
        {
            output::warn("this does not reach Slurm while the site file has manage = \"nothing\"");
        }
        Ok(reply)
    }

    pub fn call<O: Operation>(&mut self, operation: O) -> Outcome<O::Reply> {
        Ok(self.exchange(operation).map_err(broken)??)
    }

    /// Up to `most` items of a list that comes in pages.
    pub fn pages<T, O: Operation<Reply = Page<T>>>(
        &mut self,
        most: usize,
        ask: impl Fn(Paging) -> O,
    ) -> Outcome<Vec<T>> {
        let (mut all, mut paging) = (Vec::new(), Paging::first(Paging::LARGEST));
        loop {
            let page = self.call(ask(paging))?;
            all.extend(page.items);
            paging.after = page.next;
            if page.next.is_none() || all.len() >= most {
                all.truncate(most);
                return Ok(all);
            }
        }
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
        let response = match &self.line {
            Line::Local(stream) => round_trip(stream, &request)?,
            Line::Remote {
                addresses,
                munge_socket,
            } => {
                let mut frame = Vec::new();
                wire::send(&mut frame, &request)?;
                let credential = slurm::live::munge::sign(&frame, munge_socket.as_deref())
                    .map_err(io::Error::other)?;
                let stream = connect(addresses).map_err(|error| {
                    io::Error::other(format!("{}: {error}", addresses.join(" or ")))
                })?;
                round_trip(
                    &stream,
                    &Signed {
                        credential,
                        request: Raw(frame),
                    },
                )?
            }
        };
        match response {
            Ok(reply) => O::reply(reply).map(Ok).ok_or(WireError::Version),
            Err(refusal) => Ok(Err(refusal)),
        }
    }
}

/// A host that is switched off does not refuse, so each is given only a moment at first.
fn connect(addresses: &[String]) -> io::Result<TcpStream> {
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for patience in [Duration::from_millis(500), Duration::from_secs(15)] {
        for address in addresses {
            outcome = outcome.or_else(|_| site::connect(address, patience));
        }
    }
    outcome
}

fn round_trip(
    mut stream: impl Read + Write,
    message: &impl serde::Serialize,
) -> Result<Result<Reply, Refusal>, WireError> {
    // A centre that refuses a caller may say why and hang up before it has read everything.
    match wire::send(&mut stream, message) {
        Ok(()) | Err(WireError::Closed) => wire::receive(stream, u32::MAX),
        Err(error) => Err(error),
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
