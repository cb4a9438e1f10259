//! The booted node's side: it reports what it runs, takes its overlay, and reboots for a rollout.

use std::io;
use std::net::{SocketAddrV4, TcpStream};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, SockaddrIn, sockopt};

use super::Orders;
use super::http::{self, Message};
use crate::image::RevisionId;
use crate::overlay::Applied;
use crate::status::Report;
use crate::{Fault, Result};

const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_ORDERS: u64 = 1 << 30;
/// Ports that only root can bind.
const PORTS: std::ops::Range<u16> = 665..1024;

pub struct Agent {
    root: PathBuf,
    centre: SocketAddrV4,
    address: std::net::Ipv4Addr,
    image: Option<RevisionId>,
    /// What failed of the node's checks, once the centre has asked.
    failures: Option<Vec<String>>,
}

/// What only the running node can do.
pub trait Hands {
    fn reload(&mut self, command: &str) -> std::result::Result<(), String>;
    /// What fails of the node's checks.
    fn check(&mut self) -> Vec<String>;
    fn reboot(&mut self);
}

/// Runs a line of shell, for no longer than a service should take.
pub fn shell(line: &str) -> std::result::Result<(), String> {
    let ran = Command::new("timeout")
        .args(["120", "sh", "-c", line])
        .stdin(Stdio::null())
        .output();
    let ran = ran.map_err(|error| format!("cannot run `{line}`: {error}"))?;
    let said = String::from_utf8_lossy(&ran.stderr);
    match ran.status.success() {
        true => Ok(()),
        false => Err(format!(
            "`{line}` ended with {}: {}",
            ran.status,
            said.trim().lines().last().unwrap_or_default()
        )),
    }
}

impl Agent {
    /// `None` unless a centre booted the node whose files are under `root`.
    pub fn of(root: &Path) -> Option<Agent> {
        let line = std::fs::read_to_string(root.join("proc/cmdline")).ok()?;
        let setting = |name: &str| {
            line.split_whitespace().find_map(|word| {
                word.strip_prefix("hpcsite.")?
                    .strip_prefix(name)?
                    .strip_prefix('=')
            })
        };
        Some(Agent {
            root: root.to_owned(),
            centre: setting("centre")?.parse().ok()?,
            address: setting("address")?.parse().ok()?,
            image: setting("image").and_then(|id| id.to_owned().try_into().ok()),
            failures: None,
        })
    }

    /// Reports, and does as it is told. Returns how long to wait until the next time.
    pub fn sync(&mut self, hands: &mut dyn Hands) -> Result<Duration> {
        let mut applied = Applied::load(&self.root)?;
        let mut orders = self.report(&applied)?;
        if let Some(bundle) = orders.overlay.take() {
            applied.apply(&self.root, bundle, &mut |command| hands.reload(command))?;
            self.report(&applied)?;
        }
        self.failures = orders.check.then(|| hands.check());
        if orders.reboot {
            hands.reboot();
        }
        Ok(Duration::from_secs(orders.poll_s.max(1)))
    }

    fn report(&self, applied: &Applied) -> Result<Orders> {
        let boot = std::fs::read_to_string(self.root.join("proc/sys/kernel/random/boot_id"))
            .unwrap_or_default();
        let report = Report {
            boot: boot.trim().to_owned(),
            image: self.image.clone(),
            overlay: applied.digest,
            drifted: applied.drifted(&self.root),
            trouble: applied.trouble.clone(),
            failures: self.failures.clone(),
        };
        let exchange = || {
            let (stream, body) = (self.connect()?, serde_json::to_vec(&report)?);
            http::begin(
                &stream,
                &format!("POST /sync HTTP/1.1\r\nHost: {}", self.centre),
                body.len() as u64,
                &body,
            )?;
            let answer = Message::read(&stream, LONGEST_ORDERS)?;
            match answer.word(1) {
                "200" => Ok(serde_json::from_slice(&answer.body)?),
                _ => Err(io::Error::other(
                    site::text::printable(&String::from_utf8_lossy(&answer.body)).into_owned(),
                )),
            }
        };
        exchange().map_err(|error| {
            Fault::new(
                format!("cannot report to the centre at {}: {error}", self.centre),
                "see that it is up, and that this runs as root",
            )
        })
    }

    fn connect(&self) -> io::Result<TcpStream> {
        for port in PORTS {
            let stream = TcpStream::from(socket::socket(
                AddressFamily::Inet,
                SockType::Stream,
                SockFlag::SOCK_CLOEXEC,
                None,
            )?);
            socket::setsockopt(&stream, sockopt::ReuseAddr, &true)?;
            stream.set_read_timeout(Some(PATIENCE))?;
            stream.set_write_timeout(Some(PATIENCE))?;
            let bound = socket::bind(
                stream.as_raw_fd(),
                &SockaddrIn::from(SocketAddrV4::new(self.address, port)),
            );
            match bound
                .and_then(|()| socket::connect(stream.as_raw_fd(), &SockaddrIn::from(self.centre)))
            {
                Err(Errno::EADDRINUSE | Errno::EADDRNOTAVAIL) => continue,
                connected => return Ok(connected.map(|()| stream)?),
            }
        }
        Err(io::ErrorKind::AddrNotAvailable.into())
    }
}
