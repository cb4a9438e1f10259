//! The line between a node and the centre.
//!
//! Each node has a key that is derived from the centre's secret and its own name, so it can speak
//! for no other. Both ends give a nonce in the clear. After that every frame is sealed with
//! ChaCha20-Poly1305, under a key for that connection and that direction, and a counter.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;
use std::{fs, str};

use protocol::{BenchRun, Checkup, Digest, Refusal, Ruling};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ring::hmac;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use site::{NodeName, Time};

use crate::agent::Sample;

/// What each end says first. Its last byte is the version: raise it with any change to a message
/// but a new variant at the end, since nodes are upgraded later than their centre.
pub(crate) const GREETING: [u8; 8] = *b"hpcsite\x01";
pub(crate) const MOST_BYTES: usize = 4 << 20;
/// What a connection may send before it has proved whose it is.
const UNPROVEN_BYTES: usize = 256;
/// In a frame's length: the rest is the centre's reason for hanging up, in the clear.
const REFUSED: u32 = 1 << 31;
/// Longer than the centre waits for Slurm.
const PATIENCE: Duration = Duration::from_secs(30);

pub type Salt = [u8; 16];

/// From a node. Each is answered by one [`Down`].
#[derive(Debug, Serialize, Deserialize)]
pub enum Up {
    /// The first, which is small, so that nobody unproven can fill the centre's memory.
    Proof,
    /// The oldest first.
    Samples(Vec<Sample>),
    Checkup(Checkup),
    Bench {
        run: BenchRun,
        afresh: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Down {
    /// With the centre's time.
    Taken(Time),
    Ruling(Ruling),
    Bench(BenchRun),
    Refused(Refusal),
}

/// The centre's secret, or a node's key. It has no `Debug`, so it cannot reach a log by accident.
#[derive(Clone)]
pub struct Key([u8; 32]);

fn invalid(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}

pub fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

impl Key {
    pub fn read(path: &Path) -> io::Result<Key> {
        let about = |cause: &dyn std::fmt::Display| format!("{}: {cause}", path.display());
        let at = |error: io::Error| io::Error::new(error.kind(), about(&error));
        let (mut bytes, file) = (Vec::new(), fs::File::open(path).map_err(at)?);
        if file.metadata()?.permissions().mode() & 0o077 != 0 {
            return Err(invalid(about(&"others can read it; give it mode 0600")));
        }
        file.take(1024).read_to_end(&mut bytes).map_err(at)?;
        let text = site::text::decode(&bytes).unwrap_or_default();
        let byte = |pair: &[u8]| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
        let bytes: Option<Vec<_>> = text.trim().as_bytes().chunks(2).map(byte).collect();
        let key = bytes.and_then(|bytes| bytes.try_into().ok());
        key.map(Key)
            .ok_or_else(|| invalid(about(&"it is not a key; `hpcsite node key` writes one")))
    }

    /// The centre's secret, which is made when it is first needed.
    pub fn read_or_make(path: &Path) -> io::Result<Key> {
        if !path.exists() {
            let draft = path.with_added_extension(std::process::id().to_string());
            let mut options = fs::File::options();
            let mut file =
                (options.write(true).create(true).truncate(true).mode(0o600)).open(&draft)?;
            file.write_all(Key(random()?).reveal().as_bytes())?;
            file.sync_all()?;
            // Of two that make one at once, the first stands.
            let _ = fs::hard_link(&draft, path);
            fs::remove_file(draft)?;
        }
        Key::read(path)
    }

    /// As its file has it.
    pub fn reveal(&self) -> String {
        format!("{}\n", Digest(self.0))
    }

    pub fn of_node(&self, node: &NodeName) -> Key {
        self.derive(&[b"node ", node.as_str().as_bytes()])
    }

    fn derive(&self, parts: &[&[u8]]) -> Key {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), &parts.concat());
        Key(tag.as_ref().try_into().expect("SHA-256 gives 32 bytes"))
    }
}

/// One direction of one connection.
pub struct Seal {
    key: Key,
    count: u64,
}

impl Seal {
    /// That of what goes up, and that of what comes down.
    pub fn pair(key: &Key, centres: &Salt, nodes: &Salt) -> [Seal; 2] {
        [b"up  ", b"down"].map(|way| Seal {
            key: key.derive(&[way, centres, nodes]),
            count: 0,
        })
    }

    /// The key is set up anew each time, which is cheap and keeps 10,000 connections small.
    fn next(&mut self) -> (LessSafeKey, Nonce) {
        let mut nonce = [0; 12];
        nonce[4..].copy_from_slice(&self.count.to_le_bytes());
        self.count += 1;
        let key = UnboundKey::new(&CHACHA20_POLY1305, &self.key.0).expect("it takes 32 bytes");
        (LessSafeKey::new(key), Nonce::assume_unique_for_key(nonce))
    }

