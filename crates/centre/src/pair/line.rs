//! What the two hosts say to each other. It is sealed as a node's link is, under the key they share.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, SystemTime};

use node::link::{Key, Salt, Seal, random};
use protocol::{Digest, Raw};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Its last byte is the version. The hosts are upgraded in turn, so raise it with any change to a
/// message but a new variant at the end.
const MARK: [u8; 8] = *b"hpcpair\x01";
/// After this long a silence, the other host is gone.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// The same, for one that may be reading or writing a whole store.
pub const LONG_PATIENCE: Duration = Duration::from_secs(1800);
const CONNECT: Duration = Duration::from_secs(2);
/// The store is compared, and files are sent, in pieces of this size.
pub const PIECE: usize = 256 << 10;
/// Of a message, until the first has proved the key; and after that.
const MOST_BYTES: [usize; 2] = [256, 256 << 20];

/// What each end says first.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Greeting {
    pub term: u64,
    pub is_standby: bool,
    pub is_ahead: bool,
}

/// A file's size, and when it was last changed.
pub type Stamp = (u64, SystemTime);

/// What a standby has already. After it, it only says the number of each commit that it has stored.
#[derive(Serialize, Deserialize)]
pub struct Holdings {
    pub pieces: Vec<Digest>,
    pub files: Vec<(String, Stamp)>,
}

/// From the primary.
#[derive(Serialize, Deserialize)]
pub enum Down {
    /// To the store.
    Write {
        offset: u64,
        bytes: Raw,
    },
    /// With the writes since the last one, the store is whole. It also comes when there were none.
    Commit {
        number: u64,
        length: u64,
        lag_ms: u64,
    },
    /// The next piece of the file that is being sent.
    Piece(Raw),
    /// Those pieces were this file.
    File(String, Stamp),
    Removed(String),
}

pub struct Line {
    pub input: Input,
    pub out: Output,
}

pub struct Input {
    stream: BufReader<TcpStream>,
    seal: Seal,
    is_proven: bool,
}

pub struct Output {
    stream: BufWriter<TcpStream>,
    seal: Seal,
}

/// Of each piece of a file, read by offset.
pub fn pieces(file: &std::fs::File) -> impl Iterator<Item = io::Result<(u64, Vec<u8>, Digest)>> {
    let read = move |offset| {
        let mut bytes = vec![
            0;
            file.metadata()?
                .len()
                .saturating_sub(offset)
                .min(PIECE as u64) as usize
        ];
        std::os::unix::fs::FileExt::read_exact_at(file, &mut bytes, offset)?;
        let digest = ring::digest::digest(&ring::digest::SHA256, &bytes);
        Ok((offset, bytes, Digest(digest.as_ref().as_chunks().0[0])))
    };
    let all = (0..).step_by(PIECE).map(read);
    all.take_while(|piece| !matches!(piece, Ok((_, bytes, _)) if bytes.is_empty()))
}

impl Line {
    pub fn connect(address: &str, key: &Key) -> io::Result<Line> {
        Line::over(site::connect(address, CONNECT)?, key, true)
    }

    pub fn over(mut stream: TcpStream, key: &Key, is_caller: bool) -> io::Result<Line> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(CONNECT))?;
        stream.set_write_timeout(Some(LONG_PATIENCE))?;
        let (own, mut mark, mut theirs): (Salt, _, Salt) = (random()?, [0; 8], Salt::default());
        stream.write_all(&[&MARK[..], &own].concat())?;
        stream.read_exact(&mut mark)?;
        if mark != MARK {
            return Err(io::Error::other(
                "what is there is not this version of hpcsite",
            ));
        }
        stream.read_exact(&mut theirs)?;
        let mut seals = match is_caller {
            true => Seal::pair(key, &theirs, &own),
            false => Seal::pair(key, &own, &theirs),
        };
        seals.rotate_left(usize::from(is_caller));
        let [inward, outward] = seals;
        Ok(Line {
            input: Input {
                stream: BufReader::with_capacity(1 << 16, stream.try_clone()?),
                seal: inward,
                is_proven: false,
            },
            out: Output {
                stream: BufWriter::with_capacity(1 << 16, stream),
                seal: outward,
            },
        })
    }
}

/// The next message. The first that opens proves the key.
pub fn receive<T: DeserializeOwned>(
    stream: &mut impl Read,
    seal: &mut Seal,
    is_proven: &mut bool,
) -> io::Result<T> {
    let other_key = || io::Error::other("the two hosts have different keys, or versions");
    let gone = |error: io::Error| match error.kind() {
        io::ErrorKind::UnexpectedEof if !*is_proven => other_key(),
        io::ErrorKind::UnexpectedEof => io::Error::other("it hung up"),
        io::ErrorKind::WouldBlock => io::Error::other("it has fallen silent"),
        _ => error,
    };
    let mut length = [0; 4];
    stream.read_exact(&mut length).map_err(gone)?;
    let length = u32::from_le_bytes(length) as usize;
    let fits = length <= MOST_BYTES[usize::from(*is_proven)];
    let mut body = vec![0; fits.then_some(length).ok_or_else(other_key)?];
    stream.read_exact(&mut body).map_err(gone)?;
    let message = seal.open(&mut body).map_err(|_| other_key())?;
    *is_proven = true;
    Ok(message)
}

impl Input {
    pub fn set_patience(&self, patience: Duration) -> io::Result<()> {
        self.stream.get_ref().set_read_timeout(Some(patience))
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        receive(&mut self.stream, &mut self.seal, &mut self.is_proven)
    }

    /// Wakes whoever is writing to it.
    pub fn hang_up(&self) {
        let _ = self.stream.get_ref().shutdown(Shutdown::Both);
    }
}

impl Output {
    /// It may stay here until the next [`Output::send`].
    pub fn put(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.stream.write_all(&self.seal.close(message)?)
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.put(message).and_then(|()| self.stream.flush())
    }
}

impl Drop for Output {
    /// Wakes whoever is reading from it.
    fn drop(&mut self) {
        let _ = self.stream.get_ref().shutdown(Shutdown::Both);
    }
}
