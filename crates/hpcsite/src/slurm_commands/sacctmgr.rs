//! `sacctmgr`: lists projects and members as Slurm's accounts, users and associations.

use std::collections::BTreeMap;
use std::ffi::OsString;

use protocol::{GetCluster, GetProjects};
use slurm::options::{Options, SACCTMGR};
use slurm::report::accounts::{self, Association};
use slurm::settings::{Settings, keyword};
use slurm::syntax;

use super::common::{self, among};
use crate::failure::{Failure, Outcome};
use crate::output;

const ENTITIES: &[&str] = &[
    "accounts",
    "acct",
    "users",
    "associations",
    "qos",
    "clusters",
];
const CONDITIONS: &[&str] = &["format", "names", "users", "accounts", "acct", "clusters"];

pub fn main(args: Vec<OsString>) -> Outcome {
    common::run(&SACCTMGR, args, list)
}

/// What the words after `list` ask for.
#[derive(Default)]
struct Query {
    entity: &'static str,
    with_associations: bool,
    format: Option<String>,
    /// Of the entity's own kind.
    names: Vec<String>,
    users: Vec<String>,
    accounts: Vec<String>,
    clusters: Vec<String>,
}

impl Query {
    fn read(options: &Options) -> Outcome<Self> {
        let words = common::operands(options);
        let [verb, entity, rest @ ..] = &words[..] else {
            return Err(Failure::new(
                "nothing to list is given",
                "try `sacctmgr list associations`",
            ));
        };
        keyword(verb, &["list", "show"]).map_err(|_| {
            Failure::new(
                "sacctmgr only lists here",
                "make changes with `hpcsite project` and `hpcsite wallet`",
            )
        })?;
        let (settings, bare): (Vec<_>, Vec<_>) = rest
            .iter()
            .map(String::as_str)
            .partition(|w| w.contains('='));
        let settings = Settings::read(settings, CONDITIONS)?;
        let items = |list| syntax::items(list).map(str::to_owned);
        let condition = |key| items(settings.get(key).unwrap_or_default()).collect::<Vec<_>>();
        let mut query = Self {
            entity: keyword(entity, ENTITIES)?,
            with_associations: options.has("associations"),
            format: settings.get("format").map(str::to_owned),
            names: condition("names"),
            users: condition("users"),
            accounts: [condition("accounts"), condition("acct")].concat(),
            clusters: condition("clusters"),
        };
        for word in bare {
            match word.to_lowercase().as_str() {
                "where" => {}
                "withassoc" | "withassociations" => query.with_associations = true,
                "tree" | "withdeleted" | "withcoord" | "withrawqos" | "wolimits" | "wopinfo" => {
                    common::warn(options, [format!("{word} has no effect here")]);
                }
                _ => query.names.extend(items(word)),
            }
        }
        Ok(query)
    }

    /// Keeps the rows that are asked for, and returns their usual columns.
    fn choose(&self, rows: &mut Vec<Association>, cluster: &str) -> String {
        rows.retain(|row| among(&self.users, row.user()) && among(&self.accounts, row.account()));
        let (own, more) = match self.entity {
            "users" => {
                rows.retain(|row| row.member.is_some() && among(&self.names, row.user()));
                rows.sort_by(|a, b| a.user().cmp(b.user()));
                rows.dedup_by(|a, b| !self.with_associations && a.user() == b.user());
                (accounts::USERS, accounts::WITH_ACCOUNTS)
            }
            "accounts" | "acct" => {
                rows.retain(|row| among(&self.names, row.account()));
                rows.dedup_by(|a, b| !self.with_associations && a.account() == b.account());
                (accounts::ACCOUNTS, accounts::WITH_USERS)
            }
            "associations" => {
                rows.retain(|row| among(&self.names, row.account()));
                (accounts::ASSOCIATIONS, "")
            }
            "qos" => {
                rows.retain(|_| among(&self.names, "normal"));
                (accounts::QOS, "")
            }
            _ => {
                rows.retain(|_| among(&self.names, cluster));
                (accounts::CLUSTERS, "")
            }
        };
        rows.retain(|_| among(&self.clusters, cluster));
        if self.with_associations {
            format!("{own},{more}")
        } else {
            own.into()
        }
    }
}

fn list(options: &Options) -> Outcome {
    let query = Query::read(options)?;
    let mut client = common::connect(options)?;
    let cluster = client.call(GetCluster)?;
    let mut rows = match query.entity {
        "qos" | "clusters" => vec![Association {
            limits: cluster.limits,
            ..Association::default()
        }],
        _ => Association::all(client.call(GetProjects::default())?, cluster.limits),
    };
    let usual = query.choose(&mut rows, cluster.name.as_str());
    let format = query.format.as_ref().unwrap_or(&usual);
    let (mut layout, style) = common::table(options, &mut client, accounts::FIELDS, format)?;
    if options.has("json") {
        let object = |row| -> BTreeMap<_, _> {
            layout
                .fields()
                .map(|field| (field.name(), (field.cell)(row).text(&style)))
                .collect()
        };
        return output::json(&rows.iter().map(object).collect::<Vec<_>>());
    }
    output::print(|out| layout.print(&rows, !options.has("noheader"), &style, out))
}
