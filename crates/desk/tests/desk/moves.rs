use hpcsite_desk::Column::*;
use hpcsite_desk::{Calendar, Event, Figures, Level, Requester, Ticket, TicketId, Word};
use site::{Seconds, Site, Time, UserName};

use crate::{july, tara};

fn bob() -> UserName {
    "bob".parse().unwrap()
}

fn opened(at: &str) -> Ticket {
    Ticket::open(
        TicketId(1),
        String::new(),
        Requester::default(),
        String::new(),
        &tara(),
        july(at),
    )
}

fn step(ticket: &mut Ticket, event: Event, at: &str) -> (hpcsite_desk::Column, Option<Time>) {
    ticket.apply(event, &tara(), july(at));
    (ticket.column, ticket.due)
}

#[test]
fn targets_skip_nights_breaks_weekends_and_holidays() {
    for (open, due) in [
        ("15 08:00", "15 12:00"),
        ("15 11:00", "15 16:00"),
        ("15 16:00", "17 11:00"),
        ("12 16:30", "15 11:30"),
        ("13 03:00", "15 12:00"),
    ] {
        assert_eq!(opened(open).due, Some(july(due)), "{open}");
    }
}

#[test]
fn adding_working_time_and_measuring_it_agree_when_clocks_change() {
    let always = "[desk]\ndays = 'Sat-Fri'\nhours = '00:00-24:00'";
    let always = [site::example("tara").unwrap(), always]
        .concat()
        .replace("Asia/Bangkok", "Europe/Zurich");
    let (always, tara, mut random) = (
        Site::parse(&always).unwrap(),
        tara(),
        fastrand::Rng::with_seed(5),
    );
    for _ in 0..300 {
        let (from, work) = (
            july("01") + Seconds(random.u64(..31_000_000)),
            Seconds(random.u64(..3_000_000)),
        );
        assert_eq!(Calendar::of(&always).after(from, work), from + work);
        let calendar = Calendar::of(&tara);
        assert_eq!(calendar.between(from, calendar.after(from, work)), work);
    }
}

#[test]
fn a_card_follows_taras_workflow_and_its_clock_stops_for_the_user() {
    let ticket = &mut opened("15 08:00");
    (ticket.level, ticket.expert) = (Some(Level::L1), Some(bob()));
    assert_eq!(
        step(ticket, Event::Graded, "15 09:00"),
        (PendingAcknowledgement, Some(july("15 12:00")))
    );
    let replied = |waits| Event::Replied { by: bob(), waits };
    assert_eq!(
        step(ticket, replied(false), "15 10:00"),
        (InProgress, Some(july("17 17:00")))
    );
    assert_eq!(
        step(ticket, replied(true), "15 12:00"),
        (WaitingForUsers, None)
    );
    assert_eq!(
        step(ticket, Event::Wrote, "22 08:00"),
        (InProgress, Some(july("23 12:00")))
    );
    assert_eq!(
        step(ticket, Event::Resolved { by: bob() }, "22 09:00"),
        (Resolved, None)
    );
    assert_eq!(ticket.closes, Some(july("25 09:00")));
    assert_eq!(
        step(ticket, Event::Said(Word::StillBroken), "24 08:00"),
        (PendingAcknowledgement, Some(july("25 11:00")))
    );
    assert_eq!((ticket.closes, ticket.resolved), (None, None));
    step(ticket, Event::Resolved { by: bob() }, "24 09:00");
    assert_eq!(
        step(ticket, Event::Said(Word::Solved), "24 15:00"),
        (Closed, None)
    );
    let worked =
        [ticket.responded, ticket.resolved].map(|milestone| milestone.unwrap().worked_s.0 / 3600);
    assert_eq!(worked, [2, 6]);
}

#[test]
fn free_text_after_a_solution_goes_to_a_person() {
    let ticket = &mut opened("15 08:00");
    step(ticket, Event::Resolved { by: bob() }, "15 09:00");
    assert_eq!(
        step(ticket, Event::Wrote, "17 08:00"),
        (Issue, Some(july("17 12:00")))
    );
    assert!(ticket.closes.is_none() && ticket.resolved.is_some());
    for (text, word) in [
        ("Solved!", Some(Word::Solved)),
        ("\"Still  broken\"\n\n-- \nAnn", Some(Word::StillBroken)),
        ("solved?", None),
        ("not solved", None),
        ("Solved\nbut now it is slow", None),
    ] {
        assert_eq!(Word::in_reply(text), word, "{text}");
    }
}

#[test]
fn l3_has_no_targets_and_figures_count_what_was_missed() {
    let (mut policy, mut quick, mut slow) =
        (opened("15 08:00"), opened("15 08:00"), opened("15 08:00"));
    policy.level = Some(Level::L3);
    assert_eq!(
        step(&mut policy, Event::Graded, "15 09:00"),
        (Escalated, None)
    );
    step(&mut policy, Event::Resolved { by: bob() }, "31 09:00");
    step(&mut quick, Event::Resolved { by: bob() }, "15 09:00");
    assert_eq!(
        step(&mut slow, Event::Wrote, "15 15:00"),
        (Issue, Some(july("15 12:00")))
    );
    step(
        &mut slow,
        Event::Replied {
            by: bob(),
            waits: false,
        },
        "15 16:00",
    );

    let figures = Figures::of(&[policy, quick, slow, opened("15 08:00")], july("31 12:00"));
    assert_eq!(
        (figures.opened, figures.by_level, figures.ungraded),
        (4, [0, 0, 1], 3)
    );
    let counts =
        [&figures.response, &figures.resolution].map(|one| (one.reached, one.met, one.missed));
    assert_eq!(counts, [(3, 1, 2), (2, 1, 1)]);
    assert_eq!(figures.response.ninth_decile_s, Some(Seconds(7 * 3600)));
}
