//! Clients on other hosts, such as login nodes. Each connection carries one request, with a MUNGE
//! credential that says who sent it.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use protocol::wire::{self, Signed, WireError};
use protocol::{Refusal, RefusalKind};

use site::{EngineKind, Site};

use super::connection::person;
use super::door::{Door, Response};

/// Until a request is verified, its sender could be anyone who can reach the port.
const MOST_CONNECTIONS: usize = 128;
const MOST_BYTES: u32 = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

/// Where the site wants the centre to listen, if anywhere.
pub fn address(site: &Site) -> Option<String> {
    site.slurm
        .listen
        .clone()
        .filter(|_| site.engine == EngineKind::Slurm)
}

pub fn accept(listener: &TcpListener, door: &Door, munge_socket: Option<&Path>) {
    let open = &AtomicUsize::new(0);
    thread::scope(|scope| {
        for stream in listener.incoming() {
            let Some(stream) = stream
                .ok()
                .filter(|_| open.load(Ordering::Relaxed) < MOST_CONNECTIONS)
            else {
                thread::sleep(Duration::from_millis(10));
                continue;
            };
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                open.fetch_add(1, Ordering::Relaxed);
                let _ = serve(&stream, door, munge_socket);
                open.fetch_sub(1, Ordering::Relaxed);
            });
        }
    });
}

fn serve(stream: &TcpStream, door: &Door, munge_socket: Option<&Path>) -> Result<(), WireError> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let verified = wire::receive(stream, MOST_BYTES)
        .map_err(|error| Refusal::new(RefusalKind::Invalid, error, ""))
        .and_then(|signed: Signed| {
            let unproven = |error| {
                Refusal::new(
                    RefusalKind::Denied,
                    error,
                    "check that both hosts run munged with one key, and agree on the time",
                )
            };
            let (uid, gid) =
                slurm::live::munge::verify(&signed.credential, &signed.request.0, munge_socket)
                    .map_err(unproven)?;
            let request = wire::receive(&signed.request.0[..], MOST_BYTES)
                .map_err(|error| Refusal::new(RefusalKind::Invalid, error, ""))?;
            Ok((person(uid, gid)?, request))
        });
    let response: Response = match verified {
        Ok((caller, request)) => door.respond(&caller, request, || false)?,
        Err(refusal) => Err(refusal),
    };
    wire::send(stream, &response)
}
