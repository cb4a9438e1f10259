//! One workload under each way of placing jobs: what it costs in utilisation, and gains in run time.

use fabric::SiteFabric;
use fabric::traffic::Pattern;
use serde::Serialize;
use site::{Layout, ParseError, Placement, Site};

use crate::replay::{self, Settings};
use crate::summary::Summary;
use crate::tidy;
use crate::workload::{Counts, Workload};

/// How many moments of a replay have their traffic simulated.
const SCENES: usize = 100;
/// The most jobs that are kept waiting to learn how full the machine can get.
const BACKLOG: usize = 200;

/// What jobs of several nodes are taken to do.
#[derive(Clone, Debug)]
pub struct Traffic {
    pub pattern: Pattern,
    /// The share of their time that it takes where nothing hinders it.
    pub share: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    pub pattern: String,
    pub communication: f64,
    /// The first is `any`.
    pub placements: Vec<Outcome>,
    pub oddities: Counts,
}

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub placement: &'static str,
    /// With the jobs submitted as in the workload.
    pub utilisation: f64,
    pub mean_wait_s: f64,
    /// With jobs always waiting.
    pub full_utilisation: f64,
    /// The cables between switches that jobs share: the mean over the moments, and the most.
    pub shared_links: f64,
    pub most_shared_links: usize,
    /// The run time of jobs of several nodes, by nodes, over that on a fabric that hinders nothing.
    pub run_time: f64,
}

/// `progress` is told how many placements have been tried, and of how many.
pub fn try_all(
    site: &Site,
    workload: &Workload,
    settings: Settings,
    traffic: &Traffic,
    progress: &mut dyn FnMut(usize, usize),
) -> Result<Trial, ParseError> {
    let fabric = SiteFabric::of(site)?.ok_or_else(|| {
        ParseError::new(
            "the site file describes no fabric",
            "add a [fabric] with a topology, such as \"fat-tree:radix=36,levels=2\"",
        )
    })?;
    let is_tree = fabric
        .fabric
        .layout()
        .is_none_or(|layout| matches!(layout, Layout::FatTree(_)));
    let mut placements = Vec::from(Placement::ALL);
    placements.retain(|&placement| is_tree || placement != Placement::Isolated);
    let mut trial = Trial {
        pattern: traffic.pattern.to_string(),
        communication: traffic.share,
        placements: Vec::new(),
        oddities: Counts::new(),
    };
    for (done, &placement) in placements.iter().enumerate() {
        progress(done, placements.len());
        let mut site = site.clone();
        site.fabric.placement = placement;
        let (as_logged, full) = replay::both(
            [&site, &site],
            workload,
            [
                Settings {
                    scenes: SCENES,
                    ..settings
                },
                Settings {
                    backlog: Some(BACKLOG.min(workload.jobs.len().div_ceil(4))),
                    ..settings
                },
            ],
            &mut |_| (),
        )?;
        let (mut shared, mut nodes, mut stretch) = (Vec::new(), 0.0, 0.0);
        for mut jobs in as_logged.scenes.iter().cloned() {
            jobs.retain(|nodes| nodes.len() > 1);
            let crowding = fabric.crowding(&jobs, &traffic.pattern)?;
            shared.push(crowding.shared_links);
            for (job, own) in jobs.iter().zip(crowding.stretches) {
                nodes += job.len() as f64;
                stretch += job.len() as f64 * (own - 1.0);
            }
        }
        let summary = Summary::of(&site, workload, &as_logged);
        trial.placements.push(Outcome {
            placement: placement.name(),
            utilisation: summary.utilisation,
            mean_wait_s: summary.all.mean_wait_s,
            full_utilisation: tidy(full.meter.mean_cores() / summary.cores as f64),
            shared_links: tidy(shared.iter().sum::<usize>() as f64 / shared.len().max(1) as f64),
            most_shared_links: shared.into_iter().max().unwrap_or(0),
            run_time: tidy(1.0 + traffic.share * stretch / f64::max(nodes, 1.0)),
        });
        trial.oddities = summary.oddities;
    }
    Ok(trial)
}
