//! Clients. Each has a thread, which does all that is slow: the wire, and reading history.

use std::collections::HashMap;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use nix::sys::socket::{MsgFlags, getsockopt, recv, sockopt};
use nix::unistd::User;
use protocol::wire::{self, WireError};
use protocol::{Person, Refusal, RefusalKind};

use super::door::{Door, Response};
use super::log;

/// So that no one user can take all the daemon's threads and descriptors.
const CONNECTIONS_PER_USER: u32 = 2000;

/// A user with no account name goes by their number.
pub fn person(uid: u32, gid: u32) -> Result<Person, Refusal> {
    let unknown = |cause: String| {
        Refusal::new(
            RefusalKind::Denied,
            format!("cannot name user {uid}: {cause}"),
            "check the host's user database",
        )
    };
    let user = User::from_uid(uid.into()).map_err(|errno| unknown(errno.to_string()))?;
    let name = user.map_or(uid.to_string(), |user| user.name).parse();
    Ok(Person {
        name: name.map_err(|error: site::ParseError| unknown(error.cause))?,
        uid,
        gid,
    })
}

pub fn accept(listener: &UnixListener, door: &Door) {
    let open = &Mutex::new(HashMap::<u32, u32>::new());
    let count = move |uid, by| {
        let mut open = open
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        *open
            .entry(uid)
            .and_modify(|count| *count = count.saturating_add_signed(by))
            .or_insert(1)
    };
    thread::scope(|scope| {
        for stream in listener.incoming() {
            let spawned = stream.and_then(|stream| {
                let peer = getsockopt(&stream, sockopt::PeerCredentials)?;
                thread::Builder::new().spawn_scoped(scope, move || {
                    let caller = match count(peer.uid(), 1) {
                        ..=CONNECTIONS_PER_USER => person(peer.uid(), peer.gid()),
                        _ => Err(Refusal::new(
                            RefusalKind::Unavailable,
                            "you have too many commands waiting on the centre",
                            "let some of them end",
                        )),
                    };
                    let _ = match caller {
                        Ok(caller) => serve(&stream, &caller, door),
                        Err(refusal) => wire::send(&stream, &Response::Err(refusal)),
                    };
                    count(peer.uid(), -1);
                })
            });
            if let Err(error) = spawned {
                log(format_args!("cannot take a client: {error}"));
                thread::sleep(Duration::from_millis(100));
            }
        }
    });
}

fn serve(stream: &UnixStream, caller: &Person, door: &Door) -> Result<(), WireError> {
    let has_hung_up = || {
        recv(
            stream.as_raw_fd(),
            &mut [0],
            MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT,
        ) == Ok(0)
    };
    loop {
        match wire::receive(stream, wire::MAX_REQUEST) {
            Ok(request) => wire::send(stream, &door.respond(caller, request, has_hung_up)?)?,
            Err(WireError::Closed) => return Ok(()),
            Err(error) => {
                return wire::send(
                    stream,
                    &Response::Err(Refusal::new(RefusalKind::Invalid, error, "")),
                );
            }
        }
    }
}
