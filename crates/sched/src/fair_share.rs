//! Past use, fading with a half-life, and the fair-share factor that follows from it.

use std::f64::consts::LN_2;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Seconds, Time};

use crate::owners::{OwnerId, Row, Table};

/// Faded use as it stood at one moment. Its unit is the weight of runs times seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub amount: f64,
    pub at: Time,
}

/// Where a project, or one of its members, stands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    /// The project's shares, and their fraction of all shares.
    pub shares: u32,
    pub share_fraction: f64,
    /// Faded use, and its fraction of everyone's.
    pub usage: f64,
    pub usage_fraction: f64,
    /// 1 with no use, 0.5 with exactly the fair share, and towards 0 beyond it.
    pub factor: f64,
}

/// Use that grows while runs go on, and fades all the time. It is solved rather than stepped, so
/// it needs no timer and is the same however often it is read.
#[derive(Clone, Copy)]
struct Meter {
    usage: Usage,
    flow: f64,
}

impl Default for Meter {
    fn default() -> Meter {
        Meter {
            usage: Usage {
                amount: 0.0,
                at: Time(0),
            },
            flow: 0.0,
        }
    }
}

impl Meter {
    fn read(self, now: Time, decay: f64) -> f64 {
        let lost = -(-decay * now.since(self.usage.at).0 as f64).exp_m1();
        self.usage.amount * (1.0 - lost) + self.flow / decay * lost
    }

    fn change_flow(&mut self, by: f64, now: Time, decay: f64) {
        self.usage = Usage {
            amount: self.read(now, decay),
            at: now,
        };
        self.flow = (self.flow + by).max(0.0);
    }
}

pub(crate) struct FairShare {
    /// The fraction lost each second.
    decay: f64,
    all: Meter,
    all_shares: u64,
    shares: Table<u32>,
    projects: Table<Meter>,
    members: Table<Meter>,
}

/// Everyone's standing at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    now: Time,
    all: f64,
}

impl FairShare {
    pub fn new(half_life: Seconds) -> FairShare {
        FairShare {
            decay: LN_2 / half_life.0.max(1) as f64,
            all: Meter::default(),
            all_shares: 0,
            shares: Table::default(),
            projects: Table::default(),
            members: Table::default(),
        }
    }

    pub fn set_shares(&mut self, project: Row, shares: u32) {
        let before = std::mem::replace(self.shares.get_mut(project), shares);
        self.all_shares = self.all_shares - u64::from(before) + u64::from(shares);
    }

    fn meters(&mut self, owner: OwnerId) -> [&mut Meter; 3] {
        [
            &mut self.all,
            self.projects.get_mut(owner.project),
            self.members.get_mut(owner.member),
        ]
    }

    /// A run of `owner` starts (`by` is its weight) or ends (minus its weight).
    pub fn change_flow(&mut self, owner: OwnerId, by: f64, now: Time) {
        let decay = self.decay;
        for meter in self.meters(owner) {
            meter.change_flow(by, now, decay);
        }
    }

    /// Adds what was recorded for `owner`, whose runs have added `flow` a second since.
    pub fn restore(&mut self, owner: OwnerId, usage: Usage, flow: f64, now: Time) {
        let decay = self.decay;
        let amount = Meter { usage, flow }.read(now, decay);
        for meter in self.meters(owner) {
            meter.change_flow(flow, now, decay);
            meter.usage.amount += amount;
        }
    }

    pub fn usage(&self, owner: OwnerId) -> Usage {
        self.members.get(owner.member).usage
    }

    pub fn reading(&self, now: Time) -> Reading {
        let all = self.all.read(now, self.decay).max(f64::MIN_POSITIVE);
        Reading { now, all }
    }

    /// A member's factor counts the project's use and their own equally, so that within a busy
    /// project the member who has used least goes first.
    pub fn standing(&self, project: Row, member: Option<Row>, reading: Reading) -> Standing {
        let Reading { now, all } = reading;
        let of_project = self.projects.get(project).read(now, self.decay);
        let usage = member.map_or(of_project, |row| {
            self.members.get(row).read(now, self.decay)
        });
        let shares = self.shares.get(project).max(1);
        let share_fraction = f64::from(shares) / self.all_shares.max(shares.into()) as f64;
        let factor = (-(of_project + usage) / 2.0 / all / share_fraction).exp2();
        Standing {
            shares,
            share_fraction,
            usage,
            usage_fraction: usage / all,
            factor,
        }
    }
}
