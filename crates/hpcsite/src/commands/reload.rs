//! `reload`: makes the running centre read its site file again.

use protocol::{GetStatus, Reload, Reloaded};

use super::Global;
use crate::client::Client;
use crate::failure::Outcome;
use crate::output;

pub fn main(global: &Global) -> Outcome {
    let reloaded = reload(&mut Client::connect()?, global)?;
    output::report(global.json, &reloaded, |out, reloaded| {
        match reloaded.changed {
            true => writeln!(
                out,
                "The centre now runs under {}.",
                reloaded.site_file.lossy()
            ),
            false => writeln!(out, "{} has not changed.", reloaded.site_file.lossy()),
        }
    })
}

pub fn reload(client: &mut Client, global: &Global) -> Outcome<Reloaded> {
    // A path on a login node means nothing on the centre's host.
    let named = global.site.as_deref().filter(|_| client.is_local());
    let reloaded = client.call(Reload {
        site_file: named.map(std::path::absolute).transpose()?.map(Into::into),
    })?;
    client
        .call(GetStatus)?
        .warnings
        .iter()
        .for_each(output::warn);
    Ok(reloaded)
}
