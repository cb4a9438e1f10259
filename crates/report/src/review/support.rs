//! The report's part on people: tickets, surveys and training.

use protocol::{Report, Results, TicketFigures, Training};

use crate::figure::{count, duration};
use crate::table::{Row, Table};

pub fn tickets_in_words(tickets: &TicketFigures) -> String {
    let [l1, l2, l3] = tickets.by_level.map(count);
    format!(
        "Tickets opened: {}, of which {l1} at L1, {l2} at L2, {l3} at L3 and {} ungraded.",
        count(tickets.opened),
        count(tickets.ungraded)
    )
}

pub fn ticket_table(tickets: &TicketFigures) -> Table {
    let stages = [
        ("First reply", &tickets.response),
        ("Solution", &tickets.resolution),
    ];
    let rows = stages.map(|(name, timing)| {
        let [median, ninth_decile] = [timing.median_s, timing.ninth_decile_s]
            .map(|time| time.map_or("–".to_owned(), duration));
        Row::new(
            name,
            [
                count(timing.reached),
                median,
                ninth_decile,
                count(timing.met),
                count(timing.missed),
            ],
        )
    });
    Table::new(
        "Working time until each stage",
        &[
            "Stage",
            "Tickets",
            "Median",
            "9 in 10",
            "Target met",
            "Missed",
        ],
        rows,
    )
}

fn score(value: Option<f64>) -> String {
    value.map_or("–".to_owned(), |value| format!("{value:.2}"))
}

/// Such as "25 of 100 answered (25%), and gave 4.54 out of 5 overall."
pub fn survey_in_words(results: &Results) -> String {
    let answers = count(results.answers);
    let who = match results.response_percent {
        Some(percent) => format!(
            "{answers} of {} answered ({percent:.0}%)",
            count(results.invited)
        ),
        None => format!("{answers} answered"),
    };
    match results.overall {
        Some(overall) => format!("{who}, and gave {overall:.2} out of 5 overall."),
        None => format!("{who}."),
    }
}

/// A table, which needs to be inside `.report`.
pub fn survey_table(results: &Results) -> String {
    let rows = results.questions.iter().map(|one| {
        Row::new(
            &one.question,
            [score(one.mean), score(one.spread)]
                .into_iter()
                .chain(one.counts.map(count)),
        )
    });
    let total = Row::new(
        "Overall",
        [score(results.overall)]
            .into_iter()
            .chain([""; 6].map(str::to_owned)),
    );
    Table::new(
        "Scores, and how many gave each",
        &["Question", "Mean", "Spread", "1", "2", "3", "4", "5"],
        rows,
    )
    .with_total(total)
    .to_string()
}

/// `None` if there were no courses.
pub fn training_table(report: &Report) -> Option<Table> {
    let figures = |one: &Training| [one.courses, one.places, one.enrolled, one.attended];
    let rows = report
        .training
        .iter()
        .map(|one| Row::new(one.level.name(), figures(one).map(count)));
    let totals: [u64; 4] =
        std::array::from_fn(|column| report.training.iter().map(|one| figures(one)[column]).sum());
    let table = Table::new(
        "Courses by level",
        &["Level", "Courses", "Places", "Signed up", "Attended"],
        rows,
    );
    (totals[0] > 0).then(|| table.with_total(Row::new("All", totals.map(count))))
}
