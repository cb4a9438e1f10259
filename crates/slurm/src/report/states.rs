//! Slurm's names for states and reasons.

use protocol::{Cause, JobView, State};
use sched::{Hold, LimitKind, Reason, Scope};
use site::{ParseError, suggest};

/// States that Slurm has and that no job here is ever in.
const UNUSED: &str = "SUSPENDED S CONFIGURING CF BOOT_FAIL BF DEADLINE DL RESIZING RS REVOKED RV \
    RESV_DEL_HOLD RD REQUEUE_FED RF REQUEUE_HOLD RH SIGNALING SI SPECIAL_EXIT SE STAGE_OUT SO \
    STOPPED ST";

pub fn code(state: State) -> &'static str {
    match state {
        State::Pending => "PD",
        State::Running => "R",
        State::Completing => "CG",
        State::Completed => "CD",
        State::Failed => "F",
        State::Cancelled => "CA",
        State::Timeout => "TO",
        State::OutOfMemory => "OOM",
        State::NodeFail => "NF",
        State::Preempted => "PR",
        State::Requeued => "RQ",
    }
}

/// The states that a name or a code selects: one, all, or none if it is one of Slurm's others.
pub fn parse(text: &str) -> Result<Vec<State>, ParseError> {
    let word = text.to_ascii_uppercase();
    let named = |state: &State| word == "ALL" || word == state.name() || word == code(*state);
    let states: Vec<_> = State::ALL.into_iter().filter(named).collect();
    if !states.is_empty() || UNUSED.split(' ').any(|unused| unused == word) {
        return Ok(states);
    }
    let names = State::ALL.map(State::name);
    let remedy = match suggest::nearest(text, names) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("use {}", names.join(", ")),
    };
    Err(ParseError::about(text, "is not a job state", remedy))
}

/// Why a job waits, or why it ended badly.
pub fn reason(view: &JobView) -> &'static str {
    match (view.reason, view.state, view.cause.as_deref()) {
        (Some(reason), ..) => waiting(reason),
        (_, _, Some(Cause::LaunchFailed { .. })) => "JobLaunchFailure",
        (_, _, Some(Cause::DependencyNeverSatisfied)) => "DependencyNeverSatisfied",
        (_, _, Some(Cause::NoLongerFits { .. })) => "BadConstraints",
        (_, State::Failed, _) => "NonZeroExitCode",
        (_, State::Timeout, _) => "TimeLimit",
        (_, State::OutOfMemory, _) => "OutOfMemory",
        (_, State::NodeFail, _) => "NodeDown",
        _ => "None",
    }
}

fn waiting(reason: Reason) -> &'static str {
    match reason {
        Reason::Held(Hold::User) => "JobHeldUser",
        Reason::Held(Hold::Administrator) => "JobHeldAdmin",
        Reason::Dependency => "Dependency",
        Reason::DependencyNeverSatisfied => "DependencyNeverSatisfied",
        Reason::BeginTime(_) => "BeginTime",
        Reason::ArrayThrottle(_) => "JobArrayTaskLimit",
        Reason::Limit(ceiling) => match (ceiling.scope, ceiling.kind) {
            (Scope::Project, LimitKind::Cores) => "AssocGrpCpuLimit",
            (Scope::Project, LimitKind::Gpus) => "AssocGrpGRES",
            (Scope::Project, LimitKind::RunningJobs) => "AssocGrpJobsLimit",
            (Scope::Project, LimitKind::SubmittedJobs) => "AssocGrpSubmitJobsLimit",
            (Scope::User, LimitKind::Cores) => "QOSMaxCpuPerUserLimit",
            (Scope::User, LimitKind::Gpus) => "QOSMaxGRESPerUser",
            (Scope::User, LimitKind::RunningJobs) => "QOSMaxJobsPerUserLimit",
            (Scope::User, LimitKind::SubmittedJobs) => "QOSMaxSubmitJobPerUserLimit",
        },
        Reason::Wallet => "QOSGrpBillingMinutes",
        Reason::ReservationNotStarted(_) | Reason::ReservationOver => "Reservation",
        Reason::NodesUnavailable | Reason::NodesReserved => "ReqNodeNotAvail",
        Reason::Licences => "Licenses",
        Reason::Resources => "Resources",
        Reason::Priority => "Priority",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_go_by_name_or_code() {
        for state in State::ALL {
            assert_eq!(parse(state.name()), Ok(vec![state]));
            assert_eq!(parse(&code(state).to_lowercase()), Ok(vec![state]));
        }
        assert_eq!(parse("suspended"), Ok(Vec::new()));
        assert_eq!(parse("runing").unwrap_err().remedy, "did you mean RUNNING?");
    }
}
