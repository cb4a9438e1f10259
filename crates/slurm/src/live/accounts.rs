//! Slurm's accounts, associations and QoS, and the controller's counters of their use.

use std::collections::{BTreeMap, BTreeSet};

use site::{ClusterName, ProjectName, UserName};

use super::{Slurm, SlurmError};

/// Amounts by TRES, such as `cpu` or `billing`.
pub(super) type Tres = BTreeMap<String, u64>;

/// One cluster's part of the accounting database. Names are in lower case, as Slurm keeps them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accounts {
    pub(super) accounts: BTreeMap<String, Account>,
    pub(super) qos: BTreeMap<String, Qos>,
    /// Each user's default account.
    pub(super) defaults: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Account {
    pub description: String,
    pub own: Association,
    /// A user has several associations if they are by partition.
    pub users: BTreeMap<String, Vec<Association>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Association {
    /// `None` is `parent`.
    pub shares: Option<u32>,
    pub qos: Vec<String>,
    pub default_qos: String,
    pub budget: Tres,
    pub per_job: Tres,
    pub max_submit: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Qos {
    pub description: String,
    pub no_decay: bool,
    pub budget: Tres,
    /// For all its users together, and for each.
    pub limits: [QosLimits; 2],
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct QosLimits {
    pub tres: Tres,
    pub jobs: Option<u64>,
    pub submitted: Option<u64>,
}

/// An account in the centre's terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Adoptable {
    pub name: ProjectName,
    pub description: String,
    pub shares: u32,
    pub members: BTreeSet<UserName>,
    /// The members whose default account it is.
    pub default_of: BTreeSet<UserName>,
    /// In billing minutes.
    pub budget: Option<u64>,
    /// The QoS that has the budget, if it is not the association.
    pub qos: Option<String>,
}

/// A limit in billing minutes, and the use that the controller counts against it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counter {
    pub limit: Option<u64>,
    pub used: u64,
}

/// By the name of a QoS or of an account.
pub type Counters = BTreeMap<String, Counter>;

fn tres(text: &str) -> Tres {
    let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
    pairs
        .filter_map(|(name, amount)| Some((name.to_owned(), amount.parse().ok()?)))
        .collect()
}

/// Splits each line into `N` fields, of which only the last may be free text.
pub(super) fn rows<const N: usize>(text: &str, separator: char) -> Result<Vec<[&str; N]>, String> {
    if !text.is_empty() && !text.ends_with('\n') {
        return Err("it ends in the middle of a line".to_owned());
    }
    let split = |line| {
        str::splitn(line, N, separator)
            .collect::<Vec<_>>()
            .try_into()
            .map_err(|_| format!("{} does not have {N} fields", site::text::quoted(line)))
    };
    text.lines()
        .filter(|line| !line.is_empty())
        .map(split)
        .collect()
}

/// Gives a reader what `sacctmgr` prints for some arguments.
type Show<'a> =
    &'a dyn Fn(&[&str], &mut dyn FnMut(&str) -> Result<(), String>) -> Result<(), SlurmError>;

pub struct Tables<'a>(pub Show<'a>);

