//! Asking for software, and telling its users that it is to go.

use std::collections::BTreeSet;

use desk::Ticket;
use protocol::{
    DeprecateModule, Grading, OpenTicket, Person, RefusalKind, RequestSoftware, TicketLevel,
};
use site::{Seconds, Time, UserName};

use crate::state::{Centre, Done, refuse};

/// Whoever has loaded a module within this time hears of its deprecation.
const RECENT: Seconds = Seconds(180 * Seconds::DAY.0);
/// If the site has experts in a field of this name, one of them gets each request.
const FIELD: &str = "software";

impl Centre {
    pub fn request_software(
        &mut self,
        caller: &Person,
        ask: RequestSoftware,
        now: Time,
    ) -> Done<Ticket> {
        if ask.name.trim().is_empty() {
            return refuse(
                RefusalKind::Invalid,
                "no software is named",
                "give its name",
            );
        }
        let subject = format!("Please install {}", ask.name.trim());
        let ask = OpenTicket {
            text: Some(ask.text)
                .filter(|text| !text.trim().is_empty())
                .unwrap_or(subject.clone()),
            subject,
            ..OpenTicket::default()
        };
        let mut ticket = self.open_ticket(caller, ask, None, now)?;
        let grading = Grading {
            level: Some(TicketLevel::L2),
            field: self.site().desk.field(FIELD).map(|_| FIELD.to_owned()),
            ..Grading::default()
        };
        let centre = Person::guest(super::nodes::AUTHOR.parse()?);
        self.grade(&centre, &mut ticket, grading, now)?;
        self.store.put_ticket(&ticket)?;
        Ok(ticket)
    }

    /// Returns its recent users.
    pub fn tell_of_deprecation(
        &mut self,
        caller: &Person,
        ask: &DeprecateModule,
        now: Time,
    ) -> Done<Vec<UserName>> {
        let module = &ask.module;
        let Some(message) = &ask.message else {
            self.log(
                caller,
                None,
                format!("took back the deprecation of {module}"),
                now,
            )?;
            return Ok(Vec::new());
        };
        self.log(caller, None, format!("deprecated the module {module}"), now)?;
        let uses = self
            .store
            .module_uses(Some(module), now - RECENT)?
            .into_iter();
        let users = BTreeSet::from_iter(uses.flat_map(|one| one.users).map(|one| one.user));
        let subject = format!("{}: the module {module} is deprecated", self.site().name);
        let text = format!(
            "You have loaded {module} lately. It still works, but will be removed.\n\n{message}\n\n`hpcsite software search` shows what else there is.{}",
            self.link("/software")
        );
        for user in &users {
            self.notify(user, &subject, &text, now)?;
        }
        Ok(users.into_iter().collect())
    }
}
