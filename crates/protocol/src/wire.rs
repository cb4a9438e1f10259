//! Frames on a stream: a version, a length, and that many bytes of postcard.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Raise it with any change to an operation or a view, but for a new last variant of an enum.
const VERSION: u32 = 3;

/// The largest request: a mail, or a script and an environment, and room to spare.
pub const MAX_REQUEST: u32 = 26 << 20;

/// A request from another host: a whole frame, and a MUNGE credential for those very bytes.
#[derive(Serialize, serde::Deserialize)]
pub struct Signed {
    pub credential: String,
    pub request: crate::Raw,
}

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("the other end closed the connection")]
    Closed,
    #[error("the other end is another version of hpcsite")]
    Version,
    #[error("a message of {0} bytes is too large")]
    TooLarge(usize),
    #[error("a message was malformed: {0}")]
    Malformed(#[from] postcard::Error),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for WireError {
    fn from(error: io::Error) -> WireError {
        use io::ErrorKind::*;
        match error.kind() {
            UnexpectedEof | BrokenPipe | ConnectionReset => WireError::Closed,
            _ => WireError::Io(error),
        }
    }
}

pub fn send(mut stream: impl Write, message: &impl Serialize) -> Result<(), WireError> {
    let mut frame = postcard::to_extend(message, vec![0; 8])?;
    let length = u32::try_from(frame.len() - 8).map_err(|_| WireError::TooLarge(frame.len()))?;
    frame[..4].copy_from_slice(&VERSION.to_le_bytes());
    frame[4..8].copy_from_slice(&length.to_le_bytes());
    Ok(stream.write_all(&frame)?)
}

pub fn receive<T: DeserializeOwned>(mut stream: impl Read, limit: u32) -> Result<T, WireError> {
    let mut header = [[0; 4]; 2];
    stream.read_exact(header.as_flattened_mut())?;
    let [version, length] = header.map(u32::from_le_bytes);
    if version != VERSION {
        return Err(WireError::Version);
    }
    if length > limit {
        return Err(WireError::TooLarge(length as usize));
    }
    let mut body = vec![0; length as usize];
    stream.read_exact(&mut body)?;
    Ok(postcard::from_bytes(&body)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Digest, GetStatus, Once, Request};

    #[test]
    fn a_request_that_is_nested_without_end_is_malformed() {
        let once = Request::from(Once {
            key: "key".to_owned(),
            fingerprint: Digest([0; 32]),
            request: GetStatus.into(),
        });
        let bytes = postcard::to_stdvec(&once).unwrap();
        let (innermost, level) = bytes.split_last().unwrap();
        let read = |depth| {
            let body = [level.repeat(depth), vec![*innermost]].concat();
            let header = [VERSION, body.len() as u32].map(u32::to_le_bytes).concat();
            receive::<Request>(&[header, body].concat()[..], MAX_REQUEST)
        };
        assert!(matches!(read(100_000), Err(WireError::Malformed(_))));
        assert!(matches!(read(1), Ok(Request::Once(_))));
    }
}
