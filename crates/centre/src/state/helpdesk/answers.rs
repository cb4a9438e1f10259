//! The answers that resolved tickets become.

use desk::mail::one_line;
use desk::{EntryKind, Ticket, TicketId};
use protocol::{KnownAnswer, Person, RefusalKind};
use site::Time;

use crate::state::life::check_prose;
use crate::state::submit::check_text;
use crate::state::{Centre, Done, refuse};

impl Centre {
    pub(super) fn publish_answer(
        &self,
        caller: &Person,
        ticket: &Ticket,
        question: Option<String>,
        answer: Option<String>,
        now: Time,
    ) -> Done {
        let mut entries = self.store.ticket_entries(ticket.id)?.into_iter();
        let Some((_, solution)) =
            entries.rfind(|(of, entry)| *of == ticket.id && entry.kind == EntryKind::Solution)
        else {
            return refuse(
                RefusalKind::Conflict,
                format!("ticket {} has no solution to publish", ticket.id),
                "resolve it first",
            );
        };
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let (question, answer) = (
            given(question).unwrap_or_else(|| ticket.subject.clone()),
            given(answer).unwrap_or(solution.text),
        );
        check_text("question", question.len())?;
        check_prose("answer", &answer)?;
        self.store.put_known_answer(&KnownAnswer {
            id: ticket.id,
            question: one_line(&question),
            answer,
            published: now,
        })?;
        Ok(self.remark(
            ticket,
            caller.name.as_str(),
            "published it as an answer".to_owned(),
            now,
        )?)
    }

    pub(super) fn drop_answer(&self, caller: &Person, id: TicketId, now: Time) -> Done {
        match self.store.delete_known_answer(id)? {
            true => Ok(self.log(caller, None, format!("withdrew answer {id}"), now)?),
            false => refuse(
                RefusalKind::Missing,
                format!("there is no answer {id}"),
                "`hpcsite desk answers` lists them",
            ),
        }
    }
}