    /// A whole frame.
    pub fn close(&mut self, message: &impl Serialize) -> io::Result<Vec<u8>> {
        let mut body = postcard::to_stdvec(message).map_err(io::Error::other)?;
        let (key, nonce) = self.next();
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut body)
            .map_err(|_| invalid("a message is too large"))?;
        Ok(frame(0, &body))
    }

    pub fn open<T: DeserializeOwned>(&mut self, body: &mut [u8]) -> io::Result<T> {
        let (key, nonce) = self.next();
        let plain = (key.open_in_place(nonce, Aad::empty(), body))
            .map_err(|_| invalid("the key is not this node's"))?;
        postcard::from_bytes(plain)
            .map_err(|_| invalid("the two ends are different versions of hpcsite"))
    }
}

fn frame(flags: u32, body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 | flags).to_le_bytes(), body].concat()
}

pub(crate) fn refusal(cause: &str) -> Vec<u8> {
    frame(REFUSED, cause.as_bytes())
}

/// Takes the first frame's body out of what a node has sent, once all of it has come.
pub fn take_frame(unread: &mut Vec<u8>, is_proven: bool) -> io::Result<Option<Vec<u8>>> {
    let Some((&header, rest)) = unread.split_first_chunk() else {
        return Ok(None);
    };
    let length = u32::from_le_bytes(header) as usize;
    if length
        > if is_proven {
            MOST_BYTES
        } else {
            UNPROVEN_BYTES
        }
    {
        return Err(io::Error::other("that is not an agent's message"));
    } else if rest.len() < length {
        return Ok(None);
    }
    let rest = unread.split_off(header.len() + length);
    let mut frame = std::mem::replace(unread, rest);
    frame.drain(..header.len());
    Ok(Some(frame))
}

/// A node's first frame: its salt, and who it says it is.
pub fn read_claim(body: &[u8]) -> io::Result<(Salt, NodeName)> {
    let claim = body.strip_prefix(&GREETING).and_then(|rest| {
        let (&salt, name) = rest.split_first_chunk()?;
        Some((salt, str::from_utf8(name).ok()?.parse().ok()?))
    });
    claim.ok_or_else(|| io::Error::other("that is not this version of hpcsite"))
}

/// The next frame from the centre.
pub fn read_answer(stream: &mut impl Read, seal: &mut Seal) -> io::Result<Down> {
    let mut header = [0; 4];
    stream
        .read_exact(&mut header)
        .map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("it hung up"),
            _ => error,
        })?;
    let header = u32::from_le_bytes(header);
    let length = Some((header & !REFUSED) as usize).filter(|&length| length <= MOST_BYTES);
    let mut body = vec![0; length.ok_or_else(|| invalid("a message is too large"))?];
    stream.read_exact(&mut body)?;
    if header & REFUSED != 0 {
        let said = site::text::printable(&String::from_utf8_lossy(&body)).into_owned();
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, said));
    }
    seal.open(&mut body)
}

/// A node's end.
pub struct Link {
    stream: TcpStream,
    up: Seal,
    down: Seal,
}

impl Link {
    pub fn connect(address: &str, node: &NodeName, key: &Key) -> io::Result<Link> {
        let mut stream = site::connect(address, PATIENCE / 6)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let (mut greeting, mut centres) = ([0; GREETING.len()], Salt::default());
        stream.read_exact(&mut greeting)?;
        if greeting != GREETING {
            return Err(invalid("what listens there is not this version of hpcsite"));
        }
        stream.read_exact(&mut centres)?;
        let own: Salt = random()?;
        stream.write_all(&frame(
            0,
            &[&GREETING[..], &own, node.as_str().as_bytes()].concat(),
        ))?;
        let [up, down] = Seal::pair(key, &centres, &own);
        let mut link = Link { stream, up, down };
        link.ask(&Up::Proof)?;
        Ok(link)
    }

    pub fn ask(&mut self, message: &Up) -> io::Result<Down> {
        // A centre that refuses may have said why before it hung up.
        let sent = self.send(message);
        let answer = self.answer();
        match (sent, &answer) {
            (Err(error), Err(other)) if other.kind() != io::ErrorKind::PermissionDenied => {
                Err(error)
            }
            _ => answer,
        }
    }

    pub fn send(&mut self, message: &Up) -> io::Result<()> {
        self.stream.write_all(&self.up.close(message)?)
    }

    /// The answer to the oldest message that has none yet.
    pub fn answer(&mut self) -> io::Result<Down> {
        read_answer(&mut self.stream, &mut self.down)
    }
}
