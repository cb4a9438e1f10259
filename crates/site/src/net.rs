//! Reaching an address that the site file names.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

/// Tries each address that the name has, and waits no longer than `patience` for any.
pub fn connect(address: impl ToSocketAddrs, patience: Duration) -> io::Result<TcpStream> {
    let nowhere = Err(io::ErrorKind::AddrNotAvailable.into());
    let stream = address
        .to_socket_addrs()?
        .fold(nowhere, |stream, address| {
            stream.or_else(|_| TcpStream::connect_timeout(&address, patience))
        })?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
