//! The report as one long table, which a pivot turns into any of the others.

use std::fmt::Display;

use jiff::tz::TimeZone;
use protocol::{Consumption, Hardware, Report, Utilisation, WAITS, Waits};
use site::text::csv_cell;

use crate::page;

const BANDS: [&str; WAITS.len()] = [
    "waited_under_1_min",
    "waited_1_min_to_1_h",
    "waited_1_h_to_6_h",
    "waited_6_h_to_1_day",
    "waited_longer",
];

/// Each row is a section, a name within it, a measure and its value.
pub fn csv(report: &Report) -> String {
    let zone = page::zone(&report.origin);
    let mut out = String::from("section,name,measure,value\n");
    let mut about = Subject::new(&mut out, "report", report.origin.centre.as_str());
    about.put("simulated", report.origin.simulated);
    about.put("timezone", &report.origin.timezone);
    about.put("since", report.since.show(&zone));
    about.put("until", report.until.show(&zone));
    about.put("measured_since", report.measured_since.show(&zone));
    about.put("measured_until", report.measured_until.show(&zone));
    about.consumption(&report.total);
    about.waits(&report.waits);

    Subject::new(&mut out, "machine", &report.machine.name).hardware(&report.machine, &zone);
    for kind in &report.node_types {
        Subject::new(&mut out, "node_type", &kind.name).hardware(kind, &zone);
    }
    for day in &report.machine.days {
        Subject::new(&mut out, "day", &day.since.day(&zone)).utilisation("core", day.core_use);
    }
    for (section, groups) in [
        ("partition", &report.waits_by_partition),
        ("size", &report.waits_by_size),
    ] {
        for waits in groups {
            Subject::new(&mut out, section, &waits.name).waits(waits);
        }
    }
    for project in &report.projects {
        let mut subject = Subject::new(&mut out, "project", &project.used.name);
        subject.put("description", csv_cell(&project.description));
        subject.put("field", csv_cell(&project.field));
        subject.put("institution", csv_cell(&project.institution));
        subject.consumption(&project.used);
    }
    for (section, groups) in [
        ("field", &report.fields),
        ("institution", &report.institutions),
    ] {
        for group in groups {
            Subject::new(&mut out, section, &group.name).consumption(group);
        }
    }
    support(&mut out, report);
    out
}

fn tickets(out: &mut String, tickets: &protocol::TicketFigures) {
    let mut subject = Subject::new(out, "tickets", "all");
    subject.put("opened", tickets.opened);
    for (level, opened) in ["l1", "l2", "l3"].into_iter().zip(tickets.by_level) {
        subject.put(level, opened);
    }
    subject.put("ungraded", tickets.ungraded);
    for (stage, timing) in [
        ("response", &tickets.response),
        ("resolution", &tickets.resolution),
    ] {
        let [median, ninth_decile] = [timing.median_s, timing.ninth_decile_s]
            .map(|time| time.map(|time| time.0.to_string()).unwrap_or_default());
        let mut subject = Subject::new(out, "tickets", stage);
        subject.put("reached", timing.reached);
        subject.put("median_s", median);
        subject.put("ninth_decile_s", ninth_decile);
        subject.put("met", timing.met);
        subject.put("missed", timing.missed);
    }
}

fn support(out: &mut String, report: &Report) {
    tickets(out, &report.tickets);
    let figure = |value: Option<f64>| value.map(|value| value.to_string()).unwrap_or_default();
    for (survey, results) in report
        .surveys
        .iter()
        .filter_map(|survey| Some((survey, survey.results.as_ref()?)))
    {
        let mut subject = Subject::new(out, "survey", &survey.name);
        subject.put("invited", results.invited);
        subject.put("answers", results.answers);
        subject.put("response_percent", figure(results.response_percent));
        subject.put("overall", figure(results.overall));
        for scores in &results.questions {
            let mut subject = Subject::new(
                out,
                "question",
                &format!("{}: {}", survey.name, scores.question),
            );
            subject.put("mean", figure(scores.mean));
            subject.put("spread", figure(scores.spread));
        }
    }
    for training in &report.training {
        let mut subject = Subject::new(out, "training", training.level.name());
        subject.put("courses", training.courses);
        subject.put("places", training.places);
        subject.put("enrolled", training.enrolled);
        subject.put("attended", training.attended);
    }
}

/// Writes the rows about one thing.
struct Subject<'a> {
    out: &'a mut String,
    cells: String,
}

impl<'a> Subject<'a> {
    fn new(out: &'a mut String, section: &str, name: &str) -> Subject<'a> {
        let cells = format!("{section},{}", csv_cell(name));
        Subject { out, cells }
    }

    fn put(&mut self, measure: &str, value: impl Display) {
        *self.out += &format!("{},{measure},{value}\n", self.cells);
    }

    fn hardware(&mut self, hardware: &Hardware, zone: &TimeZone) {
        self.put("nodes", hardware.nodes);
        self.put("cores", hardware.cores);
        self.put("gpus", hardware.gpus);
        self.utilisation("core", hardware.core_use);
        if let Some(used) = hardware.gpu_use {
            self.utilisation("gpu", used);
        }
        if let Some((own, machines)) = hardware.peak_day.zip(hardware.on_machine_peak_day) {
            self.put("peak_day", own.since.day(zone));
            self.put("peak_day_percent", own.core_use.percent);
            self.put("machine_peak_day_percent", machines.percent);
        }
        self.put("underused", hardware.underused);
    }

    fn utilisation(&mut self, resource: &str, used: Utilisation) {
        self.put(&format!("allocated_{resource}_s"), used.allocated_s);
        self.put(&format!("capacity_{resource}_s"), used.capacity_s);
        self.put(&format!("{resource}_percent"), used.percent);
    }

    fn waits(&mut self, waits: &Waits) {
        self.put("jobs", waits.jobs);
        self.put("mean_wait_s", waits.mean_s.0);
        for (band, jobs) in BANDS.into_iter().zip(waits.bands) {
            self.put(band, jobs);
        }
    }

    fn consumption(&mut self, used: &Consumption) {
        self.put("projects", used.projects);
        self.put("users", used.users);
        self.put("runs", used.runs);
        self.put("core_s", used.core_s);
        self.put("gpu_s", used.gpu_s);
        self.put("su", used.su);
    }
}
