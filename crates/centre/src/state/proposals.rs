//! Proposals: filing them, deciding them, and what an approval makes.

use ledger::{Note, Period};
use protocol::{
    AddProject, Award, Decide, Decision, GetProposals, Page, Person, Profile, Proposal, ProposalId,
    ProposalKind, ProposalState, Propose, RefusalKind, Verdict,
};
use site::{Bytes, Seconds, Su, Time, limits};

use super::access::Viewer;
use super::life::check_prose;
use super::submit::check_text;
use super::{Centre, Done, refuse};

/// Anyone who can sign in may propose, so each may leave only so many waiting.
const MOST_PENDING: usize = 10;
const MOST_MEMBERS: usize = 500;

fn check_wording(ask: &Propose) -> Done {
    check_text("title", ask.description.len())?;
    check_text("field", ask.field.len())?;
    check_text("institution", ask.institution.len())?;
    check_prose("case", &ask.case)?;
    let describes = !(ask.description.is_empty()
        && ask.field.is_empty()
        && ask.institution.is_empty()
        && ask.members.is_empty());
    let (cause, remedy) = if ask.case.trim().is_empty() {
        (
            "the proposal does not make its case",
            "say what the work is, and why it needs this much".to_owned(),
        )
    } else if ask.members.len() > MOST_MEMBERS {
        (
            "the proposal has too many members",
            format!("name at most {MOST_MEMBERS}, and add the rest later"),
        )
    } else if describes && ask.kind != ProposalKind::Project {
        (
            "only a new project takes a title, a field, an institution and members",
            "leave them out".to_owned(),
        )
    } else {
        return Ok(());
    };
    refuse(RefusalKind::Invalid, cause, remedy)
}

impl Centre {
    pub(super) fn propose(
        &mut self,
        caller: &Person,
        mut ask: Propose,
        now: Time,
    ) -> Done<Proposal> {
        check_wording(&ask)?;
        if ask.kind != ProposalKind::Project {
            ask.project = self.known_project(ask.project.as_str())?;
        }
        self.award(&ask, ask.su, ask.storage_bytes, ask.ends, now)?;
        let pending = self.store.pending_proposals()?;
        let same = |other: &&Proposal| {
            other.asked.kind == ask.kind
                && other
                    .asked
                    .project
                    .as_str()
                    .eq_ignore_ascii_case(ask.project.as_str())
        };
        if let Some(other) = pending.iter().find(same) {
            let cause = format!(
                "proposal {} asks for a {} for {} already",
                other.id,
                ask.kind.name(),
                ask.project
            );
            return refuse(
                RefusalKind::Conflict,
                cause,
                "wait for its decision or, if it is yours, withdraw it",
            );
        }
        if pending
            .iter()
            .filter(|other| other.applicant == caller.name)
            .count()
            >= MOST_PENDING
        {
            return refuse(
                RefusalKind::Limit,
                format!("you have {MOST_PENDING} proposals waiting"),
                "wait for a decision, or withdraw one",
            );
        }
        let proposal = Proposal {
            id: self.store.next_proposal_id()?,
            applicant: caller.name.clone(),
            filed: now,
            asked: ask,
            state: ProposalState::Pending,
            decision: None,
        };
        self.store.put_proposal(&proposal)?;
        Ok(proposal)
    }

    /// What approving `ask` with these amounts would give, if it can be given now.
    fn award(
        &self,
        ask: &Propose,
        su: Su,
        storage_bytes: Bytes,
        ends: Option<Time>,
        now: Time,
    ) -> Done<Award> {
        let (name, zone) = (&ask.project, &self.site().timezone);
        let invalid = |cause: String, remedy: &str| refuse(RefusalKind::Invalid, cause, remedy);
        let profile = self.projects.get(name).map(|project| &project.profile);
        let present_end = profile.and_then(|profile| profile.ends);
        self.check_open(name)?;
        if su < Su::ZERO || su > limits::AMOUNT || storage_bytes > limits::STORAGE {
            return invalid(
                "an amount is out of range".to_owned(),
                &format!(
                    "give from 0 to {} SU, and at most {} of storage",
                    limits::AMOUNT,
                    limits::STORAGE
                ),
            );
        }
        let term_from =
            |start: Time| self.end_of_day(start + self.site().projects.term - Seconds(1));
        let ends = match ask.kind {
            ProposalKind::Project => match self.project_named(name.as_str()) {
                Some(taken) => {
                    return refuse(
                        RefusalKind::Conflict,
                        format!("there is a project named {taken} already"),
                        "choose another name",
                    );
                }
                None if su == Su::ZERO => {
                    return invalid("a new project needs some SU".to_owned(), "give more than 0");
                }
                None => ends.or(Some(term_from(now))),
            },
            ProposalKind::TopUp if ends.is_some() => {
                return invalid(
                    "a top-up lasts until its project's end".to_owned(),
                    "for more time, ask for a renewal",
                );
            }
            ProposalKind::TopUp if su == Su::ZERO && storage_bytes.0 == 0 => {
                return invalid(
                    "the top-up is of nothing".to_owned(),
                    "give some SU or some storage",
                );
            }
            ProposalKind::TopUp => self.check_active(name, now).map(|()| present_end)?,
            ProposalKind::Renewal => match (present_end, ends) {
                (None, _) => {
                    return invalid(
                        format!("project {name} has no end to put off"),
                        "ask for a top-up",
                    );
                }
                (Some(present), Some(later)) if later <= present => {
                    return invalid(
                        format!(
                            "project {name} lasts until {} already",
                            present.last_day(zone)
                        ),
                        "give a later day",
                    );
                }
                (Some(present), later) => later.or(Some(term_from(present.max(now)))),
            },
        };
        if ends.is_some_and(|ends| {
            ends <= now || ends.since(now) > limits::DURATION + limits::DURATION
        }) {
            return invalid(
                "the project's last day is past, or decades away".to_owned(),
                "give a day within the next ten years",
            );
        }
        if su > Su::ZERO {
            self.ledger
                .check_grant(name, su, Period { starts: None, ends }, now)?;
        }
        Ok(Award {
            su,
            storage_bytes,
            ends,
        })
    }

