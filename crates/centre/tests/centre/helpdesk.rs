//! Tickets, from a mail to their closing.

use desk::mail::Letter;
use hpcsite_centre::Arrival;
use protocol::*;
use site::Seconds;

use crate::notices::{centre, sent, site, subjects};
use crate::rig::Rig;

const ONE: TicketId = TicketId(1);

pub fn take(rig: &mut Rig, from: &str, headers: &str, text: &str) -> (Intake, Option<u64>) {
    let bytes = format!("From: {from}@example.org\n{headers}\n\n{text}").into_bytes();
    let arrival = Arrival {
        letter: Letter::read(&bytes, None),
        mail: IncomingMail {
            bytes: Raw(bytes),
            is_cut: false,
        },
        evidence: Vec::new(),
    };
    let taken = rig.centre.take_mail(arrival, rig.now).unwrap();
    rig.turn();
    (taken.outcome, taken.ticket.map(|ticket| ticket.0))
}

fn work(rig: &mut Rig, by: &str, ticket: u64, work: TicketWork) -> Result<Ticket, Refusal> {
    rig.call(
        by,
        WorkTicket {
            ticket: TicketId(ticket),
            work,
        },
    )
}

fn writing(text: &str) -> Writing {
    Writing {
        text: text.to_owned(),
        attachments: Vec::new(),
    }
}

fn column(rig: &mut Rig) -> Column {
    rig.call("bob", GetTicket { ticket: ONE })
        .unwrap()
        .ticket
        .column
}

fn texts(rig: &mut Rig, reader: &str, ticket: u64) -> Vec<String> {
    let sheet = rig
        .call(
            reader,
            GetTicket {
                ticket: TicketId(ticket),
            },
        )
        .unwrap();
    sheet.entries.into_iter().map(|entry| entry.text).collect()
}

fn found(rig: &mut Rig, reader: &str, search: &str) -> Vec<u64> {
    let list = ListTickets {
        search: search.to_owned(),
        ..ListTickets::default()
    };
    rig.call(reader, list)
        .unwrap()
        .items
        .iter()
        .map(|ticket| ticket.id.0)
        .collect()
}

#[test]
fn mail_threads_by_id_and_then_by_token_and_never_twice() {
    let rig = &mut centre(1000);
    let first = "Subject: Slow\nMessage-ID: <a@example.org>";
    assert_eq!(
        take(rig, "ann", first, "It is slow."),
        (Intake::Opened, Some(1))
    );
    assert_eq!(
        take(rig, "ann", first, "It is slow."),
        (Intake::Duplicate, Some(1))
    );
    let [receipt] = &sent(rig)[..] else {
        panic!("one acknowledgement is sent")
    };
    assert_eq!(receipt.in_reply_to.as_deref(), Some("a@example.org"));
    for (from, headers, ticket) in [
        (
            "dan",
            format!("Subject: [#9] x\nIn-Reply-To: <{}>", receipt.message_id),
            1,
        ),
        (
            "dan",
            "References: <a@example.org> <other@example.org>".to_owned(),
            1,
        ),
        ("dan", format!("Subject: Re: {}", receipt.subject), 1),
        ("ann", "Subject: [#1] more".to_owned(), 1),
        ("dan", "Subject: [#1-00000000] a guess".to_owned(), 2),
    ] {
        assert_eq!(
            take(rig, from, &headers, &headers).1,
            Some(ticket),
            "{headers}"
        );
    }
}

