//! The report's tables.

use protocol::{Consumption, Hardware, Utilisation, Waits};

use super::{Body, stated};
use crate::figure::{count, duration, hours, percent, share, whole};
use crate::table::{Row, Table};

const NONE: &str = "–";

impl Body<'_> {
    pub(super) fn hardware_table(&self) -> Table {
        let shown =
            |used: Option<Utilisation>| used.map_or(NONE.to_owned(), |used| percent(used.percent));
        let row = |name: &str, kind: &Hardware| {
            let figures = [
                count(kind.nodes),
                count(kind.cores),
                shown(Some(kind.core_use)),
                shown(kind.gpu_use),
                shown(kind.on_machine_peak_day),
                shown(kind.peak_day.map(|day| day.core_use)),
            ];
            Row::new(name, figures)
        };
        let headings = [
            "Type",
            "Nodes",
            "Cores",
            "Cores allocated",
            "GPUs allocated",
            "On the peak day",
            "On its own busiest day",
        ];
        let rows = self
            .report
            .node_types
            .iter()
            .map(|kind| row(&kind.name, kind));
        Table::new("Utilisation by type of node", &headings, rows)
            .with_total(row("All", &self.report.machine))
    }

    pub(super) fn wait_table(
        &self,
        caption: &'static str,
        heading: &str,
        groups: &[Waits],
    ) -> Table {
        let row = |waits: &Waits| {
            let within = |bands| percent(share(waits.bands.iter().take(bands).sum(), waits.jobs));
            let figures = [
                count(waits.jobs),
                duration(waits.mean_s),
                within(1),
                within(2),
                within(3),
                within(4),
            ];
            Row::new(&waits.name, figures)
        };
        let headings = [
            heading,
            "Jobs",
            "Mean wait",
            "Within 1 min",
            "Within 1 h",
            "Within 6 h",
            "Within 1 day",
        ];
        Table::new(caption, &headings, groups.iter().map(row))
    }

    pub(super) fn project_table(&self) -> Table {
        let rows = self.report.projects.iter().map(|project| {
            let about = [&project.description, &project.field, &project.institution];
            let about = about
                .into_iter()
                .filter(|text| !text.is_empty())
                .map(String::as_str);
            Row {
                note: about.collect::<Vec<_>>().join(" · "),
                ..self.use_row(&project.used.name, &project.used)
            }
        });
        self.use_table("Use by project", "Project", rows)
    }

    pub(super) fn group_table(
        &self,
        caption: &'static str,
        heading: &str,
        groups: &[Consumption],
    ) -> Table {
        let rows = groups
            .iter()
            .map(|group| self.use_row(stated(&group.name), group));
        self.use_table(caption, heading, rows)
    }

    fn use_table(
        &self,
        caption: &'static str,
        heading: &str,
        rows: impl ExactSizeIterator<Item = Row>,
    ) -> Table {
        let total = match rows.len().saturating_sub(self.most_rows) {
            0 => "All".to_owned(),
            more => format!("All, with {} more", count(more as u64)),
        };
        let headings = [
            heading,
            "Users",
            "Runs",
            "Core-hours",
            "Share",
            "GPU-hours",
            "SU",
        ];
        Table::new(caption, &headings, rows.take(self.most_rows))
            .with_total(self.use_row(&total, &self.report.total))
    }

    fn use_row(&self, name: &str, used: &Consumption) -> Row {
        let figures = [
            count(used.users),
            count(used.runs),
            hours(used.core_s),
            percent(share(used.core_s, self.report.total.core_s)),
            if used.gpu_s == 0 {
                NONE.to_owned()
            } else {
                hours(used.gpu_s)
            },
            whole(used.su),
        ];
        Row::new(name, figures)
    }
}
