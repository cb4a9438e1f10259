//! The `sacctmgr` commands that make Slurm enforce the centre's wallets.
//!
//! Each wallet is a QoS with `NoDecay` and a limit on billing minutes, and it is the only QoS that
//! the project's associations may use. Nothing is ever deleted but a former member's association.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use site::{ClusterName, Limit, Limits, ProjectName, UserName};

use super::accounts::{Account, Accounts, Association, Counters, Qos, QosLimits};
use super::{Slurm, SlurmError};

/// The description of each QoS that hpcsite made.
const MARK: &str = "hpcsite wallet";

/// A project as Slurm should have it.
#[derive(Clone, Debug)]
pub struct Wallet {
    pub project: ProjectName,
    pub description: String,
    pub shares: u32,
    pub is_closed: bool,
    pub members: BTreeSet<UserName>,
    /// The members whose default project it is.
    pub default_of: BTreeSet<UserName>,
    /// Those who have been members. Anyone else that Slurm has in the account is left there.
    pub former: BTreeSet<UserName>,
    /// The QoS that had its budget when it was adopted.
    pub adopted_qos: Option<String>,
    /// The billing minutes that each capped member has left. `None` lifts a cap that they had.
    pub caps: BTreeMap<UserName, Option<u64>>,
    /// `None` is unlimited.
    pub allowance: Option<Allowance>,
}

/// What a wallet may still spend on one cluster, in billing minutes.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub left: u64,
    /// How far off the limit may be. While jobs run, the controller's counter lags by minutes.
    pub slack: u64,
}

/// One `sacctmgr` command. A project's steps are in an order that never leaves it unguarded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub project: ProjectName,
    /// Whether the project's later steps are safe if this one fails.
    pub optional: bool,
    words: Vec<String>,
}

impl Step {
    pub fn run(&self, slurm: &Slurm) -> Result<(), SlurmError> {
        slurm
            .output("sacctmgr", &[&["-i".to_owned()], &self.words[..]].concat())
            .map(drop)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sacctmgr {}", self.words.join(" "))
    }
}

impl Wallet {
    fn account(&self) -> String {
        self.project.as_str().to_lowercase()
    }

    /// The name of its QoS. Each cluster after the first has its own, since each has its own counter.
    pub fn qos(&self, live: &Accounts, other_cluster: Option<&ClusterName>) -> String {
        let plain = match (other_cluster, &self.adopted_qos) {
            (None, Some(adopted)) => return adopted.clone(),
            (None, None) => self.account(),
            // No project's name has a plus in it.
            (Some(cluster), _) => format!("{}+{}", self.account(), cluster.as_str().to_lowercase()),
        };
        let someone_elses = live
            .qos
            .get(&plain)
            .is_some_and(|qos| qos.description != MARK);
        if someone_elses {
            format!("{plain}+")
        } else {
            plain
        }
    }
}

/// What it takes for `cluster` to enforce `wallets`. Run again, it finds nothing to do.
pub fn plan(
    wallets: &[Wallet],
    limits: &Limits,
    (cluster, is_first): (&ClusterName, bool),
    live: &Accounts,
    counters: &Counters,
) -> Vec<Step> {
    let planner = |wallet| Planner {
        wallet,
        cluster,
        live,
        qos: Wallet::qos(wallet, live, (!is_first).then_some(cluster)),
        steps: Vec::new(),
    };
    let mut planners: Vec<Planner> = wallets
        .iter()
        .filter(|wallet| wallet.account() != "root")
        .map(planner)
        .collect();
    let managed: BTreeSet<String> = planners
        .iter()
        .filter(|planner| planner.is_guarded())
        .map(|planner| planner.wallet.account())
        .collect();
    let mut steps = Vec::new();
    for planner in &mut planners {
        if planner.is_guarded() {
            planner.quality_of_service(limits, counters);
            planner.account();
        }
        planner.arrivals(&managed);
        planner.caps();
        steps.append(&mut planner.steps);
    }
    // Slurm deletes a user's default association only once they have another default.
    for planner in &mut planners {
        planner.departures();
        steps.append(&mut planner.steps);
    }
    steps
}

struct Planner<'a> {
    wallet: &'a Wallet,
    cluster: &'a ClusterName,
    live: &'a Accounts,
    qos: String,
    steps: Vec<Step>,
}

