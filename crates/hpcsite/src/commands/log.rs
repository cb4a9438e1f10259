//! `log`: who changed what.

use protocol::{GetChanges, Paging};
use site::UserName;

use super::Global;
use crate::client::Client;
use crate::failure::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Only changes to this project; members may see those of their own
    project: Option<String>,
    /// Only changes made by this user
    #[arg(long)]
    user: Option<UserName>,
    /// How many, from the newest
    #[arg(long, short = 'n', default_value_t = 50, value_name = "N")]
    lines: usize,
}

pub fn main(
    global: &Global,
    Args {
        project,
        user,
        lines,
    }: Args,
) -> Outcome {
    let mut client = Client::connect()?;
    let zone = client.zone()?;
    let changes = client.pages(lines, |paging: Paging| GetChanges {
        project: project.clone(),
        user: user.clone(),
        paging,
    })?;
    output::report(global.json, &changes, |out, changes| {
        let rows = changes.iter().map(|line| {
            let project = line.project.as_ref().map_or("-", |name| name.as_str());
            [
                line.at.show(&zone),
                line.user.to_string(),
                project.to_owned(),
                line.what.clone(),
            ]
        });
        output::table(out, ["When", "Who", "Project", "What"], rows)
    })
}
