//! Asking that files outlast the purge, and deciding it.

use std::path::{Component, Path};

use protocol::{
    AskExemption, DecideExemption, Exemption, ExemptionState, Person, RefusalKind, Reply,
};
use site::{PurgeRule, Seconds, Time};

use crate::state::life::check_prose;
use crate::state::{Answer, Centre, Done, refuse};

const LONGEST: Seconds = Seconds(366 * Seconds::DAY.0);
/// Each holds files back until it is decided.
const MOST_PENDING: usize = 20;

fn check_end(until: Time, now: Time) -> Done {
    match now < until && until <= now + LONGEST {
        true => Ok(()),
        false => refuse(
            RefusalKind::Invalid,
            "an exemption ends within a year from now",
            "give such a date",
        ),
    }
}

fn check_words(what: &str, text: &str) -> Done {
    match text.trim().is_empty() {
        true => refuse(
            RefusalKind::Invalid,
            format!("the {what} is missing"),
            "say why",
        ),
        false => check_prose(what, text),
    }
}

impl Centre {
    /// For a path inside a purged area. The site file may name that area through a link, which the
    /// caller's host, where it is mounted, undoes.
    fn rule_over(&self, path: &Path) -> Option<PurgeRule> {
        let is_plain = path.components().all(|part| part != Component::ParentDir);
        let mut areas = self.site().storage.areas.iter();
        areas
            .find(|area| is_plain && path.starts_with(&area.path) && path != area.path)?
            .purge
            .clone()
    }

    pub(in crate::state) fn spared(&self) -> Answer {
        Answer::Deferred(Box::new(|store| {
            let spared = store
                .exemptions()?
                .into_iter()
                .map(|it| (it.path, it.until));
            Ok(Reply::GetSpared(Box::new(spared.collect())))
        }))
    }

    pub(super) fn ask_exemption(
        &mut self,
        caller: &Person,
        ask: AskExemption,
        now: Time,
    ) -> Done<Exemption> {
        let AskExemption {
            path,
            until,
            reason,
        } = ask;
        check_prose("path", &path)?;
        if self.rule_over(Path::new(&path)).is_none() {
            let cause = format!(
                "{} is not inside an area that is purged",
                site::text::quoted(&path)
            );
            return refuse(
                RefusalKind::Invalid,
                cause,
                "give the full path of a file or a folder in scratch",
            );
        }
        check_end(until, now)?;
        check_words("reason", &reason)?;
        let all = self.store.exemptions()?;
        let waits = |it: &&Exemption| {
            it.user == caller.name && it.state == ExemptionState::Pending && now < it.until
        };
        if all.iter().filter(waits).count() >= MOST_PENDING {
            let cause = format!("you have {MOST_PENDING} exemptions waiting for a decision");
            return refuse(
                RefusalKind::Limit,
                cause,
                "ask for the folder that holds them all, once those are decided",
            );
        }
        let exemption = Exemption {
            id: all.first().map_or(1, |last| last.id + 1),
            user: caller.name.clone(),
            state: ExemptionState::Pending,
            note: String::new(),
            path,
            reason,
            until,
        };
        self.store.put_exemption(&exemption)?;
        let Exemption {
            id, path, reason, ..
        } = &exemption;
        let what = format!(
            "asked that {path} outlast the purge until {}",
            until.last_day(&self.site().timezone)
        );
        let body = format!(
            "{reason}\n\nThe files stay meanwhile. `hpcsite storage grant {id}` or `decline {id}` decides.{}",
            self.link("/storage")
        );
        for user in self.staff_among(&[]) {
            self.notify(&user, &format!("{} {what}", caller.name), &body, now)?;
        }
        self.log(caller, None, what, now)?;
        Ok(exemption)
    }

    pub(super) fn decide_exemption(
        &mut self,
        caller: &Person,
        decide: DecideExemption,
        now: Time,
    ) -> Done<Exemption> {
        let all = self.store.exemptions()?;
        let Some(mut exemption) = all.into_iter().find(|it| it.id == decide.id) else {
            let cause = format!("there is no exemption {}", decide.id);
            return refuse(
                RefusalKind::Missing,
                cause,
                "`hpcsite storage exemptions` lists them",
            );
        };
        // Warnings look two periods ahead, and none so far has told of these files.
        let warn = self
            .rule_over(Path::new(&exemption.path))
            .map_or(Seconds::ZERO, |rule| rule.warn);
        let soonest = exemption.until.min(now + warn + warn + Seconds(1));
        (exemption.state, exemption.until) = if decide.grant {
            let until = decide.until.unwrap_or(exemption.until);
            check_end(until, now)?;
            check_prose("note", &decide.note)?;
            (ExemptionState::Granted, until.max(soonest))
        } else {
            check_words("note", &decide.note)?;
            (ExemptionState::Declined, soonest)
        };
        exemption.note = decide.note;
        self.store.put_exemption(&exemption)?;
        let (state, path) = (exemption.state.name(), &exemption.path);
        let day = exemption.until.last_day(&self.site().timezone);
        let body = format!("{path} stays until {day}.\n\n{}", exemption.note);
        self.notify(
            &exemption.user,
            &format!("Your exemption from the purge was {state}"),
            &body,
            now,
        )?;
        self.log(
            caller,
            None,
            format!("{state} exemption {}: {path} stays until {day}", decide.id),
            now,
        )?;
        Ok(exemption)
    }
}