impl<'a> Planner<'a> {
    /// An account that Slurm had before, with no budget then or now, keeps the QoS that it has.
    fn is_guarded(&self) -> bool {
        self.wallet.allowance.is_some()
            || self.live_account().is_none()
            || self.live.qos.contains_key(&self.qos)
    }

    fn live_account(&self) -> Option<&'a Account> {
        self.live.accounts.get(&self.wallet.account())
    }

    fn associations_of(&self, user: &UserName) -> &'a [Association] {
        let users = self
            .live_account()
            .into_iter()
            .flat_map(|account| &account.users);
        users
            .filter(|(name, _)| name.eq_ignore_ascii_case(user.as_str()))
            .map(|(_, associations)| &associations[..])
            .next()
            .unwrap_or_default()
    }

    /// `command` has no words but hpcsite's own and validated names, so it can be split at spaces.
    fn step(&mut self, command: String, settings: Vec<String>) -> &mut Step {
        let words = command
            .split(' ')
            .map(str::to_owned)
            .chain(settings)
            .collect();
        self.steps.push_mut(Step {
            project: self.wallet.project.clone(),
            optional: false,
            words,
        })
    }

    fn modify(&mut self, what: String, settings: Vec<String>) {
        if !settings.is_empty() {
            self.step(format!("modify {what} set"), settings);
        }
    }

    fn user(&self, user: impl fmt::Display) -> String {
        format!(
            "user where name={user} account={} cluster={}",
            self.wallet.account(),
            self.cluster
        )
    }

    fn quality_of_service(&mut self, limits: &Limits, counters: &Counters) {
        let existing = self.live.qos.get(&self.qos);
        let live = existing.cloned().unwrap_or(Qos {
            description: MARK.to_owned(),
            ..Qos::default()
        });
        let mut settings = Vec::new();
        settings.extend((!live.no_decay).then(|| {
            if existing.is_some() {
                "Flags+=NoDecay"
            } else {
                "Flags=NoDecay"
            }
            .to_owned()
        }));
        // Slurm's use can only be reset, never set, so whatever the ledger does moves the limit.
        let limit = live.budget.get("billing").copied();
        let used = counters
            .get(&self.qos)
            .map(|counter| counter.used)
            .or(existing.is_none().then_some(0));
        match (self.wallet.allowance, used) {
            (None, _) => settings.extend(limit.map(|_| "GrpTRESMins=billing=-1".to_owned())),
            (Some(Allowance { left, slack }), Some(used))
                if limit.is_none_or(|limit| limit.abs_diff(used + left) > slack) =>
            {
                // A budget that was adopted in CPU minutes would outlast any top-up.
                let cpu = if live.budget.contains_key("cpu") {
                    ",cpu=-1"
                } else {
                    ""
                };
                settings.push(format!("GrpTRESMins=billing={}{cpu}", used + left));
            }
            (Some(_), _) => {}
        }
        let names = [
            ["GrpTRES", "GrpJobs", "GrpSubmitJobs"],
            ["MaxTRESPerUser", "MaxJobsPerUser", "MaxSubmitJobsPerUser"],
        ];
        for ((names, wanted), has) in names
            .into_iter()
            .zip([limits.project, limits.user])
            .zip(&live.limits)
        {
            settings.extend(limit_settings(names, wanted, has, live.description == MARK));
        }
        match existing {
            Some(_) => self.modify(format!("qos where name={}", self.qos), settings),
            None => drop(self.step(
                format!("add qos name={}", self.qos),
                [settings, vec![format!("Description={MARK}")]].concat(),
            )),
        }
    }

    fn confine(&self, association: &Association) -> Vec<String> {
        let confined =
            association.qos == [self.qos.as_str()] && association.default_qos == self.qos;
        if confined {
            Vec::new()
        } else {
            vec![
                format!("QOS={}", self.qos),
                format!("DefaultQOS={}", self.qos),
            ]
        }
    }

    fn account(&mut self) {
        let (name, cluster, shares) = (self.wallet.account(), self.cluster, self.wallet.shares);
        let Some(live) = self.live_account() else {
            let harmless = |c: &char| c.is_ascii_alphanumeric() || " -_.".contains(*c);
            let description: String = self
                .wallet
                .description
                .chars()
                .filter(harmless)
                .take(100)
                .collect();
            let mut settings = self.confine(&Association::default());
            settings.extend(
                Some(description.trim())
                    .filter(|text| !text.is_empty())
                    .map(|text| format!("Description={text}")),
            );
            self.step(
                format!("add account name={name} cluster={cluster} Fairshare={shares}"),
                settings,
            );
            return;
        };
        let mut settings = self.confine(&live.own);
        settings.extend(
            live.own
                .shares
                .filter(|&has| has != shares)
                .map(|_| format!("Fairshare={shares}")),
        );
        let budgets: Vec<_> = ["billing", "cpu"]
            .into_iter()
            .filter(|tres| live.own.budget.contains_key(*tres))
            .map(|tres| format!("{tres}=-1"))
            .collect();
        settings
            .extend((!budgets.is_empty()).then(|| format!("GrpTRESMins={}", budgets.join(","))));
        // Slurm refuses to take away a QoS that is some user's default, so users go first.
        for (user, associations) in live
            .users
            .iter()
            .filter(|(user, _)| user.parse::<UserName>().is_ok())
        {
            let loose = associations
                .iter()
                .map(|association| self.confine(association))
                .find(|settings| !settings.is_empty());
            self.modify(self.user(user), loose.unwrap_or_default());
        }
        self.modify(
            format!("account where name={name} cluster={cluster}"),
            settings,
        );
    }

    fn arrivals(&mut self, managed: &BTreeSet<String>) {
        let (wallet, name, cluster) = (self.wallet, self.wallet.account(), self.cluster);
        let missing: Vec<_> = wallet
            .members
            .iter()
            .filter(|user| self.associations_of(user).is_empty())
            .map(UserName::as_str)
            .collect();
        if !missing.is_empty() {
            self.step(
                format!(
                    "add user name={} account={name} cluster={cluster}",
                    missing.join(",")
                ),
                Vec::new(),
            );
        }
        for user in wallet
            .members
            .intersection(&wallet.former)
            .filter(|user| self.is_barred(user))
            .collect::<Vec<_>>()
        {
            self.modify(self.user(user), vec!["MaxSubmitJobs=-1".to_owned()]);
        }
        for user in &wallet.default_of {
            // A default that hpcsite does not manage is the user's own choice.
            if self
                .live
                .defaults
                .get(user.as_str())
                .is_some_and(|default| *default != name && managed.contains(default))
            {
                self.step(
                    format!(
                        "modify user where name={user} cluster={cluster} set DefaultAccount={name}"
                    ),
                    Vec::new(),
                )
                .optional = true;
            }
        }
    }

    /// An association's own counter decays, so a cap is a limit on each job: what is left of it.
    fn caps(&mut self) {
        let wallet = self.wallet;
        for (user, &left) in wallet
            .caps
            .iter()
            .filter(|(user, _)| wallet.members.contains(*user))
        {
            let live = self.associations_of(user).first();
            if live.and_then(|association| association.per_job.get("billing").copied()) != left {
                let limit = left.map_or("-1".to_owned(), |left| left.to_string());
                self.modify(
                    self.user(user),
                    vec![format!("MaxTRESMinsPerJob=billing={limit}")],
                );
            }
        }
    }

    fn is_barred(&self, user: &UserName) -> bool {
        self.associations_of(user)
            .iter()
            .any(|association| association.max_submit == Some(0))
    }

    /// Slurm keeps an association while it has jobs, so a former member is barred first.
    fn departures(&mut self) {
        let wallet = self.wallet;
        for user in wallet.former.difference(&wallet.members) {
            if !self.associations_of(user).is_empty() {
                if !self.is_barred(user) {
                    self.modify(self.user(user), vec!["MaxSubmitJobs=0".to_owned()]);
                }
                self.step(format!("delete {}", self.user(user)), Vec::new())
                    .optional = true;
            }
        }
    }
}