impl Tables<'_> {
    fn list<const N: usize>(
        &self,
        what: &[&str],
        fields: [&str; N],
        mut visit: impl FnMut([&str; N]),
    ) -> Result<(), SlurmError> {
        let format = format!("format={}", fields.join(","));
        (self.0)(
            &[&["-nP", "show"], what, &[&format]].concat(),
            &mut |text| rows(text, '|').map(|rows| rows.into_iter().for_each(&mut visit)),
        )
    }

    pub fn accounts(&self, cluster: &ClusterName) -> Result<Accounts, SlurmError> {
        let mut all = Accounts::default();
        let cluster = format!("cluster={cluster}");
        let fields = [
            "account",
            "user",
            "share",
            "qos",
            "defaultqos",
            "grptresmins",
            "maxsubmit",
            "maxtresmins",
        ];
        self.list(
            &["assoc", &cluster],
            fields,
            |[
                account,
                user,
                shares,
                qos,
                default_qos,
                budget,
                max_submit,
                per_job,
            ]| {
                let association = Association {
                    shares: shares.parse().ok(),
                    qos: qos
                        .split(',')
                        .filter(|name| !name.is_empty())
                        .map(str::to_owned)
                        .collect(),
                    default_qos: default_qos.to_owned(),
                    budget: tres(budget),
                    per_job: tres(per_job),
                    max_submit: max_submit.parse().ok(),
                };
                let account = all.accounts.entry(account.to_lowercase()).or_default();
                match user {
                    "" => account.own = association,
                    user => account
                        .users
                        .entry(user.to_owned())
                        .or_default()
                        .push(association),
                }
            },
        )?;
        if !all.accounts.contains_key("root") {
            let cause = format!(
                "there is no root account for {cluster}; is the site's name Slurm's ClusterName?"
            );
            return Err(SlurmError::Garbled {
                command: "sacctmgr show assoc".to_owned(),
                cause,
            });
        }
        self.list(
            &["account"],
            ["account", "description"],
            |[name, description]| {
                all.accounts
                    .entry(name.to_lowercase())
                    .and_modify(|account| account.description = description.to_owned());
            },
        )?;
        self.list(
            &["user", &cluster],
            ["user", "defaultaccount"],
            |[user, account]| {
                all.defaults.insert(user.to_owned(), account.to_lowercase());
            },
        )?;
        let fields = [
            "name",
            "flags",
            "grptresmins",
            "grptres",
            "grpjobs",
            "grpsubmit",
            "maxtrespu",
            "maxjobspu",
            "maxsubmitpu",
            "description",
        ];
        self.list(
            &["qos"],
            fields,
            |[name, flags, budget, limits @ .., description]| {
                let limits = [0, 3].map(|at| QosLimits {
                    tres: tres(limits[at]),
                    jobs: limits[at + 1].parse().ok(),
                    submitted: limits[at + 2].parse().ok(),
                });
                let qos = Qos {
                    description: description.to_owned(),
                    no_decay: flags.contains("NoDecay"),
                    budget: tres(budget),
                    limits,
                };
                all.qos.insert(name.to_owned(), qos);
            },
        )?;
        Ok(all)
    }
}

impl Slurm {
    pub fn accounts(&self, cluster: &ClusterName) -> Result<Accounts, SlurmError> {
        Tables(&|args, read| self.parsed("sacctmgr", args, read)).accounts(cluster)
    }

    pub fn qos_counters(&self) -> Result<Counters, SlurmError> {
        self.parsed(
            "scontrol",
            &["-o", "show", "assoc_mgr", "flags=qos"],
            |text| counters(text, "QOS="),
        )
    }

    pub fn account_counters(&self) -> Result<Counters, SlurmError> {
        self.parsed(
            "scontrol",
            &["-o", "show", "assoc_mgr", "flags=assoc"],
            |text| counters(text, "Account="),
        )
    }

    /// The partitions that have no `DefaultTime`. In these, Slurm holds a job that names no
    /// time as too dear for any limited wallet.
    pub fn without_default_time(&self) -> Result<Vec<String>, SlurmError> {
        let args = ["--noheader", "--all", "--format=%R|%L"];
        self.parsed("sinfo", &args, |text| {
            let names = text.lines().filter_map(|line| line.strip_suffix("|n/a"));
            Ok(names.map(str::to_owned).collect())
        })
    }

    /// Those of the words that wallets need in `AccountingStorageEnforce` that are not there.
    pub fn unenforced(&self) -> Result<Vec<&'static str>, SlurmError> {
        self.parsed("scontrol", &["show", "config"], unenforced)
    }
}

pub fn unenforced(config: &str) -> Result<Vec<&'static str>, String> {
    let line = config
        .lines()
        .find(|line| line.starts_with("AccountingStorageEnforce"))
        .ok_or("it has no AccountingStorageEnforce")?;
    Ok(["associations", "limits", "qos", "safe"]
        .into_iter()
        .filter(|word| !line.contains(word))
        .collect())
}