    fn end_of_day(&self, time: Time) -> Time {
        let zone = &self.site().timezone;
        Time::parse_end(&time.day(zone), zone).unwrap_or(time)
    }

    pub(super) fn decide(&mut self, caller: &Person, decide: Decide, now: Time) -> Done<Proposal> {
        let Decide {
            proposal: id,
            verdict,
            note,
        } = decide;
        let mut proposal = self.proposal(&self.viewer(caller), id)?;
        self.may_decide(caller, &proposal, verdict)?;
        check_text("note", note.len())?;
        if let Some(decision) = &proposal.decision {
            let cause = format!(
                "proposal {id} has been {} already, by {}",
                proposal.state.name(),
                decision.by
            );
            return refuse(
                RefusalKind::Conflict,
                cause,
                "a change needs a new proposal",
            );
        }
        let ask = &proposal.asked;
        let (state, award) = match verdict {
            Verdict::Withdraw => (ProposalState::Withdrawn, None),
            Verdict::Decline => (ProposalState::Declined, None),
            Verdict::Approve { su, storage, ends } => {
                let award = self.award(
                    ask,
                    su.unwrap_or(ask.su),
                    storage.unwrap_or(ask.storage_bytes),
                    ends.or(ask.ends),
                    now,
                )?;
                if award.su > ask.su || award.storage_bytes > ask.storage_bytes {
                    return refuse(
                        RefusalKind::Invalid,
                        "that is more than was asked for",
                        "approve at most what the proposal asks; an administrator can grant more",
                    );
                }
                let less = award.su < ask.su
                    || award.storage_bytes < ask.storage_bytes
                    || award.ends < ask.ends;
                (
                    if less {
                        ProposalState::Trimmed
                    } else {
                        ProposalState::Approved
                    },
                    Some(award),
                )
            }
        };
        if matches!(state, ProposalState::Trimmed | ProposalState::Declined)
            && note.trim().is_empty()
        {
            return refuse(
                RefusalKind::Invalid,
                format!("a proposal is {} only with a reason", state.name()),
                "add a note for the applicant",
            );
        }
        if let Some(award) = award {
            self.fulfil(caller, &proposal, award, now)?;
        }
        proposal.state = state;
        proposal.decision = Some(Decision {
            by: caller.name.clone(),
            at: now,
            note,
            award,
        });
        self.store.put_proposal(&proposal)?;
        Ok(proposal)
    }

    fn fulfil(&mut self, caller: &Person, proposal: &Proposal, award: Award, now: Time) -> Done {
        let (ask, period) = (
            proposal.asked.clone(),
            Period {
                starts: None,
                ends: award.ends,
            },
        );
        let reason = format!("proposal {}, a {}", proposal.id, ask.kind.name());
        let Some(mut project) = self.projects.get(&ask.project).cloned() else {
            let new = AddProject {
                name: ask.project,
                description: ask.description,
                members: ask.members,
                leads: vec![proposal.applicant.clone()],
                shares: 1,
                unlimited: false,
                grant: Some((award.su, period)),
                profile: Profile {
                    field: ask.field,
                    institution: ask.institution,
                    storage_bytes: award.storage_bytes,
                    ends: award.ends,
                    ..Profile::default()
                },
            };
            return self.add_project(caller, new, &reason, now).map(drop);
        };
        if award.su > Su::ZERO {
            let note = Note {
                author: Some(caller.name.clone()),
                reason,
                at: now,
            };
            self.ledger.grant(&ask.project, award.su, period, note)?;
        }
        let profile = &mut project.profile;
        profile.ends = award.ends;
        profile.storage_bytes = Bytes(
            profile
                .storage_bytes
                .0
                .saturating_add(award.storage_bytes.0),
        );
        self.save_project(&ask.project, project)
    }

    pub(super) fn withdraw_proposals(
        &mut self,
        caller: &Person,
        why: &str,
        now: Time,
        unwanted: impl Fn(&Proposal) -> bool,
    ) -> Done {
        for mut proposal in self.store.pending_proposals()?.into_iter().filter(unwanted) {
            proposal.state = ProposalState::Withdrawn;
            proposal.decision = Some(Decision {
                by: caller.name.clone(),
                at: now,
                note: why.to_owned(),
                award: None,
            });
            self.store.put_proposal(&proposal)?;
        }
        Ok(())
    }

    pub(super) fn proposal(&self, viewer: &Viewer, id: ProposalId) -> Done<Proposal> {
        match self
            .store
            .proposal(id)?
            .filter(|proposal| viewer.reads_proposal(proposal))
        {
            Some(proposal) => Ok(proposal),
            None => refuse(
                RefusalKind::Missing,
                format!("there is no proposal {id} that you can see"),
                "`hpcsite proposal list` shows them",
            ),
        }
    }

    pub(super) fn proposals(&self, viewer: &Viewer, get: &GetProposals) -> Done<Page<Proposal>> {
        Ok(self.store.proposals(get, viewer.own_only())?)
    }
}
