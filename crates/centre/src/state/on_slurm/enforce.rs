//! Between each wallet and the counter that Slurm keeps for it.

use std::collections::BTreeMap;

use protocol::Reconciliation;
use site::{ClusterName, ProjectName, Seconds, Site, Su, Time};
use slurm::live::{Allowance, Counter, Wallet};
use store::RunRecord;

use super::adopt::{note, su_of};
use crate::state::{Centre, Done};

/// A controller adds running jobs to its counters every `PriorityCalcPeriod`: five minutes, unless
/// a site changes it.
const COUNTER_LAG: Seconds = Seconds(360);

/// What a project's running jobs mean for its limit on one cluster.
#[derive(Clone, Copy, Default)]
struct InFlight {
    /// What those on that cluster have used so far, and the worst cases of those elsewhere.
    committed: Su,
    /// What the counter may not show yet.
    lag: Su,
}

fn scale_of(site: &Site, cluster: &ClusterName) -> u32 {
    site.billing_scale_of(cluster.as_str()).unwrap_or(1)
}

fn minutes_of(amount: Su, scale: u32) -> u64 {
    let minutes =
        u128::try_from(amount.0).unwrap_or(0) * u128::from(scale) / Su::whole(1).0 as u128;
    // Slurm keeps a limit in 64 bits, and multiplies it by 60.
    minutes.min(1 << 56) as u64
}

fn time_so_far(run: &RunRecord, now: Time) -> Seconds {
    now.since(run.started).min(run.time_limit)
}

impl Centre {
    fn in_flight(
        &self,
        cluster: &ClusterName,
        now: Time,
    ) -> store::Result<BTreeMap<ProjectName, InFlight>> {
        let mut projects = BTreeMap::<_, InFlight>::new();
        for run in self.store.open_runs()? {
            let project = projects.entry(run.owner.project.clone()).or_default();
            if run.cluster == *cluster {
                project.committed += run.tariff().price(time_so_far(&run, now));
                project.lag += run.tariff().price(COUNTER_LAG);
            } else {
                project.committed += run.detail.hold.amount;
            }
        }
        Ok(projects)
    }

    /// Every project as `cluster` should have it. Unless `exact`, the limits of projects with
    /// running jobs may stay a little off, rather than change with every cycle.
    pub fn wallets_for(&self, cluster: &ClusterName, exact: bool, now: Time) -> Done<Vec<Wallet>> {
        let (in_flight, known) = (
            self.in_flight(cluster, now)?,
            self.store.known_accounts()?.unwrap_or_default(),
        );
        let scale = scale_of(self.site(), cluster);
        let wallets = self.projects.iter().map(|(name, project)| {
            let balance = self.ledger.wallet(name)?.balance(now);
            let InFlight { committed, lag } = in_flight.get(name).copied().unwrap_or_default();
            let known = known.get(name).cloned().unwrap_or_default();
            let members = || project.members.iter();
            let has_ended = self.bounds.has_ended(name, now);
            let lifted = known.capped.iter().map(|user| (user.clone(), None));
            let rooms = self.rooms_in(name)?.into_iter();
            let caps = lifted
                .chain(rooms.map(|(owner, room)| (owner.user, Some(minutes_of(room, scale)))))
                .collect();
            Ok(Wallet {
                project: name.clone(),
                description: project.description.clone(),
                shares: project.shares,
                is_closed: project.profile.closed.is_some(),
                members: members().map(|member| member.user.clone()).collect(),
                default_of: members()
                    .filter(|member| self.default_project(&member.user) == Some(name))
                    .map(|member| member.user.clone())
                    .collect(),
                former: known
                    .leaving
                    .into_iter()
                    .chain(
                        known
                            .members
                            .into_iter()
                            .filter(|user| project.member(user).is_none()),
                    )
                    .collect(),
                adopted_qos: known.qos,
                caps,
                allowance: (has_ended || !balance.unlimited).then(|| Allowance {
                    left: if has_ended {
                        0
                    } else {
                        minutes_of(balance.remaining_su - committed, scale)
                    },
                    slack: if exact || has_ended {
                        0
                    } else {
                        minutes_of(lag, scale)
                    },
                }),
            })
        });
        wallets.collect()
    }

