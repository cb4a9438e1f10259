//! `login`: a one-time link into the portal.

use protocol::{AddLink, GetStatus, Secret};
use site::{Seconds, Time, UserName};

use super::Global;
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

const USUAL: Seconds = Seconds(600);

#[derive(clap::Args)]
pub struct Args {
    /// For someone else, such as a manager with no terminal. Only whoever started the centre may
    #[arg(long)]
    user: Option<UserName>,
    /// How long the link stays good if it is not used [default: 10min]
    #[arg(long, value_name = "TIME")]
    lasts: Option<Seconds>,
}

#[derive(serde::Serialize)]
struct Link {
    url: String,
    user: UserName,
    expires: Time,
}

pub fn main(global: &Global, args: Args) -> Outcome {
    let lasts = args.lasts.unwrap_or(USUAL);
    let link = make(&mut Client::connect()?, args.user, lasts)?;
    output::report(global.json, &link, |out, link| {
        output::note(format_args!(
            "Open this in a browser within {lasts}. It signs {} in once.",
            link.user
        ));
        let port = link
            .url
            .strip_prefix("http://127.0.0.1:")
            .and_then(|rest| rest.split('/').next());
        if let Some(port) = port.filter(|_| std::env::var_os("SSH_CONNECTION").is_some()) {
            output::note(format_args!(
                "From your own computer, first connect with: ssh -L {port}:127.0.0.1:{port} THIS-HOST"
            ));
        }
        writeln!(out, "{}", link.url)
    })
}

/// A link for the caller.
pub fn link(client: &mut Client) -> Outcome<String> {
    make(client, None, USUAL).map(|link| link.url)
}

fn make(client: &mut Client, user: Option<UserName>, lifetime: Seconds) -> Outcome<Link> {
    let portal = client.call(GetStatus)?.portal.ok_or_else(|| {
        Failure::new(
            "this centre serves no portal",
            "see `hpcsite status`, and enabled under [portal] in the site file",
        )
    })?;
    let secret = Secret::new()?;
    let key = client.call(AddLink {
        digest: secret.digest(),
        user,
        lifetime,
    })?;
    Ok(Link {
        url: format!("{portal}/login/{}", secret.reveal()),
        user: key.user,
        expires: key.expires,
    })
}
