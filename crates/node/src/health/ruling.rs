//! What a node's checks call for. The reason of a drain says that it is ours and which checks it is
//! for, so the scheduler's own state is all that has to be remembered.

use protocol::{CheckState, Checkup, NodeState};
use site::{Seconds, Time};

/// MUNGE gives up at five minutes, and `make` and charges suffer long before.
pub const CLOCK_TOLERANCE: Seconds = Seconds(30);
const MARK: &str = "hpcsite (";
const LONGEST_REASON: usize = 200;

/// A node's place in its scheduler.
#[derive(Clone, Copy, Debug)]
pub struct Standing<'a> {
    pub state: NodeState,
    pub reason: &'a str,
    /// How many nodes of its type are out, for any reason, and how many may be.
    pub out: usize,
    pub cap: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Nothing,
    Drain(String),
    /// It is drained already, and for something else now.
    Reword(String),
    /// It is drained already for this, or for checks that are unknown now.
    Keep,
    Resume,
    /// It fails, and the cap keeps it in service.
    Spare,
    /// It is out, and not by our doing.
    NotOurs,
}

/// The checks that a drain is for, if it is ours.
fn drained_for(reason: &str) -> Option<Vec<&str>> {
    let (names, _) = reason.strip_prefix(MARK)?.split_once("): ")?;
    Some(names.split(',').collect())
}

/// What has failed, in a line that Slurm takes as a reason.
pub fn summary(checkup: &Checkup) -> String {
    let details: Vec<_> = checkup.failures().map(|check| &*check.detail).collect();
    super::clipped(&details.join("; ").replace('"', "'"), LONGEST_REASON)
}

pub fn rule(checkup: &Checkup, standing: Standing) -> Verdict {
    let ours = drained_for(standing.reason).filter(|_| standing.state == NodeState::Drained);
    let fails = checkup.state() == CheckState::Failed;
    let is_open = |name: &&str| {
        let mut checks = checkup.checks.iter();
        checks.any(|check| check.name == *name && check.state != CheckState::Passed)
    };
    let failed = checkup.failures().map(|check| check.name.as_str());
    let mut names: Vec<_> = failed
        .chain(ours.iter().flatten().copied().filter(is_open))
        .collect();
    names.sort_unstable();
    names.dedup();
    let reason = || format!("{MARK}{}): {}", names.join(","), summary(checkup));
    match &ours {
        Some(_) if names.is_empty() => Verdict::Resume,
        Some(before) if fails && *before != names => Verdict::Reword(reason()),
        Some(_) => Verdict::Keep,
        None if standing.state.is_out() && fails => Verdict::NotOurs,
        None if !fails => Verdict::Nothing,
        None if standing.out >= standing.cap => Verdict::Spare,
        None => Verdict::Drain(reason()),
    }
}

impl Verdict {
    /// In words, once it has been carried out.
    pub fn told(&self, standing: Standing) -> Option<String> {
        let Standing { out, cap, .. } = standing;
        Some(match self {
            Verdict::Nothing => return None,
            Verdict::Drain(_) => "drained".to_owned(),
            Verdict::Reword(_) | Verdict::Keep => "stays drained".to_owned(),
            Verdict::Resume => "resumed".to_owned(),
            Verdict::Spare => {
                format!("not drained: of its type, {out} out already and {cap} allowed")
            }
            Verdict::NotOurs => {
                format!(
                    "left {} as it was: {}",
                    standing.state.name(),
                    standing.reason
                )
            }
        })
    }
}

/// Settles the check of the clock by the centre's own.
pub fn compare_clocks(checkup: &mut Checkup, now: Time) {
    let offset = Seconds(checkup.at.0.abs_diff(now.0));
    let way = if checkup.at > now {
        "ahead of"
    } else {
        "behind"
    };
    for check in (checkup.checks.iter_mut()).filter(|check| check.name == "clock") {
        (check.state, check.detail) = match offset > CLOCK_TOLERANCE {
            true => (
                CheckState::Failed,
                format!("its clock is {offset} {way} the centre's"),
            ),
            false => (CheckState::Passed, "agrees with the centre's".to_owned()),
        };
    }
}
