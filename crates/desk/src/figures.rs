//! How the helpdesk did.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Seconds, Targets, Time};

use crate::{Milestone, Ticket};

/// Of the tickets that were opened in a period. One that was merged into another does not count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TicketFigures")]
pub struct Figures {
    pub opened: u64,
    /// At L1, L2 and L3.
    pub by_level: [u64; 3],
    pub ungraded: u64,
    /// `response.reached` have had a reply, and `resolution.reached` are resolved.
    pub response: Timing,
    pub resolution: Timing,
}

/// Times are working time, less that spent waiting for the user. They leave out L3.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    pub reached: u64,
    pub median_s: Option<Seconds>,
    pub ninth_decile_s: Option<Seconds>,
    pub met: u64,
    /// Reached late, or overdue still.
    pub missed: u64,
}

impl Figures {
    pub fn of(tickets: &[Ticket], now: Time) -> Figures {
        let tickets: Vec<_> = tickets
            .iter()
            .filter(|ticket| ticket.merged_into.is_none())
            .collect();
        let at = |level| {
            tickets
                .iter()
                .filter(|ticket| ticket.level == level)
                .count() as u64
        };
        let mut response = Timing::of(
            &tickets,
            |ticket| ticket.responded,
            |targets| targets.respond_s,
        );
        let mut resolution = Timing::of(
            &tickets,
            |ticket| ticket.resolved,
            |targets| targets.resolve_s,
        );
        for late in tickets
            .iter()
            .filter(|ticket| ticket.is_overdue(now) && ticket.resolved.is_none())
        {
            match late.responded {
                None => response.missed += 1,
                Some(_) => resolution.missed += 1,
            }
        }
        Figures {
            opened: tickets.len() as u64,
            by_level: crate::Level::ALL.map(|level| at(Some(level))),
            ungraded: at(None),
            response,
            resolution,
        }
    }
}

impl Timing {
    fn of(
        tickets: &[&Ticket],
        milestone: fn(&Ticket) -> Option<Milestone>,
        target: fn(Targets) -> Seconds,
    ) -> Timing {
        let timed = |ticket: &&Ticket| Some((milestone(ticket)?.worked_s, target(ticket.targets?)));
        let mut times: Vec<_> = tickets.iter().filter_map(timed).collect();
        times.sort();
        let tenths = |tenths: usize| {
            Some(
                times
                    .get((times.len() * tenths).div_ceil(10).checked_sub(1)?)?
                    .0,
            )
        };
        let met = times
            .iter()
            .filter(|(worked, target)| worked <= target)
            .count();
        Timing {
            reached: tickets
                .iter()
                .filter_map(|ticket| milestone(ticket))
                .count() as u64,
            median_s: tenths(5),
            ninth_decile_s: tenths(9),
            met: met as u64,
            missed: (times.len() - met) as u64,
        }
    }

    /// The share of its targets that were met, if any fell due.
    pub fn percent_met(&self) -> Option<u64> {
        (self.met * 100).checked_div(self.met + self.missed)
    }
}
