//! How fast each wallet empties.

use ledger::Wallet;
use protocol::{Burn, GetBurn, Level, Outlook, Reply};
use site::{ProjectName, Seconds, Su, Time};
use store::Store;
use store::reports::{Day, Flow, Span};

use super::forecast::forecast;
use crate::state::{Answer, Centre, Done};

const DAYS_SHOWN: i64 = 366;
/// The days that a pace is taken over.
const DAYS_OF_PACE: i64 = 30;

struct Subject {
    project: ProjectName,
    wallet: Wallet,
    created: Time,
    ends: Option<Time>,
}

impl Centre {
    pub(in crate::state) fn burn(&self, get: &GetBurn, now: Time) -> Done<Answer> {
        let subjects = get.projects.iter().map(|name| {
            let project = self.known_project(name)?;
            let known = &self.projects[&project];
            let closed = known.profile.closed.as_ref().map(|closing| closing.at);
            Ok(Subject {
                wallet: self.ledger.wallet(&project)?.clone(),
                created: known.created,
                ends: closed.or(known.profile.ends),
                project,
            })
        });
        let subjects = subjects.collect::<Done<Vec<_>>>()?;
        Ok(Answer::Deferred(Box::new(move |store| {
            let burns = subjects.into_iter().map(|subject| subject.burn(store, now));
            Ok(Reply::GetBurn(
                burns.collect::<store::Result<Vec<_>>>()?.into(),
            ))
        })))
    }
}

impl Subject {
    fn burn(self, store: &Store, now: Time) -> store::Result<Burn> {
        let today = Day::of(now);
        let earliest = Day(today.0 - DAYS_SHOWN);
        let days = store.wallet_days(&self.project, Span::new(Some(earliest.start()), None))?;
        // An adopted project has runs from before it was created here.
        let born = match days.first() {
            Some(&(day, _)) if day < Day::of(self.created) => day.start(),
            _ => self.created.clamp(earliest.start(), now),
        };
        let su_per_day = pace(&days, born.max(Day(today.0 - DAYS_OF_PACE).start()), now);
        let (outlook, forecast) = forecast(&self.wallet, su_per_day, self.ends, now);
        let measure = |flow: Flow| match self.wallet.unlimited {
            true => flow.to_spent,
            false => flow.to_grants,
        };
        let (mut su, mut days) = (measure(store.standing(&self.project)?), days);
        let mut history = vec![Level { at: now, su }];
        for day in (Day::of(born).0 + 1..=today.0).rev().map(Day) {
            while let Some((_, flow)) = days.pop_if(|(moved, _)| *moved >= day) {
                su -= measure(flow);
            }
            history.push(Level {
                at: day.start(),
                su,
            });
        }
        history.reverse();
        Ok(Burn {
            project: self.project,
            su_per_day,
            runs_dry: match outlook {
                Outlook::RunsDry { at } => Some(at),
                Outlook::Empty => Some(now),
                _ => None,
            },
            outlook,
            history,
            forecast,
        })
    }
}

/// A wallet's first hours count as a whole day, lest one job foretell ruin.
fn pace(days: &[(Day, Flow)], since: Time, now: Time) -> Su {
    let recent = days.iter().filter(|(day, _)| *day >= Day::of(since));
    let spent: Su = recent.map(|(_, flow)| flow.to_spent).sum();
    let seconds = now.since(since).max(Seconds::DAY);
    Su((i128::from(spent.0.max(0)) * i128::from(Seconds::DAY.0) / i128::from(seconds.0)) as i64)
}
