//! Notices about projects, their wallets and proposals.

use protocol::{Movement, ProjectEdit, Proposal, Reply, Request};
use site::{ProjectName, Time, UserName};

use super::sending;
use crate::state::Centre;

impl Centre {
    /// Its leads or, if it has none, all its members.
    fn heads_of(&self, name: &ProjectName) -> Vec<UserName> {
        let members = self
            .projects
            .get(name)
            .map_or(&[][..], |project| &project.members);
        let has_lead = members.iter().any(|member| member.lead);
        let heads = members.iter().filter(|member| member.lead || !has_lead);
        heads.map(|member| member.user.clone()).collect()
    }

    fn tell_of_project(
        &mut self,
        users: &[UserName],
        name: &ProjectName,
        news: &str,
        now: Time,
    ) -> store::Result<()> {
        let link = self.link(&format!("/projects/{name}"));
        let text = format!(
            "On {}, {news}.\n\n`hpcsite project show {name}` has its wallet and its members.{link}",
            self.site().name
        );
        let subject = format!("{}: {news}", self.site().name);
        users
            .iter()
            .try_for_each(|user| self.notify(user, &subject, &text, now))
    }

    /// Tells of each warning once, and again only if it has gone and come back.
    pub(in crate::state) fn warn_projects(&mut self, now: Time) -> store::Result<()> {
        if sending(self.site()).is_none() {
            return Ok(());
        }
        // A debt that grows is the same news.
        let kind = |warning: &str| warning.replace(|c: char| c.is_ascii_digit() || c == '.', "");
        for name in self.projects.keys().cloned().collect::<Vec<_>>() {
            let Ok(wallet) = self.ledger.wallet(&name) else {
                continue;
            };
            let warnings = self.warnings_of(&name, &wallet.balance(now), now);
            let told = self
                .store
                .swap_mark(&format!("warned {name}"), &kind(&warnings.join("\n")))?;
            for warning in warnings
                .iter()
                .filter(|warning| !told.contains(&kind(warning)))
            {
                self.tell_of_project(&self.heads_of(&name), &name, warning, now)?;
            }
        }
        Ok(())
    }

    /// Tells whom a change concerns.
    pub(in crate::state) fn announce(
        &mut self,
        request: &Request,
        reply: &Reply,
        now: Time,
    ) -> store::Result<()> {
        let joined = |name| format!("you are now in project {name}");
        match (request, reply) {
            (_, Reply::Propose(proposal) | Reply::Decide(proposal)) => {
                self.announce_proposal(proposal, now)
            }
            (Request::AddProject(new), _) => {
                let members = self
                    .projects
                    .get(&new.name)
                    .into_iter()
                    .flat_map(|project| &project.members);
                let users: Vec<_> = members.map(|member| member.user.clone()).collect();
                self.tell_of_project(&users, &new.name, &joined(&new.name), now)
            }
            (Request::EditProject(edit), Reply::EditProject(project)) => {
                let name = &project.name;
                match &edit.edit {
                    ProjectEdit::Add { users, .. } => {
                        self.tell_of_project(users, name, &joined(name), now)
                    }
                    ProjectEdit::Close { .. } => {
                        let users: Vec<_> = project
                            .members
                            .iter()
                            .map(|member| member.user.clone())
                            .collect();
                        self.tell_of_project(
                            &users,
                            name,
                            &format!("project {name} has been closed"),
                            now,
                        )
                    }
                    _ => Ok(()),
                }
            }
            (Request::MoveMoney(money), Reply::MoveMoney(moved))
                if matches!(money.movement, Movement::Grant { .. }) =>
            {
                moved.wallets.iter().try_for_each(|(name, _)| {
                    let news = format!("project {name} has been granted {} SU", moved.su);
                    self.tell_of_project(&self.heads_of(name), name, &news, now)
                })
            }
            _ => Ok(()),
        }
    }

    fn announce_proposal(&mut self, proposal: &Proposal, now: Time) -> store::Result<()> {
        let Proposal {
            id,
            applicant,
            asked,
            ..
        } = proposal;
        let about = format!(
            "Proposal {id}, a {} for {}",
            asked.kind.name(),
            asked.project
        );
        let (users, subject, text) = match &proposal.decision {
            None => (
                self.staff_among(&self.site().reviewers),
                format!("{about}, waits for a decision"),
                format!("{applicant} asks for {} SU:\n\n{}", asked.su, asked.case),
            ),
            Some(decision) if decision.by == *applicant => return Ok(()),
            Some(decision) => {
                let award = decision
                    .award
                    .map(|award| format!(", with {} SU", award.su));
                let state = proposal.state.name();
                let text = format!(
                    "It was {state} by {}{}.\n\n{}",
                    decision.by,
                    award.unwrap_or_default(),
                    decision.note
                );
                (
                    vec![applicant.clone()],
                    format!("{about}, is {state}"),
                    text,
                )
            }
        };
        let text = format!(
            "{}\n\nSee `hpcsite proposal show {id}`.{}",
            text.trim_end(),
            self.link(&format!("/proposals/{id}"))
        );
        users
            .iter()
            .try_for_each(|user| self.notify(user, &subject, &text, now))
    }
}