/// Limits that the site file does not have are lifted only from a QoS that is hpcsite's `own`.
fn limit_settings(
    [tres, jobs, submitted]: [&str; 3],
    wanted: Limit,
    has: &QosLimits,
    own: bool,
) -> Vec<String> {
    let change = |name: &str, wanted: Option<u32>, has: Option<u64>| {
        let differs = wanted.map(u64::from) != has && (own || wanted.is_some());
        differs.then(|| format!("{name}={}", wanted.map_or(-1, i64::from)))
    };
    let amounts = [("cpu", wanted.cores), ("gres/gpu", wanted.gpus)];
    let amounts: Vec<_> = amounts
        .into_iter()
        .filter_map(|(name, wanted)| change(name, wanted, has.tres.get(name).copied()))
        .collect();
    let amounts = (!amounts.is_empty()).then(|| format!("{tres}={}", amounts.join(",")));
    [
        amounts,
        change(jobs, wanted.running_jobs, has.jobs),
        change(submitted, wanted.submitted_jobs, has.submitted),
    ]
    .into_iter()
    .flatten()
    .collect()
}

#[cfg(test)]
mod tests {
    use super::super::Counter;
    use super::*;

    fn users(names: &[&str]) -> BTreeSet<UserName> {
        names.iter().map(|name| name.parse().unwrap()).collect()
    }

