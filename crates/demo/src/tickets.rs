//! A ticket in each column of the helpdesk's board, and one known answer.

use protocol::{Column, Grading, OpenTicket, TicketLevel, TicketWork, Word, WorkTicket, Writing};

use crate::Result;
use crate::cast::Project;
use crate::driver::Driver;

/// Where it is left, its subject, and what staff have said.
const TICKETS: [(Column, &str, &str); 7] = [
    (Column::Issue, "Please install a newer GROMACS", ""),
    (
        Column::PendingAcknowledgement,
        "Two nodes are slower than one",
        "",
    ),
    (
        Column::InProgress,
        "MPI hangs above 200 ranks",
        "We can reproduce it, and are looking at the stacks.",
    ),
    (
        Column::Resolved,
        "My job runs out of memory",
        "Add --mem=64G. The receipt shows the peak of each run.",
    ),
    (
        Column::WaitingForUsers,
        "My results have disappeared",
        "Which folder were they in?",
    ),
    (
        Column::Escalated,
        "May our partners abroad have accounts?",
        "",
    ),
    (
        Column::Closed,
        "How do I run 500 inputs?",
        "Submit one script with --array=1-500, and read SLURM_ARRAY_TASK_ID in it.",
    ),
];

pub fn open(driver: &mut Driver, projects: &[Project]) -> Result {
    for ((column, subject, said), project) in TICKETS.into_iter().zip(&projects[3..]) {
        let (user, subject) = (&project.members[0], subject.to_owned());
        let ask = OpenTicket {
            text: subject.clone(),
            subject,
            ..OpenTicket::default()
        };
        let ticket = (driver.centre)
            .open_ticket(&driver.person(user), ask, None, driver.now)?
            .id;
        let grade = |level| {
            TicketWork::Set(Grading {
                level: Some(level),
                expert: Some(driver.caller.name.clone()),
                ..Grading::default()
            })
        };
        let writing = Writing {
            text: said.to_owned(),
            ..Writing::default()
        };
        let (routine, waits) = (grade(TicketLevel::L1), column == Column::WaitingForUsers);
        let by_staff = match column {
            Column::Issue => vec![],
            Column::PendingAcknowledgement => vec![routine],
            Column::InProgress | Column::WaitingForUsers => {
                vec![routine, TicketWork::Reply { writing, waits }]
            }
            Column::Resolved | Column::Closed => vec![routine, TicketWork::Resolve(writing)],
            Column::Escalated => vec![grade(TicketLevel::L3)],
        };
        for work in by_staff {
            driver.administer(WorkTicket { ticket, work })?;
        }
        if column == Column::Closed {
            let work = TicketWork::Say(Word::Solved);
            driver.call(user, WorkTicket { ticket, work })?;
            let work = TicketWork::Publish {
                question: None,
                answer: None,
            };
            driver.administer(WorkTicket { ticket, work })?;
        }
    }
    Ok(())
}
