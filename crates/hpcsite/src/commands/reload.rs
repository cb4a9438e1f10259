//! `reload`: makes the running centre read its site file again.

use protocol::Reload;

use super::Global;
use crate::client::Client;
use crate::failure::Outcome;
use crate::output;

pub fn main(global: &Global) -> Outcome {
    let site_file = global
        .site
        .as_deref()
        .map(std::path::absolute)
        .transpose()?
        .map(Into::into);
    output::report(
        global.json,
        &Client::connect()?.call(Reload { site_file })?,
        |out, reloaded| match reloaded.changed {
            true => writeln!(
                out,
                "The centre now runs under {}.",
                reloaded.site_file.lossy()
            ),
            false => writeln!(out, "{} has not changed.", reloaded.site_file.lossy()),
        },
    )
}
