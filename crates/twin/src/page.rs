//! A replay as one HTML file.

use askama::Template;
use chart::{Series, Stroke, TimeChart, Unit};
use jiff::tz::TimeZone;
use report::{Row, Table};

use crate::replay::Meter;
use crate::summary::{Figures, Group, Summary, duration};

#[derive(Template)]
#[template(path = "replay.html")]
struct Page<'a> {
    summary: &'a Summary,
    meter: &'a Meter,
    zone: &'a TimeZone,
}

pub fn html(summary: &Summary, meter: &Meter, zone: &TimeZone) -> String {
    Page {
        summary,
        meter,
        zone,
    }
    .to_string()
}

impl Page<'_> {
    fn timelines(&self) -> [(&'static str, String); 2] {
        let lines = [
            (
                "Cores allocated",
                Unit::Percent,
                0,
                100.0 / self.summary.cores as f64,
            ),
            ("Jobs waiting", Unit::default(), 1, 1.0),
        ];
        lines.map(|(label, unit, which, scale)| {
            let points = self
                .meter
                .means()
                .map(|(time, levels)| (time, levels[which] * scale))
                .collect();
            (
                label,
                TimeChart {
                    label,
                    zone: self.zone,
                    unit,
                    series: vec![Series {
                        name: label,
                        stroke: Stroke::Area,
                        points,
                    }],
                }
                .svg(),
            )
        })
    }

    fn tables(&self) -> Vec<Table> {
        let waits = |caption, what, groups: &[Group]| {
            let rows = groups
                .iter()
                .map(|group| Row::new(&group.name, group.figures.cells()));
            Table::new(caption, &[&[what], &Figures::HEADINGS[..]].concat(), rows)
        };
        let Summary {
            node_types,
            partitions,
            sizes,
            projects,
            ..
        } = self.summary;
        let kinds = node_types.iter().map(|kind| Row {
            note: if kind.underused { "underused" } else { "" }.to_owned(),
            ..Row::new(
                &kind.name,
                [
                    report::count(kind.nodes),
                    format!("{:.1}%", kind.utilisation * 100.0),
                ],
            )
        });
        vec![
            Table::new(
                "By type of node",
                &["Type", "Nodes", "Cores allocated"],
                kinds,
            ),
            waits("By partition", "Partition", partitions),
            waits("By size", "Size", sizes),
            waits("By project", "Project", projects),
        ]
    }
}
