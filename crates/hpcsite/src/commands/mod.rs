//! hpcsite's own commands, one file each.

use std::ffi::OsString;
use std::process::ExitCode;

use crate::client::Client;

pub fn main(_args: Vec<OsString>) -> ExitCode {
    let status = Client::connect().and_then(|mut client| client.call(protocol::GetStatus));
    let printed = status.and_then(|status| crate::output::json(&status));
    printed.unwrap_or_else(|failure| failure.report(""))
}
