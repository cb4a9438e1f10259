//! `sshare`: each project's shares, use and fair-share factor.

use std::ffi::OsString;

use nix::unistd::Uid;
use protocol::GetShares;
use slurm::options::{Options, SSHARE};
use slurm::report::priority::{self, ShareRow};
use slurm::syntax;

use super::common::{self, among};
use crate::failure::Outcome;
use crate::output;

pub fn main(args: Vec<OsString>) -> Outcome {
    common::run(&SSHARE, args, report)
}

fn report(options: &Options) -> Outcome {
    if options.has("helpformat") {
        return common::list_fields(priority::SHARE_FIELDS);
    }
    let projects = options.list("accounts", syntax::text)?;
    let mut users = common::users(options, "users")?;
    if users.is_empty() && !options.has("all") {
        users.push(common::user_name(Uid::effective()));
    }
    let only_users = options.has("Users");
    let mut client = common::connect(options)?;
    let mut shares = client.call(GetShares)?;
    shares.retain(|share| {
        among(&projects, share.project.as_str())
            && share
                .user
                .as_ref()
                .map_or(!only_users, |user| among(&users, user.as_str()))
    });
    if options.has("json") {
        return output::json(&shares);
    }
    let usual = if options.has("long") {
        priority::LONG_SHARES
    } else {
        priority::SHARES
    };
    let format = options.value("format").unwrap_or(usual);
    let (mut layout, style) = common::table(options, &mut client, priority::SHARE_FIELDS, format)?;
    let row = |share: protocol::ShareView| ShareRow {
        depth: (share.user.is_some() && !only_users).into(),
        share,
    };
    let rows: Vec<_> = shares.into_iter().map(row).collect();
    output::print(|out| layout.print(&rows, !options.has("noheader"), &style, out))
}