    /// Records what has been sent to Slurm. Former members are remembered until all of it is `done`.
    pub fn note_enforced(
        &mut self,
        wallets: Vec<Wallet>,
        done: impl Fn(&ProjectName) -> bool,
    ) -> Done {
        let mut known = self.store.known_accounts()?.unwrap_or_default();
        for wallet in wallets {
            let leaving = if done(&wallet.project) {
                Default::default()
            } else {
                wallet.former
            };
            let is_done = done(&wallet.project);
            let capped = wallet
                .caps
                .into_iter()
                .filter(|(_, cap)| cap.is_some() || !is_done);
            let account = known.entry(wallet.project).or_default();
            account.capped = capped.map(|(user, _)| user).collect();
            (account.members, account.leaving, account.budget) = (wallet.members, leaving, None);
        }
        Ok(self.store.put_known_accounts(&known)?)
    }

    /// Gives each newly adopted wallet what Slurm would still have let it spend. Its history does
    /// not say that: Slurm may have purged old runs, or reset its counter since.
    pub fn square(&mut self, now: Time) -> Done {
        let (cluster, scale) = (self.site().name.clone(), self.site().slurm.billing_scale);
        let mut known = self.store.known_accounts()?.unwrap_or_default();
        if !known.values().any(|account| account.unsquared) {
            return Ok(());
        }
        let in_flight = self.in_flight(&cluster, now)?;
        for (name, account) in known.iter_mut().filter(|(_, account)| account.unsquared) {
            let Some(&Counter { limit, used }) = self
                .following
                .counters
                .get(&(cluster.clone(), name.clone()))
            else {
                continue;
            };
            account.unsquared = false;
            // A budget in CPU minutes has no billing limit, but it is counted just the same.
            let Some(limit) = limit.or(account.budget) else {
                continue;
            };
            let InFlight { committed, lag } = in_flight.get(name).copied().unwrap_or_default();
            let excess = self.ledger.wallet(name)?.balance(now).remaining_su
                - committed
                - (su_of(limit, scale) - su_of(used, scale));
            if excess.max(-excess) > lag + su_of(1, scale) {
                self.ledger.correct(
                    name,
                    None,
                    excess,
                    note("to agree with Slurm's counter when adopted", now),
                );
            }
        }
        Ok(self.store.put_known_accounts(&known)?)
    }

    pub(in crate::state) fn reconciler(&self, now: Time) -> Reconciler {
        let rows = self
            .following
            .counters
            .iter()
            .map(|((cluster, project), counter)| {
                let scale = scale_of(self.site(), cluster);
                let balance = self
                    .ledger
                    .wallet(project)
                    .ok()
                    .map(|wallet| wallet.balance(now));
                let counter_su = su_of(counter.used, scale);
                let row = Reconciliation {
                    project: project.clone(),
                    cluster: cluster.clone(),
                    charged_su: Su::ZERO,
                    uncharged_su: Su::ZERO,
                    weights_su: Su::ZERO,
                    running_su: Su::ZERO,
                    unrecorded_su: counter_su,
                    counter_su,
                    slurm_allows_su: counter.limit.map(|limit| su_of(limit, scale) - counter_su),
                    remaining_su: balance
                        .filter(|balance| !balance.unlimited)
                        .map(|balance| balance.remaining_su),
                };
                ((cluster.clone(), project.clone()), (row, scale))
            });
        Reconciler {
            rows: rows.collect(),
            now,
        }
    }
}

/// Explains each counter from the runs. What they leave unexplained stays `unrecorded_su`.
pub struct Reconciler {
    rows: BTreeMap<(ClusterName, ProjectName), (Reconciliation, u32)>,
    now: Time,
}

impl Reconciler {
    pub fn run(&mut self, run: &RunRecord) {
        let Some(billing) = run.billing else { return };
        let Some((row, scale)) = self
            .rows
            .get_mut(&(run.cluster.clone(), run.owner.project.clone()))
        else {
            return;
        };
        let time = if run.ended.is_some() {
            run.elapsed
        } else {
            time_so_far(run, self.now)
        };
        let counted = Su(su_of(billing.saturating_mul(time.0), *scale).0 / 60);
        row.unrecorded_su -= counted;
        if run.ended.is_none() {
            row.running_su += counted;
            return;
        }
        let at_our_rate = run.tariff().price(time);
        row.charged_su += run.charge;
        row.uncharged_su += at_our_rate - run.charge;
        row.weights_su += counted - at_our_rate;
    }

    pub fn finish(self) -> Vec<Reconciliation> {
        self.rows.into_values().map(|(row, _)| row).collect()
    }
}