#[test]
fn a_solution_is_mailed_and_the_answer_to_it_moves_the_card() {
    let rig = &mut centre(1000);
    take(
        rig,
        "ann",
        "Subject: Slow\nMessage-ID: <a@example.org>",
        "It is slow.",
    );
    let solve = |rig: &mut Rig| {
        sent(rig);
        work(
            rig,
            "bob",
            1,
            TicketWork::Resolve(writing("Use more cores.")),
        )
        .unwrap();
        let mail = sent(rig).remove(0);
        assert!(
            mail.to.as_str() == "ann@example.org"
                && ["Use more cores.", "solved", "still broken"]
                    .iter()
                    .all(|part| mail.text.contains(part))
        );
        format!("In-Reply-To: <{0}>\nMessage-ID: <re.{0}>", mail.message_id)
    };
    for (from, text, to) in [
        (
            "ann",
            "Still broken.\n\n> solved",
            Column::PendingAcknowledgement,
        ),
        ("ann", "I think it is solved", Column::Issue),
        ("dan", "solved", Column::Issue),
        ("ann", "Solved", Column::Closed),
    ] {
        let headers = solve(rig);
        take(rig, from, &headers, text);
        assert_eq!(column(rig), to, "{text}");
    }

    let headers = solve(rig);
    rig.wait(3 * Seconds::DAY.0 - 1);
    for robot in [
        "Auto-Submitted: auto-replied",
        "X-Failed-Recipients: a",
        "X-Hpcsite-Loop: a",
    ] {
        assert_eq!(
            take(rig, "ann", &format!("{headers}\n{robot}"), robot),
            (Intake::SetAside, None)
        );
    }
    assert_eq!((column(rig), sent(rig)), (Column::Resolved, Vec::new()));
    assert_eq!(rig.centre.next_wake(rig.now), Some(rig.now + Seconds(1)));
    rig.wait(1);
    assert_eq!(column(rig), Column::Closed);
    assert_eq!(rig.call("bob", GetMail).unwrap().set_aside.len(), 3);
}

#[test]
fn a_robot_that_no_header_betrays_is_not_answered_for_ever() {
    let rig = &mut centre(1000);
    for round in 0..20 {
        take(rig, "robot", "Subject: Thanks", &round.to_string());
    }
    assert_eq!(sent(rig).len(), 5);
}

#[test]
fn notes_never_leave_and_search_finds_thai() {
    let rig = &mut centre(1000);
    take(rig, "ann", "Subject: GROMACS", "งานของฉันค้างอยู่ในคิวนานมาก");
    take(rig, "dan", "Subject: Quota", "ดิสก์เต็ม 50% \"x\"");
    let file = Upload {
        name: "private".to_owned(),
        content: "x".into(),
    };
    work(
        rig,
        "bob",
        1,
        TicketWork::Note(Writing {
            attachments: vec![file],
            ..writing("zebra")
        }),
    )
    .unwrap();
    work(rig, "bob", 1, TicketWork::Resolve(writing("Wait."))).unwrap();
    work(
        rig,
        "bob",
        1,
        TicketWork::Publish {
            question: None,
            answer: None,
        },
    )
    .unwrap();

    assert!(
        sent(rig)
            .iter()
            .all(|mail| !mail.text.contains("zebra") && mail.attachments.is_empty())
    );
    assert_eq!(texts(rig, "ann", 1), ["งานของฉันค้างอยู่ในคิวนานมาก", "Wait."]);
    let answers = rig
        .call(
            "dan",
            GetAnswers {
                search: "gromacs".to_owned(),
                ..GetAnswers::default()
            },
        )
        .unwrap();
    assert_eq!(answers.items[0].answer, "Wait.");
    for attachment in (1..=3).map(AttachmentId) {
        assert!(rig.call("bob", GetAttachment { attachment }).is_ok());
        assert_eq!(
            rig.call("ann", GetAttachment { attachment })
                .unwrap_err()
                .kind,
            RefusalKind::Missing
        );
    }
    for (search, staff, own) in [
        ("ค้าง", &[1][..], &[1][..]),
        ("คิว gromacs WAIT", &[1], &[1]),
        ("ใน", &[1], &[1]),
        ("zebra", &[1], &[]),
        ("ze", &[1], &[]),
        ("เต็ม 50%", &[2], &[]),
        ("example.org", &[2, 1], &[1]),
        ("\"x NEAR( * -", &[], &[]),
    ] {
        assert_eq!(
            [found(rig, "bob", search), found(rig, "ann", search)],
            [staff, own],
            "{search}"
        );
    }
}