    fn wallet(left: Option<u64>) -> Wallet {
        Wallet {
            project: "P1".parse().unwrap(),
            description: "Genes'; delete=all".to_owned(),
            shares: 1,
            members: users(&["ann"]),
            default_of: BTreeSet::new(),
            former: BTreeSet::new(),
            is_closed: false,
            adopted_qos: None,
            caps: BTreeMap::new(),
            allowance: left.map(|left| Allowance { left, slack: 10 }),
        }
    }

    /// `p1` with `ann` and `eve`, who may use `qos`, and a limit of 1000 of which 300 are used.
    fn steps(wallet: Wallet, qos: Option<(&str, &str)>) -> Vec<String> {
        let mut live = Accounts::default();
        if let Some((name, description)) = qos {
            let own = Association {
                shares: Some(1),
                qos: vec![name.to_owned()],
                default_qos: name.to_owned(),
                ..Association::default()
            };
            let users = ["ann", "eve"]
                .map(|user| (user.to_owned(), vec![own.clone()]))
                .into();
            live.accounts.insert(
                "p1".to_owned(),
                Account {
                    own,
                    users,
                    ..Account::default()
                },
            );
            let budget = [("billing".to_owned(), 1000)].into();
            live.qos.insert(
                name.to_owned(),
                Qos {
                    description: description.to_owned(),
                    no_decay: true,
                    budget,
                    ..Qos::default()
                },
            );
        }
        let counters = [(
            "p1".to_owned(),
            Counter {
                limit: Some(1000),
                used: 300,
            },
        )]
        .into_iter()
        .filter(|_| qos.is_some())
        .collect();
        plan(
            &[wallet],
            &Limits::default(),
            (&"c".parse().unwrap(), true),
            &live,
            &counters,
        )
        .iter()
        .map(Step::to_string)
        .collect()
    }

    #[test]
    fn a_new_project_is_limited_before_anyone_can_use_it() {
        let expected = [
            "sacctmgr add qos name=p1 Flags=NoDecay GrpTRESMins=billing=700 Description=hpcsite wallet",
            "sacctmgr add account name=p1 cluster=c Fairshare=1 QOS=p1 DefaultQOS=p1 Description=Genes deleteall",
            "sacctmgr add user name=ann account=p1 cluster=c",
        ];
        assert_eq!(steps(wallet(Some(700)), None), expected);
    }

    #[test]
    fn the_limit_is_the_counter_plus_what_is_left() {
        let ours = Some(("p1", MARK));
        assert_eq!(steps(wallet(Some(705)), ours), [""; 0]);
        assert_eq!(
            steps(wallet(Some(900)), ours),
            ["sacctmgr modify qos where name=p1 set GrpTRESMins=billing=1200"]
        );
        assert_eq!(
            steps(wallet(None), ours),
            ["sacctmgr modify qos where name=p1 set GrpTRESMins=billing=-1"]
        );
    }

    #[test]
    fn only_former_members_are_removed() {
        let left = Wallet {
            former: users(&["eve"]),
            ..wallet(Some(700))
        };
        let expected = [
            "sacctmgr modify user where name=eve account=p1 cluster=c set MaxSubmitJobs=0",
            "sacctmgr delete user where name=eve account=p1 cluster=c",
        ];
        assert_eq!(steps(left, Some(("p1", MARK))), expected);
    }

    #[test]
    fn what_is_someone_elses_is_left_alone() {
        assert_eq!(steps(wallet(None), Some(("normal", ""))), [""; 0]);
        let clash = steps(wallet(Some(5)), Some(("p1", "for the weather")));
        assert!(
            clash[0].starts_with("sacctmgr add qos name=p1+ ")
                && !clash.iter().any(|step| step.contains("modify qos")),
            "{clash:#?}"
        );
    }
}