/// Reads lines with `KEY=name(id)` and `GrpTRESMins=...,billing=LIMIT(USED),...`, but no user.
pub fn counters(text: &str, key: &str) -> Result<Counters, String> {
    rows::<1>(text, '\n')?;
    let records = text.lines().filter_map(|line| {
        let field = |key| {
            line.split(' ')
                .find_map(|word: &str| word.strip_prefix(key))
        };
        let name = field(key)
            .filter(|_| field("UserName=").is_none_or(str::is_empty))?
            .split('(')
            .next()?;
        let billing = field("GrpTRESMins=")
            .and_then(|all| all.split(',').find_map(|one| one.strip_prefix("billing=")));
        let counter = billing.and_then(|billing| {
            let (limit, used) = billing.strip_suffix(')')?.split_once('(')?;
            Some(Counter {
                limit: limit.parse().ok(),
                used: used.parse().ok()?,
            })
        });
        Some(
            counter
                .map(|counter| (name.to_owned(), counter))
                .ok_or_else(|| format!("{name} has no billing counter")),
        )
    });
    records.collect()
}

impl Accounts {
    /// Every account but `root`, and a sentence for each thing that cannot be taken over.
    /// `cpu_is_billing` says that a budget in CPU minutes means the same in billing minutes.
    pub fn adoptable(&self, cpu_is_billing: bool) -> (Vec<Adoptable>, Vec<String>) {
        let (mut adoptable, mut left) = (Vec::new(), Vec::new());
        for (name, account) in self.accounts.iter().filter(|(name, _)| *name != "root") {
            let Ok(project) = name.parse() else {
                left.push(format!(
                    "account {} is not adopted: hpcsite does not allow that name",
                    site::text::quoted(name)
                ));
                continue;
            };
            let qos = self.budget_qos(account);
            let shared = qos.is_some_and(|qos| {
                self.accounts
                    .values()
                    .filter(|other| self.budget_qos(other) == Some(qos))
                    .count()
                    > 1
            });
            let tres = qos
                .filter(|_| !shared)
                .map_or(&account.own.budget, |qos| &self.qos[qos].budget);
            let budget = tres
                .get("billing")
                .or(tres.get("cpu").filter(|_| cpu_is_billing))
                .copied();
            if budget.is_none() && (shared || !tres.is_empty()) {
                let cause = if shared {
                    "other accounts share its QoS's budget"
                } else {
                    "its budget is not in billing minutes"
                };
                left.push(format!("account {name} has no limit here, because {cause}"));
            }
            let members = || {
                account
                    .users
                    .keys()
                    .filter_map(|user| user.parse::<UserName>().ok())
            };
            adoptable.push(Adoptable {
                name: project,
                description: account.description.clone(),
                shares: account.own.shares.unwrap_or(1).max(1),
                members: members().collect(),
                default_of: members()
                    .filter(|user| self.defaults.get(user.as_str()) == Some(name))
                    .collect(),
                budget,
                qos: qos
                    .filter(|_| !shared && budget.is_some())
                    .map(str::to_owned),
            });
        }
        (adoptable, left)
    }

    /// The QoS that an account's jobs get by default, if it has a budget.
    fn budget_qos<'a>(&self, account: &'a Account) -> Option<&'a str> {
        let mut associations =
            std::iter::once(&account.own).chain(account.users.values().flatten());
        associations.find_map(|association| {
            let name = match (association.default_qos.as_str(), &association.qos[..]) {
                ("", [only]) => only,
                (default, _) => default,
            };
            self.qos
                .get(name)
                .is_some_and(|qos| !qos.budget.is_empty())
                .then_some(name)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_read_whole_or_not_at_all() {
        let text = "QOS Records\nQOS=normal(1) GrpTRES=billing=N(7) GrpTRESMins=cpu=N(0),billing=N(0) MaxWallPJ=\nQOS=p(2) GrpTRESMins=cpu=N(3),billing=9000(300),vmem=N(0)\n";
        let read = counters(text, "QOS=").unwrap();
        assert_eq!(
            (read["normal"], read["p"]),
            (
                Counter::default(),
                Counter {
                    limit: Some(9000),
                    used: 300
                }
            )
        );
        assert!(counters(&text[..text.len() - 14], "QOS=").is_err());
        assert!(rows::<3>("a|b|c|d\na|b\n", '|').is_err());
    }
}
