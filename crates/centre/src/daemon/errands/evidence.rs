//! What staff would otherwise have to ask for: a job's script, output, reason, receipt and nodes.

use protocol::words::{arithmetic, resources};
use protocol::{Exhibit, GetMachine, GetScript, JobSheet, ReadOutput, Receipt, ReceiptRun};
use sched::JobRef;
use site::{Seconds, Time, UserName, hostlist};
use slurm::live::Slurm;

use super::{Done, Errand, unavailable};
use crate::state::Evidence;

/// In characters.
const LONGEST_SCRIPT: usize = 64 << 10;
/// Of the runs on a receipt, and of the lines about nodes.
const MOST_LINES: usize = 40;
/// A node is often drained just after the job that showed its fault.
const AFTERMATH: Seconds = Seconds::HOUR;

/// What cannot be had is said in its place.
fn exhibit(title: &str, text: Done<String>) -> Exhibit {
    Exhibit {
        title: title.to_owned(),
        text: text.unwrap_or_else(|refusal| format!("Not available: {refusal}.")),
    }
}

fn reason(JobSheet { why, .. }: &JobSheet) -> String {
    let lines = [&why.summary]
        .into_iter()
        .chain(&why.details)
        .chain(&why.advice);
    lines.map(|line| format!("{line}\n")).collect()
}

fn receipt(receipt: Option<&Receipt>) -> String {
    let Some(Receipt {
        runs,
        project,
        charged_su,
        refunded_su,
        ..
    }) = receipt
    else {
        return "It has not run.".to_owned();
    };
    let line = |run: &ReceiptRun| {
        let price = arithmetic(&run.rate, run.allocation, run.billed_s);
        format!(
            "{} {} in {}, with {}\n    {price}\n",
            run.job,
            run.state.name(),
            run.partition,
            resources(run.allocation)
        )
    };
    let lines: String = runs[runs.len().saturating_sub(MOST_LINES)..]
        .iter()
        .map(line)
        .collect();
    format!("{lines}Charged {charged_su} SU to {project}, and refunded {refunded_su} SU.")
}

impl Errand<'_> {
    /// Unless the job is `asker`'s, nothing of it is read, and this has only whose it is.
    pub(super) fn evidence(&self, job: JobRef, asker: Option<&UserName>) -> Done<Evidence> {
        let (row, _) = self.row(job)?;
        let mut evidence = Evidence {
            job: row.job,
            owner: row.user,
            summary: String::new(),
            exhibits: Vec::new(),
        };
        if asker != Some(&evidence.owner) {
            return Ok(evidence);
        }
        let sheet = self.sheet(job)?;
        let runs = sheet
            .receipt
            .as_ref()
            .map_or(&[][..], |receipt| &receipt.runs);
        let last = runs
            .iter()
            .max_by_key(|run| (run.state == sheet.why.state, run.started));
        let task = last.and_then(|run| run.job.parse().ok()).unwrap_or(job);
        let read = |errors| {
            self.output(&ReadOutput {
                job: task,
                errors,
                offset: None,
            })
        };
        let output = read(false);
        let errors = output
            .as_ref()
            .is_ok_and(|output| output.errors_apart)
            .then(|| read(true));
        let tail = |output: protocol::Output| format!("{}\n\n{}", output.path, output.text);
        let exhibits = [
            Some(exhibit("Reason", Ok(reason(&sheet)))),
            Some(exhibit("Script", self.script_of(job, &evidence.owner))),
            Some(exhibit("End of the output", output.map(tail))),
            errors.map(|errors| exhibit("End of the errors", errors.map(tail))),
            Some(exhibit("Receipt", Ok(receipt(sheet.receipt.as_ref())))),
            last.map(|run| exhibit("Nodes", self.nodes_of(run))),
        ];
        evidence.exhibits.extend(exhibits.into_iter().flatten());
        evidence.summary = sheet.why.summary;
        Ok(evidence)
    }

    fn script_of(&self, job: JobRef, owner: &UserName) -> Done<String> {
        let script = match self.slurm() {
            None => self.call(GetScript { job })?.lossy().into_owned(),
            Some(slurm) => {
                (self.slurm_script(&slurm, &self.account(owner)?, job)).unwrap_or_else(|| {
                    "Slurm no longer has it. It keeps scripts with AccountingStoreFlags=job_script."
                        .to_owned()
                })
            }
        };
        Ok(script.chars().take(LONGEST_SCRIPT).collect())
    }

    /// What happened to a run's nodes around its time, and how they are now.
    fn nodes_of(&self, run: &ReceiptRun) -> Done<String> {
        let (zone, until) = (&self.site.timezone, run.ended.unwrap_or_else(Time::now));
        let mut names = hostlist::expand(&run.nodes).unwrap_or_default();
        names.sort();
        let (from, to) = (run.started, until + AFTERMATH);
        let events = match self.slurm() {
            Some(slurm) => slurm_events(&slurm, &run.nodes, from, to)?,
            None => self.embedded_events(names.clone(), from, to)?,
        };
        let mut lines = vec![format!(
            "It ran on {} from {} to {}.",
            run.nodes,
            from.show(zone),
            until.show(zone)
        )];
        if events.is_empty() {
            lines.push("No drain or outage is on record for that time.".to_owned());
        }
        let events = events.into_iter().take(MOST_LINES);
        lines.extend(events.map(|(at, what)| format!("{} {what}", at.show(zone))));
        lines.push(format!("\nAt {}:", Time::now().show(zone)));
        let mut nodes = self.call(GetMachine)?.nodes;
        nodes.retain(|node| {
            names
                .binary_search_by(|name| name.as_str().cmp(node.name.as_str()))
                .is_ok()
        });
        nodes.sort_by_key(|node| !node.state.is_out());
        lines.extend(nodes.iter().take(MOST_LINES).map(|node| {
            let line = format!(
                "{} is {}, with {} of {} cores in use. {}",
                node.name,
                node.state.name(),
                node.cores_used,
                node.cores,
                node.reason
            );
            line.trim_end().to_owned()
        }));
        Ok(lines.join("\n"))
    }

    fn embedded_events(
        &self,
        nodes: Vec<String>,
        from: Time,
        to: Time,
    ) -> Done<Vec<(Time, String)>> {
        self.door.change(move |centre, _| {
            let mut all = Vec::new();
            for node in nodes {
                let events = centre.store().node_events(&node, from, to)?;
                all.extend(
                    events
                        .into_iter()
                        .map(|(at, what)| (at, format!("{node} {what}"))),
                );
            }
            Ok(all)
        })
    }
}

fn slurm_events(slurm: &Slurm, nodes: &str, from: Time, to: Time) -> Done<Vec<(Time, String)>> {
    let utc = |time: Time| time.show(&jiff::tz::TimeZone::UTC).replace(' ', "T");
    let (nodes, start, end) = (
        format!("Nodes={nodes}"),
        format!("Start={}", utc(from)),
        format!("End={}", utc(to)),
    );
    let args = [
        "-nP",
        "show",
        "event",
        &nodes,
        &start,
        &end,
        "format=TimeStart,NodeName,State,Reason",
    ];
    let printed = slurm.output("sacctmgr", &args).map_err(unavailable)?;
    Ok(node_events(&printed))
}

pub fn node_events(printed: &str) -> Vec<(Time, String)> {
    let rows = printed.lines().filter_map(|line| line.split_once('|'));
    rows.filter_map(|(at, rest)| Some((Time(at.parse().ok()?), rest.replacen('|', " ", 2))))
        .collect()
}
