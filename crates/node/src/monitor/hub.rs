//! The centre's end of every node's link, on one thread.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::SyncSender;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use nix::sys::socket::{Backlog, listen};
use rustc_hash::FxHashMap;
use site::{NodeName, Seconds, Time};

use super::Monitor;
use crate::link::{self, Down, GREETING, Key, Salt, Seal, Up};

const LISTENER: u64 = 0;
/// How long a connection may take before it has proved whose it is.
const UNPROVEN_TIME: Duration = Duration::from_secs(10);

/// Something that takes the centre's state to answer, and so another thread. Its connection has
/// come with it, and ends with the answer.
pub struct Question {
    pub node: NodeName,
    pub message: Up,
    pub asker: Asker,
}

pub struct Asker {
    stream: TcpStream,
    down: Seal,
}

impl Asker {
    pub fn answer(mut self, answer: &Down) -> io::Result<()> {
        self.stream.set_nonblocking(false)?;
        self.stream
            .set_write_timeout(Some(Duration::from_secs(1)))?;
        self.stream.write_all(&self.down.close(answer)?)
    }
}

struct Connection {
    stream: TcpStream,
    salt: Salt,
    /// Whom it says that it is, and the seals of what it sends and is sent.
    claim: Option<(NodeName, [Seal; 2])>,
    is_proven: bool,
    unread: Vec<u8>,
    /// When it came or, once it is proven, when it last spoke.
    since: Instant,
}

pub struct Hub<'a> {
    pub secret: Key,
    pub monitor: &'a Mutex<Monitor>,
    pub questions: SyncSender<Question>,
}

impl Hub<'_> {
    fn monitor(&self) -> MutexGuard<'_, Monitor> {
        self.monitor.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns only if it cannot go on.
    pub fn serve(&self, listener: &TcpListener) -> io::Result<()> {
        // After a restart they all come back at the same moment.
        listen(listener, Backlog::MAXALLOWABLE)?;
        listener.set_nonblocking(true)?;
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        epoll.add(listener, EpollEvent::new(EpollFlags::EPOLLIN, LISTENER))?;
        let (mut connections, mut count) = (FxHashMap::default(), LISTENER);
        let (mut events, mut piece) = (vec![EpollEvent::empty(); 256], vec![0; 64 << 10]);
        let mut swept = Instant::now();
        loop {
            let ready = match epoll.wait(&mut events, 5000_u16) {
                Err(nix::errno::Errno::EINTR) => 0,
                ready => ready?,
            };
            for id in events[..ready].iter().map(EpollEvent::data) {
                if id == LISTENER {
                    // Each node's agent and its check. More would take the daemon's descriptors.
                    let most = 2 * self.monitor().nodes.len() + 256;
                    for connection in std::iter::from_fn(|| accept(listener)).take(256).flatten() {
                        count += 1;
                        let event = EpollEvent::new(EpollFlags::EPOLLIN, count);
                        if connections.len() < most && epoll.add(&connection.stream, event).is_ok()
                        {
                            connections.insert(count, connection);
                        }
                    }
                    continue;
                }
                let heard = connections
                    .get_mut(&id)
                    .map(|connection| self.hear(connection, &mut piece));
                if let Some((heard, connection)) = (heard.and_then(Result::transpose))
                    .and_then(|heard| Some((heard, connections.remove(&id)?)))
                {
                    // A child of the daemon's may hold a copy of the descriptor for a moment.
                    let _ = epoll.delete(&connection.stream);
                    self.part_with(connection, heard);
                }
            }
            if swept.elapsed() > UNPROVEN_TIME / 2 {
                let silence = Duration::from(self.monitor().patience() + Seconds(300));
                let limit = |one: &Connection| {
                    if one.is_proven {
                        silence
                    } else {
                        UNPROVEN_TIME
                    }
                };
                connections.retain(|_, one| one.since.elapsed() < limit(one));
                swept = Instant::now();
            }
        }
    }

    /// Takes in what has come. Returns a message that is not this thread's to answer.
    fn hear(&self, connection: &mut Connection, piece: &mut [u8]) -> io::Result<Option<Up>> {
        match connection.stream.read(piece) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            length => connection.unread.extend(&piece[..length?]),
        }
        while let Some(mut body) = link::take_frame(&mut connection.unread, connection.is_proven)? {
            if let Some(question) = self.take(connection, &mut body)? {
                return Ok(Some(question));
            }
        }
        Ok(None)
    }

    fn take(&self, connection: &mut Connection, body: &mut [u8]) -> io::Result<Option<Up>> {
        let Some((node, [up, down])) = &mut connection.claim else {
            let (salt, node) = link::read_claim(body)?;
            let seals = Seal::pair(&self.secret.of_node(&node), &connection.salt, &salt);
            connection.claim = Some((node, seals));
            return Ok(None);
        };
        let (message, now) = (up.open(body)?, Time::now());
        (connection.is_proven, connection.since) = (true, Instant::now());
        let mut monitor = self.monitor();
        match message {
            _ if !monitor.knows(node) => {
                return Err(io::Error::other(format!(
                    "the centre's site file has no node {node}"
                )));
            }
            Up::Proof => {}
            Up::Samples(samples) => monitor.take(node, samples, now),
            question => return Ok(Some(question)),
        }
        drop(monitor);
        // An agent that does not read its answers fills the socket, and is dropped.
        connection
            .stream
            .write_all(&down.close(&Down::Taken(now))?)?;
        Ok(None)
    }

    fn part_with(&self, connection: Connection, heard: io::Result<Up>) {
        let Connection {
            mut stream, claim, ..
        } = connection;
        match (heard, claim) {
            // With too many waiting it is dropped, and its node asks again at its next check.
            (Ok(message), Some((node, [_, down]))) => {
                let asker = Asker { stream, down };
                let _ = self.questions.try_send(Question {
                    node,
                    message,
                    asker,
                });
            }
            (Err(error), _) => drop(stream.write_all(&link::refusal(&error.to_string()))),
            (Ok(_), None) => {}
        }
    }
}

/// `None` once no more are waiting.
fn accept(listener: &TcpListener) -> Option<io::Result<Connection>> {
    let mut stream = match listener.accept() {
        Ok((stream, _)) => stream,
        Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
        // Out of descriptors. The listener stays ready, so only a pause keeps this from spinning.
        Err(_) => {
            std::thread::sleep(Duration::from_millis(5));
            return None;
        }
    };
    Some(link::random().and_then(|salt: Salt| {
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        stream.write_all(&[&GREETING[..], &salt].concat())?;
        Ok(Connection {
            stream,
            salt,
            claim: None,
            is_proven: false,
            unread: Vec::new(),
            since: Instant::now(),
        })
    }))
}
