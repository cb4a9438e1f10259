//! `twin`: rehearsing a machine and its policy, with no centre.

mod progress;
mod show;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use centre::Home;
use jiff::tz::TimeZone;
use site::{Power, Site};
use twin::generate::{Length, Mix, Recipe};
use twin::placement::Traffic;
use twin::replay::{self, Policy, Settings};
use twin::size::Brief;
use twin::summary::Summary;
use twin::workload::{Job, Recorded, Workload, write_swf};

use self::progress::Progress;
use super::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

const USUAL_DAYS: u32 = 91;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a workload through the scheduler and the ledger, in virtual time
    Replay(Replay),
    /// Run one workload under two site files, and say who gains and who loses
    Compare {
        /// The site file as it is
        a: PathBuf,
        /// The site file with the change
        b: PathBuf,
        #[command(flatten)]
        rehearsal: Rehearsal,
    },
    /// Run one workload under each way of placing jobs on the fabric
    Placement {
        /// What jobs of several nodes send, as for `fabric simulate`
        #[arg(long, default_value = "stencil")]
        pattern: fabric::traffic::Pattern,
        /// The share of their time that this takes where nothing hinders it
        #[arg(long, default_value = "30%", value_parser = |text: &str| share(text).filter(|&share| share <= 1.0).ok_or("give from 1% to 100%"), value_name = "SHARE")]
        communication: f64,
        #[command(flatten)]
        rehearsal: Rehearsal,
    },
    /// Make a seeded workload for the site, in the Standard Workload Format
    Generate(Generate),
    /// Search mixes of the site's node types for the best trade-offs of cost and wait
    Size {
        /// The most that the nodes may cost [default: what the site file's do]
        #[arg(long, value_parser = |text: &str| text.parse::<site::Su>().map(|amount| amount.0 as f64 / 1e6))]
        budget: Option<f64>,
        /// The most that the machine may draw, such as 100kW [default: the room's]
        #[arg(long, alias = "power-cap")]
        power: Option<Power>,
        /// How many mixes to try
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..), value_name = "N")]
        tries: u16,
        #[command(flatten)]
        rehearsal: Rehearsal,
    },
}

