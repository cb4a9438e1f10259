//! Taking someone who leaves out of everything.

use protocol::{Departure, Person, RemovePerson};
use sched::Reservation;
use site::{Time, UserName};

use super::{Centre, Done};

impl Centre {
    pub(super) fn remove_person(
        &mut self,
        caller: &Person,
        remove: RemovePerson,
        now: Time,
    ) -> Done<Departure> {
        let user = &remove.user;
        let keys = self.store.keys(Some(user), now)?;
        let own = self
            .projects
            .iter()
            .filter(|(_, project)| project.member(user).is_some());
        let pending = self
            .sched
            .jobs()
            .filter(|job| job.run.is_none() && job.owner.user == *user);
        let proposals = self
            .store
            .pending_proposals()?
            .into_iter()
            .filter(|proposal| proposal.applicant == *user);
        let reservations: Vec<Reservation> = self
            .sched
            .reservations()
            .filter(|own| own.users.contains(user))
            .cloned()
            .collect();
        let departure = Departure {
            user: user.clone(),
            applied: !remove.dry_run,
            projects: own.map(|(name, _)| name.clone()).collect(),
            pending_jobs: pending.map(|job| u64::from(job.count())).sum(),
            keys: keys.len() as u64,
            proposals: proposals.map(|proposal| proposal.id).collect(),
            reservations: reservations.iter().map(|own| own.name.clone()).collect(),
            courses: self
                .courses_of(user, now)?
                .into_iter()
                .map(|course| course.plan.name)
                .collect(),
            notes: self.left_to_do(user, &reservations)?,
        };
        if remove.dry_run {
            return Ok(departure);
        }
        self.cancel_pending(caller, now, |job| job.owner.user == *user)?;
        self.give_up_seats(caller, user, now)?;
        for name in &departure.projects {
            let mut project = self.projects[name].clone();
            project.members.retain(|member| member.user != *user);
            self.save_project(name, project)?;
        }
        keys.iter()
            .try_for_each(|key| self.store.delete_key(key.view.id))?;
        self.withdraw_proposals(caller, "the applicant has left", now, |proposal| {
            proposal.applicant == *user
        })?;
        // Or an approval would bring them back.
        for mut proposal in self.store.pending_proposals()? {
            proposal.asked.members.retain(|member| member != user);
            self.store.put_proposal(&proposal)?;
        }
        for mut reservation in reservations {
            reservation.users.retain(|other| other != user);
            self.store.put_reservation(&reservation)?;
            self.sched.unreserve(&reservation.name);
            // Its nodes and times are as they were, so this fails only if it is over.
            let _ = self.sched.reserve(reservation, true, now);
        }
        Ok(departure)
    }

    fn left_to_do(&self, user: &UserName, reservations: &[Reservation]) -> Done<Vec<String>> {
        let site = self.site();
        let roles = [
            ("admins", &site.admins),
            ("support", &site.support),
            ("reviewers", &site.reviewers),
        ];
        let roles = roles.into_iter().filter(|(_, users)| users.contains(user));
        let mut notes: Vec<_> = roles
            .map(|(key, _)| format!("the site file still has {user} in {key}"))
            .collect();
        for (name, project) in self
            .projects
            .iter()
            .filter(|(_, project)| project.profile.closed.is_none())
        {
            if project
                .members
                .iter()
                .filter(|member| member.lead)
                .map(|member| &member.user)
                .eq([user])
            {
                notes.push(format!("project {name} is left with no lead"));
            }
        }
        let unused = reservations
            .iter()
            .filter(|own| own.users.len() == 1 && own.projects.is_empty());
        notes.extend(unused.map(|own| {
            format!(
                "reservation {} is left with nobody who may use it",
                own.name
            )
        }));
        let running = self
            .store
            .open_runs()?
            .iter()
            .filter(|run| run.owner.user == *user)
            .count();
        notes.extend((running > 0).then(|| {
            format!(
                "{running} of their jobs are running and will finish; `scancel -u {user}` ends them"
            )
        }));
        Ok(notes)
    }
}