#[test]
fn merged_tickets_share_replies_but_not_what_their_users_wrote() {
    let rig = &mut centre(1000);
    take(rig, "ann", "Subject: Down", "ann's words");
    take(
        rig,
        "dan",
        "Subject: Down too\nMessage-ID: <d@example.org>",
        "dan's words",
    );
    take(rig, "ann", "Subject: Again", "ann's second");
    for (ticket, into) in [(3, 2), (2, 1)] {
        work(
            rig,
            "bob",
            ticket,
            TicketWork::Merge {
                into: TicketId(into),
            },
        )
        .unwrap();
    }
    assert_eq!(
        work(rig, "bob", 1, TicketWork::Merge { into: TicketId(3) })
            .unwrap_err()
            .kind,
        RefusalKind::Conflict
    );
    sent(rig);
    work(rig, "bob", 1, TicketWork::Resolve(writing("Mended."))).unwrap();
    assert_eq!(
        sent(rig)
            .iter()
            .map(|mail| mail.to.parts().0.to_owned())
            .collect::<Vec<_>>(),
        ["ann", "dan"]
    );
    assert_eq!(
        texts(rig, "ann", 1),
        ["ann's words", "ann's second", "Mended."]
    );
    assert_eq!(texts(rig, "dan", 2), ["dan's words", "Mended."]);
    assert_eq!(
        texts(rig, "bob", 1)
            .iter()
            .filter(|text| text.contains("'s ") || *text == "Mended.")
            .count(),
        4
    );
    work(rig, "dan", 2, TicketWork::Say(Word::Solved)).unwrap();
    assert_eq!(column(rig), Column::Resolved);
    take(rig, "dan", "In-Reply-To: <d@example.org>", "still broken");
    assert_eq!(column(rig), Column::PendingAcknowledgement);
    assert_eq!(
        rig.call("bob", GetTicketFigures::default()).unwrap().opened,
        1
    );
}

#[test]
fn grading_finds_the_least_busy_expert_and_tells_them() {
    let rig = &mut centre(1000);
    let grading = Grading {
        level: Some(TicketLevel::L1),
        field: Some("chemistry".to_owned()),
        ..Grading::default()
    };
    for (ticket, told) in [(1, "bob: Ticket 1: Slow"), (2, "c.lee: Ticket 2: Slow")] {
        take(rig, "ann", "Subject: Slow", told);
        sent(rig);
        let graded = work(rig, "root", ticket, TicketWork::Set(grading.clone())).unwrap();
        assert_eq!(
            (graded.column, subjects(rig)),
            (Column::PendingAcknowledgement, vec![told.to_owned()])
        );
    }
    let to_ann = Grading {
        expert: Some("ann".parse().unwrap()),
        ..Grading::default()
    };
    assert!(
        work(rig, "root", 1, TicketWork::Set(to_ann))
            .unwrap_err()
            .cause
            .contains("not staff")
    );
    assert!(
        work(rig, "root", 1, TicketWork::Move(Column::Resolved))
            .unwrap_err()
            .cause
            .contains("solution")
    );
}

#[test]
fn the_digest_comes_once_on_each_working_day_and_a_new_holiday_counts() {
    let mut rig = centre(1000);
    take(&mut rig, "ann", "Subject: Slow", "");
    sent(&mut rig);
    let mut rig = rig
        .restart_under(&(site() + "[desk]\nholidays = '2019-06-10'"))
        .0;
    let mut digests = Vec::new();
    for _ in 0..9 * 24 {
        rig.wait(3600);
        digests.extend(
            subjects(&mut rig)
                .into_iter()
                .filter(|subject| subject.starts_with("bob")),
        );
    }
    assert_eq!(
        digests,
        [12, 13, 14, 17].map(|day| format!("bob: Overdue on 2019-06-{day}: 1 ticket"))
    );
}