#[derive(clap::Args)]
pub struct Replay {
    /// A log in the Standard Workload Format or a sacct dump, plain or gzipped; - is standard
    /// input [default: this centre's history]
    log: Option<PathBuf>,
    /// fcfs, easy, conservative or site [default: site, or easy on a log's own machine]
    #[arg(long)]
    policy: Option<Policy>,
    /// For node failures
    #[arg(long, default_value_t = 1, value_name = "N")]
    seed: u64,
    /// Write a report with timelines into this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the jobs that ran, with their simulated waits, in the Standard Workload Format
    #[arg(long, alias = "export", value_name = "FILE")]
    swf: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Rehearsal {
    /// A log, as for replay [default: this centre's history or, if it has none, a generated one]
    log: Option<PathBuf>,
    /// fcfs, easy, conservative or site
    #[arg(long, default_value = "site")]
    policy: Policy,
    /// For everything that is random
    #[arg(long, default_value_t = 1, value_name = "N")]
    seed: u64,
}

#[derive(clap::Args)]
pub struct Generate {
    /// How long it lasts
    #[arg(long, default_value_t = USUAL_DAYS, value_parser = clap::value_parser!(u32).range(1..=36_500), value_name = "N")]
    days: u32,
    /// This many jobs, however long that takes
    #[arg(long, conflicts_with = "days", value_name = "N")]
    jobs: Option<usize>,
    /// What it asks for, over what the machine has: 0.7 or 70%
    #[arg(long, default_value = "0.7", value_parser = load, value_name = "SHARE")]
    load: f64,
    /// Shares of the core time, such as simulation=70,ai=5,bioinformatics=25 [default: by the hardware]
    #[arg(long)]
    mix: Option<Mix>,
    /// For everything that is random
    #[arg(long, default_value_t = 1, value_name = "N")]
    seed: u64,
    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

fn load(text: &str) -> Result<f64, &'static str> {
    share(text)
        .filter(|&load| load <= 3.0)
        .ok_or("give from 0.01 to 3, or from 1% to 300%")
}

/// A hundredth or more.
fn share(text: &str) -> Option<f64> {
    let (number, scale) = text
        .strip_suffix('%')
        .map_or((text, 1.0), |percent| (percent, 0.01));
    let number: f64 = number.trim().replace(',', ".").parse().ok()?;
    Some(number * scale).filter(|&share| share >= 0.01)
}

fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome<()> {
    let saved = File::create(path)
        .map(BufWriter::new)
        .and_then(|mut file| write(&mut file).and_then(|()| file.flush()));
    saved.map_err(|error| {
        Failure::new(
            format!("cannot write {}: {error}", path.display()),
            "name a file in a folder of your own",
        )
    })
}

fn read_log(path: &Path, zone: &TimeZone) -> Outcome<Workload> {
    let name = path.display();
    let read = match path.as_os_str() == "-" {
        true => Workload::read(io::stdin(), zone),
        false => Workload::read(
            File::open(path).map_err(|error| {
                Failure::new(
                    format!("cannot read {name}: {error}"),
                    "give the path of a log",
                )
            })?,
            zone,
        ),
    };
    let workload = read.map_err(|faults| {
        Failure::new(
            format!("{name} is not a whole log:\n  {}", faults.join("\n  ")),
            "give the Standard Workload Format, or what sacct prints",
        )
    })?;
    match workload.jobs.is_empty() {
        true => {
            show::oddities(&workload.counts);
            Err(Failure::new(
                format!("{name} has no job that ran"),
                "give a log with some",
            ))
        }
        false => Ok(workload),
    }
}

/// `None` if the home has no run that ended.
fn history(home: &Home) -> Outcome<Option<Workload>> {
    let mut workload = Workload::default();
    let read = home.store().exists().then(|| {
        centre::each_run(home, |run| {
            let (partition, started, limit) = (
                run.partition.as_str(),
                Some(run.started),
                Some(run.time_limit),
            );
            let (state, submitted, elapsed, allocation) =
                (run.state, run.submitted, run.elapsed, run.allocation);
            workload.add_run(Recorded {
                owner: run.owner,
                partition,
                state,
                submitted,
                started,
                elapsed,
                limit,
                allocation,
            });
        })
    });
    read.transpose().map_err(|error| {
        Failure::new(
            format!("cannot read the centre's history: {error}"),
            "run it as whoever started the centre, or name a log",
        )
    })?;
    Ok((!workload.jobs.is_empty()).then(|| workload.finish()))
}

impl Rehearsal {
    fn prepare(&self, site: &Site) -> Outcome<(Workload, Settings)> {
        let known = match &self.log {
            Some(log) => Some(read_log(log, &site.timezone)?),
            None => history(&Home::find()?)?.inspect(|own| {
                output::note(format_args!(
                    "The workload is this centre's history, of {} runs.",
                    own.jobs.len()
                ))
            }),
        };
        let generated = || {
            output::note(format_args!(
                "There is no log or history, so the workload is {USUAL_DAYS} generated days at a load of 70%."
            ));
            twin::generate::generate(
                site,
                Recipe {
                    length: Length::Days(USUAL_DAYS),
                    load: 0.7,
                    mix: None,
                    seed: self.seed,
                },
            )
        };
        Ok((
            known.map_or_else(generated, Ok)?,
            Settings {
                seed: self.seed,
                ..Settings::of(self.policy)
            },
        ))
    }
}

pub fn main(global: &Global, command: Command) -> Outcome {
    let own_site = || Ok::<_, Failure>(Site::load(&global.site_file(&Home::find()?))?.site);
    match command {
        Command::Replay(args) => rehearse(global, args, own_site()),
        Command::Compare { a, b, rehearsal } => {
            let sites = [Site::load(&a)?.site, Site::load(&b)?.site];
            let (workload, settings) = rehearsal.prepare(&sites[0])?;
            let bar = Progress::new();
            let comparison =
                twin::compare::compare(sites.each_ref(), &workload, settings, &mut |done| {
                    bar.show(done, workload.jobs.len())
                });
            drop(bar);
            output::report(global.json, &comparison?, show::comparison)
        }
        Command::Placement {
            pattern,
            communication: share,
            rehearsal,
        } => {
            let site = own_site()?;
            let ((workload, settings), bar) = (rehearsal.prepare(&site)?, Progress::new());
            let (traffic, progress) = (Traffic { pattern, share }, &mut |done, all| {
                bar.show(done, all)
            });
            let trial = twin::placement::try_all(&site, &workload, settings, &traffic, progress);
            drop(bar);
            output::report(global.json, &trial?, show::placements)
        }
        Command::Generate(Generate {
            days,
            jobs,
            load,
            mix,
            seed,
            output,
        }) => {
            let (site, length) = (own_site()?, jobs.map_or(Length::Days(days), Length::Jobs));
            let workload = twin::generate::generate(
                &site,
                Recipe {
                    length,
                    load,
                    mix,
                    seed,
                },
            )?;
            let write = |out: &mut dyn Write| {
                write_swf(
                    out,
                    &workload,
                    twin::plan::Plan::of(&site, 1.0, None).total.cores,
                    workload.jobs.iter(),
                )
            };
            match output {
                Some(path) => save(&path, write).map(|()| ExitCode::SUCCESS),
                None => output::print(write),
            }
        }
        Command::Size {
            budget,
            power,
            tries,
            rehearsal,
        } => {
            let site = own_site()?;
            let ((workload, settings), bar) = (rehearsal.prepare(&site)?, Progress::new());
            let search = twin::size::search(
                &site,
                &workload,
                Brief {
                    budget,
                    power,
                    tries: tries.into(),
                },
                settings,
                &|done, all| bar.show(done, all),
            );
            drop(bar);
            output::report(global.json, &search?, show::search)
        }
    }
}

/// A site file that was named comes first, then the machine of a log that another program wrote,
/// and then the home's file.
fn rehearse(global: &Global, args: Replay, own_site: Outcome<Site>) -> Outcome {
    let workload = match &args.log {
        Some(log) => read_log(
            log,
            own_site
                .as_ref()
                .map_or(&TimeZone::UTC, |site| &site.timezone),
        )?,
        None => history(&Home::find()?)?.ok_or_else(|| {
            Failure::new(
                "this centre has no history",
                "name a log, or make one with `hpcsite twin generate`",
            )
        })?,
    };
    let logged = workload
        .own_site()
        .filter(|_| global.site.is_none() && !(workload.is_ours && own_site.is_ok()));
    let policy = args.policy.unwrap_or(if logged.is_some() {
        Policy::Easy
    } else {
        Policy::Site
    });
    let site = match logged {
        Some(text) => Site::parse(&text).map_err(|_| {
            Failure::new(
                "the log's MaxProcs is not a machine that can be made",
                "name a site file with --site",
            )
        })?,
        None => own_site?,
    };
    let bar = Progress::new();
    let replay = replay::run(
        &site,
        &workload,
        Settings {
            seed: args.seed,
            ..Settings::of(policy)
        },
        &mut |done| bar.show(done, workload.jobs.len()),
    )?;
    drop(bar);
    let summary = Summary::of(&site, &workload, &replay);
    if let Some(path) = args.html {
        save(&path, |out| {
            out.write_all(twin::html(&summary, &replay.meter, &site.timezone).as_bytes())
        })?;
    }
    if let Some(path) = args.swf {
        let ran = workload
            .jobs
            .iter()
            .zip(&replay.fates)
            .filter(|(_, fate)| fate.partition.is_some());
        let jobs: Vec<_> = ran
            .map(|(job, fate)| Job {
                waited: Some(fate.waited),
                ..*job
            })
            .collect();
        save(&path, |out| {
            write_swf(out, &workload, summary.cores, jobs.iter())
        })?;
    }
    output::report(global.json, &summary, |out, summary| {
        show::summary(out, summary, &site.timezone)
    })
}
