//! Finding tickets: the board, lists, searches and figures.

use desk::{Column, Figures, Requester, Ticket, TicketId, search};
use protocol::{BoardColumn, ListTickets, Page};
use rusqlite::{Params, ToSql, params, params_from_iter};
use site::{Time, UserName};

use crate::column::{Columns, Unsigned, Word};
use crate::{Result, Store, equal_if_given};

/// A `WHERE` clause and its values.
#[derive(Default)]
struct Conditions<'a> {
    sql: Vec<String>,
    values: Vec<Box<dyn ToSql + 'a>>,
}

impl<'a> Conditions<'a> {
    /// Every `?` in `sql` stands for the value.
    fn add(&mut self, sql: &str, value: Option<impl ToSql + 'a>) {
        if let Some(value) = value {
            self.values.push(Box::new(value));
            self.sql
                .push(sql.replace('?', &format!("?{}", self.values.len())));
        }
    }
}

impl Store {
    pub(super) fn tickets_where(
        &self,
        condition: &str,
        values: impl Params,
    ) -> Result<Vec<Ticket>> {
        self.all(
            &format!("SELECT ticket FROM tickets WHERE {condition}"),
            values,
            |row| row.json(0),
        )
    }

    fn count_tickets(&self, condition: &str, values: impl Params) -> Result<u64> {
        self.one(
            &format!("SELECT count(*) FROM tickets WHERE {condition}"),
            values,
            |row| row.unsigned(0),
        )
    }

    pub fn board_column(
        &self,
        column: Column,
        expert: Option<&UserName>,
        most: u32,
    ) -> Result<BoardColumn> {
        let whose = equal_if_given("expert", "?2", expert.is_some());
        let condition = format!("merged_into IS NULL AND place = ?1 AND {whose}");
        let (place, expert) = (Word(column), expert.map(UserName::as_str));
        Ok(BoardColumn {
            column,
            count: self.count_tickets(&condition, params![place, expert])?,
            tickets: self.tickets_where(
                &format!("{condition} ORDER BY position LIMIT ?3"),
                params![place, expert, most],
            )?,
        })
    }

    /// Newest first. With `only`, just that user's, and nothing internal is searched.
    pub fn tickets(
        &self,
        list: &ListTickets,
        only: Option<&UserName>,
        now: Time,
    ) -> Result<Page<Ticket>> {
        // One user's tickets are few to read, and a single letter is soon found.
        let (indexed, scanned): (Vec<_>, Vec<_>) = search::terms(&list.search)
            .into_iter()
            .partition(|term| only.is_none() && term.chars().nth(1).is_some());
        let (tables, id) = match (indexed.is_empty() && scanned.is_empty(), only) {
            (true, _) => ("tickets", "id"),
            (false, Some(_)) => (
                "tickets CROSS JOIN ticket_text ON ticket_text.rowid = id",
                "id",
            ),
            (false, None) => (
                "ticket_text CROSS JOIN tickets ON id = ticket_text.rowid",
                "ticket_text.rowid",
            ),
        };
        let phrases = indexed.iter().map(|term| self.phrase_for(term));
        let phrases = phrases.collect::<Result<Vec<_>>>()?;
        let mut all = Conditions::default();
        all.add(
            &format!("{id} < ?"),
            Some(Unsigned(list.paging.after.unwrap_or(u64::MAX))),
        );
        all.add(
            "ticket_text MATCH ?",
            (!phrases.is_empty()).then(|| phrases.join(" AND ")),
        );
        for term in scanned {
            let internal = if only.is_none() {
                " OR instr(internal, ?)"
            } else {
                ""
            };
            all.add(&format!("(instr(public, ?){internal})"), Some(term));
        }
        all.add("user = ?", only.map(UserName::as_str));
        all.add("place = ?", list.column.map(Word));
        all.add("expert = ?", list.expert.as_ref().map(UserName::as_str));
        all.add("due < ?", list.overdue.then_some(now.0));
        let sql = format!(
            "SELECT id, ticket FROM {tables} WHERE {} ORDER BY {id} DESC LIMIT {}",
            all.sql.join(" AND "),
            list.paging.size() + 1
        );
        let rows = self.all(&sql, params_from_iter(all.values), |row| {
            Ok((row.unsigned(0)?, row.json(1)?))
        })?;
        Ok(list.paging.by_key(rows))
    }

    /// A term as the index is asked for it. Two letters are any of the trigrams that they begin.
    fn phrase_for(&self, term: &str) -> Result<String> {
        let mut choices = vec![term.to_owned()];
        if term.chars().nth(2).is_none() {
            let sql = "SELECT term FROM ticket_trigrams WHERE term >= ?1 AND term <= ?2";
            let last = format!("{term}{}", char::MAX);
            choices = self.all(sql, [term, &last], |row| row.get(0))?;
            // So that there is a query even if they begin none.
            choices.push(last);
        }
        let quoted = |choice: &String| format!("\"{}\"", choice.replace('"', "\"\""));
        let choices: Vec<_> = choices.iter().map(quoted).collect();
        Ok(format!("({})", choices.join(" OR ")))
    }

    /// How many are overdue, and the latest `most` of them.
    pub fn overdue_tickets(&self, now: Time, most: u32) -> Result<(u64, Vec<Ticket>)> {
        let first = self.tickets_where("due < ?1 ORDER BY due LIMIT ?2", params![now.0, most])?;
        Ok((self.count_tickets("due < ?1", [now.0])?, first))
    }

    /// Those with a target running, in pieces.
    pub fn timed_tickets(&self, after: TicketId) -> Result<Vec<Ticket>> {
        self.tickets_where(
            "id > ?1 AND +due IS NOT NULL ORDER BY id LIMIT 1000",
            [Unsigned(after.0)],
        )
    }

    /// The resolved ticket that silence closes first.
    pub fn next_to_close(&self) -> Result<Option<Ticket>> {
        Ok(self
            .tickets_where("closes IS NOT NULL ORDER BY closes LIMIT 1", [])?
            .pop())
    }

    pub fn merged_into(&self, id: TicketId) -> Result<Vec<Ticket>> {
        self.tickets_where("merged_into = ?1 ORDER BY id", [Unsigned(id.0)])
    }

    /// How many tickets someone has opened since then, counting up to `most`.
    pub fn opened_by(&self, requester: &Requester, since: Time, most: u32) -> Result<u64> {
        let sql = "SELECT count(*) FROM (SELECT 1 FROM tickets WHERE asker = ?1 AND opened >= ?2 LIMIT ?3)";
        self.one(sql, params![requester.to_string(), since.0, most], |row| {
            row.unsigned(0)
        })
    }

    /// How many tickets wait for an expert.
    pub fn load_of(&self, expert: &UserName) -> Result<u64> {
        let condition = "merged_into IS NULL AND expert = ?1 AND place IN (?2, ?3)";
        self.count_tickets(
            condition,
            params![
                expert.as_str(),
                Word(Column::PendingAcknowledgement),
                Word(Column::InProgress)
            ],
        )
    }

    /// The figures of the tickets opened from `since` and before `until`, as they stand `now`.
    pub fn ticket_figures(&self, since: Time, until: Time, now: Time) -> Result<Figures> {
        let tickets = self.tickets_where("opened >= ?1 AND opened < ?2", [since.0, until.0])?;
        Ok(Figures::of(&tickets, now))
    }
}
