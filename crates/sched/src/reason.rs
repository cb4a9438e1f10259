//! Why a job waits.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::Time;

use crate::{Ceiling, Hold};

/// The first thing that stands between a pending job and its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Held(Hold),
    Dependency,
    DependencyNeverSatisfied,
    BeginTime(Time),
    /// As many tasks of its array are running as its `%N` allows.
    ArrayThrottle(u32),
    Limit(Ceiling),
    /// Its worst case is more than its project's wallet has free.
    Wallet,
    ReservationNotStarted(Time),
    ReservationOver,
    /// Without the nodes that are drained or down, it does not fit.
    NodesUnavailable,
    /// It would fit now, but would run into a reservation.
    NodesReserved,
    Licences,
    /// It is first in line, and waits for running jobs to end.
    Resources,
    /// Jobs of higher priority are in line before it.
    Priority,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Reason::Held(Hold::User) => "its owner has put it on hold",
            Reason::Held(Hold::Administrator) => "an administrator has put it on hold",
            Reason::Dependency => "it waits for another job",
            Reason::DependencyNeverSatisfied => "what it depends on can no longer happen",
            Reason::BeginTime(_) => "its begin time has not come",
            Reason::ArrayThrottle(tasks) => {
                return write!(f, "its array may run only {tasks} at a time");
            }
            Reason::Limit(ceiling) => return ceiling.fmt(f),
            Reason::Wallet => "its project's wallet cannot hold its worst case now",
            Reason::ReservationNotStarted(_) => "its reservation has not begun",
            Reason::ReservationOver => "its reservation is over",
            Reason::NodesUnavailable => "nodes that it needs are drained or down",
            Reason::NodesReserved => "it would not end before a reservation takes its nodes",
            Reason::Licences => "licences that it needs are in use",
            Reason::Resources => "it is next in line, and what it needs is in use",
            Reason::Priority => "jobs of higher priority are in line before it",
        })
    }
}
