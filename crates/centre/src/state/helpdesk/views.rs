//! Reading the helpdesk. Whatever may be slow is deferred.

use desk::{AttachmentId, Column, Ticket, TicketId, Upload, search};
use protocol::{Refusal, RefusalKind, Reply, Request, TicketBoard, TicketSheet};
use site::{Site, Time};
use store::Store;

use super::no_such_ticket;
use crate::state::notices::{mail_room, mailbox_of};
use crate::state::{Answer, Centre, Done, Viewer, misrouted, refuse};

/// Of each column of the board.
const MOST_CARDS: u32 = 25;

pub fn is_read(request: &Request) -> bool {
    use Request::*;
    matches!(
        request,
        GetBoard(_)
            | ListTickets(_)
            | GetTicket(_)
            | GetAttachment(_)
            | GetAnswers(_)
            | GetTicketFigures(_)
            | GetMail(_)
            | GetSetAside(_)
    )
}

impl Centre {
    pub(in crate::state) fn read_desk(
        &self,
        viewer: Viewer,
        request: Request,
        now: Time,
    ) -> Answer {
        let site = self.site().clone();
        Answer::Deferred(Box::new(move |store| {
            read(store, &site, &viewer, request, now)
        }))
    }
}

fn read(store: &Store, site: &Site, viewer: &Viewer, request: Request, now: Time) -> Done<Reply> {
    Ok(match request {
        Request::GetBoard(get) => {
            let columns = Column::ALL
                .iter()
                .map(|&column| store.board_column(column, get.expert.as_ref(), MOST_CARDS));
            let board = TicketBoard {
                columns: columns.collect::<Result<_, _>>()?,
                overdue: store.overdue_tickets(now, 0)?.0,
            };
            Reply::GetBoard(board.into())
        }
        Request::ListTickets(list) => {
            let mut page = store.tickets(&list, viewer.whose_tickets(list.own), now)?;
            page.items
                .iter_mut()
                .try_for_each(|ticket| follow_merge(store, viewer, ticket))?;
            Reply::ListTickets(page.into())
        }
        Request::GetTicket(get) => Reply::GetTicket(sheet(store, site, viewer, get.ticket)?.into()),
        Request::GetAttachment(get) => {
            Reply::GetAttachment(attachment(store, viewer, get.attachment)?.into())
        }
        Request::GetAnswers(get) => {
            let mut answers = store.known_answers()?;
            if !get.search.trim().is_empty() {
                answers = search::related(&get.search, answers, |one| [&one.question, &one.answer]);
            }
            Reply::GetAnswers(get.paging.of(answers).into())
        }
        Request::GetTicketFigures(get) => {
            let figures = store.ticket_figures(
                get.since.unwrap_or_default(),
                get.until.unwrap_or(Time::NEVER),
                now,
            )?;
            Reply::GetTicketFigures(figures.into())
        }
        Request::GetMail(_) => Reply::GetMail(mail_room(store, site, now)?.into()),
        Request::GetSetAside(get) => {
            let missing = || {
                Refusal::new(
                    RefusalKind::Missing,
                    format!("no mail {} has been set aside", get.id),
                    "`hpcsite desk mail` lists them",
                )
            };
            Reply::GetSetAside(store.set_aside_mail(get.id)?.ok_or_else(missing)?.into())
        }
        _ => return misrouted(),
    })
}

/// To its requester, a ticket that was merged into someone else's goes on as their own.
fn follow_merge(store: &Store, viewer: &Viewer, ticket: &mut Ticket) -> store::Result<()> {
    let card = ticket
        .merged_into
        .map(|into| store.ticket(into))
        .transpose()?
        .flatten();
    if let Some(card) = card.filter(|card| !viewer.reads_ticket(card)) {
        (ticket.column, ticket.closes, ticket.merged_into) = (card.column, card.closes, None);
    }
    Ok(())
}

fn sheet(store: &Store, site: &Site, viewer: &Viewer, id: TicketId) -> Done<TicketSheet> {
    let readable = |ticket: &Ticket| viewer.reads_ticket(ticket);
    let mut ticket = store
        .ticket(id)?
        .filter(readable)
        .ok_or_else(|| no_such_ticket(id))?;
    follow_merge(store, viewer, &mut ticket)?;
    let merged: Vec<_> = store
        .merged_into(id)?
        .into_iter()
        .filter(readable)
        .map(|merged| merged.id)
        .collect();
    let mut entries = store.ticket_entries(id)?;
    entries.retain(|(of, _)| *of == id || merged.contains(of));
    Ok(TicketSheet {
        entries: entries
            .into_iter()
            .filter_map(|(_, entry)| viewer.view_of_entry(entry))
            .collect(),
        merged,
        is_mailed: mailbox_of(site, &ticket.requester).is_some(),
        ticket,
    })
}

fn attachment(store: &Store, viewer: &Viewer, id: AttachmentId) -> Done<Upload> {
    if let Some((file, ticket, is_internal)) = store.attachment(id)?
        && store
            .ticket(ticket)?
            .is_some_and(|ticket| viewer.reads_ticket(&ticket))
        && (viewer.is_staff() || !is_internal)
    {
        return Ok(file);
    }
    refuse(
        RefusalKind::Missing,
        format!("there is no attachment {} that you can see", id.0),
        "`hpcsite desk show` numbers a ticket's",
    )
}
