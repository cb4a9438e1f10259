//! Rebooting nodes into another revision, a few at a time.
//!
//! Each step is stored before it is acted on, and every act can be repeated, so the centre may stop
//! at any moment.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use site::{Site, Time};

use crate::image::RevisionId;
use crate::intent::{Approved, Intent};
use crate::inventory::Inventory;
use crate::status::Heard;
use crate::{Depot, Fault, Result};

/// How a drain of a rollout's is told from anyone else's.
pub const REASON: &str = "image rollout";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    /// By type of node.
    pub targets: BTreeMap<String, RevisionId>,
    pub steps: Vec<Step>,
    pub began: Time,
    /// It returns to what is known to work, so it needs no canary and stops for no failure.
    pub is_rollback: bool,
    /// Why it takes no more nodes.
    pub stopped: Option<String>,
    /// The types that wait because others have taken as many of their nodes out as may be.
    pub at_their_cap: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub node: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(flatten)]
    pub phase: Phase,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "phase", rename_all = "snake_case")]
pub enum Phase {
    Waiting,
    Draining,
    /// `boot` is the one that it is leaving.
    Rebooting {
        boot: String,
        since: Time,
    },
    Resuming,
    Done,
    /// It was off, and takes the revision whenever it boots.
    Skipped,
    Failed {
        cause: String,
    },
}

/// A node as its scheduler has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Duty {
    pub has_jobs: bool,
    /// The reason, if it is out of service.
    pub out: Option<String>,
}

/// What the centre must do to a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Act {
    Drain(String),
    Resume(String),
    /// Its agent does not answer, so it cannot be asked to reboot.
    Cycle(String),
    Log(String),
}

/// What a rollout sees at one moment.
pub struct View<'a> {
    pub site: &'a Site,
    /// Of the nodes that run jobs.
    pub duties: &'a HashMap<String, Duty>,
    pub heard: &'a dyn Fn(&str) -> Option<Heard>,
    pub now: Time,
}

impl Phase {
    pub fn name(&self) -> &'static str {
        match self {
            Phase::Waiting => "waiting",
            Phase::Draining => "draining",
            Phase::Rebooting { .. } => "rebooting",
            Phase::Resuming => "resuming",
            Phase::Done => "done",
            Phase::Skipped => "skipped",
            Phase::Failed { .. } => "failed",
        }
    }

    fn is_in_hand(&self) -> bool {
        matches!(
            self,
            Phase::Draining | Phase::Rebooting { .. } | Phase::Resuming
        )
    }
}

impl Duty {
    fn is_ours(&self) -> bool {
        self.out
            .as_ref()
            .is_some_and(|reason| reason.starts_with(REASON))
    }
}

impl Rollout {
    /// Whether it has anything left to do.
    pub fn is_active(&self) -> bool {
        let is_to_come = |phase: &Phase| *phase == Phase::Waiting && self.stopped.is_none();
        self.steps
            .iter()
            .any(|step| step.phase.is_in_hand() || is_to_come(&step.phase))
    }

    /// Whether every node has been seen to.
    pub fn is_over(&self) -> bool {
        self.steps
            .iter()
            .all(|step| matches!(step.phase, Phase::Done | Phase::Skipped))
    }

    /// The adopted nodes of those types that do not run their target, or that a rollout left out of
    /// service.
    fn new(
        depot: &Depot,
        site: &Site,
        targets: BTreeMap<String, RevisionId>,
        before: Option<&Rollout>,
        is_rollback: bool,
    ) -> Result<Rollout> {
        let unfinished = before.iter().flat_map(|rollout| &rollout.steps);
        let unfinished = unfinished
            .filter(|step| step.phase.is_in_hand() || matches!(step.phase, Phase::Failed { .. }));
        let unfinished: HashMap<_, _> = unfinished.map(|step| (&step.node, &step.phase)).collect();
        let mut steps = Vec::new();
        for (id, machine) in Inventory::load(depot)?
            .of_site(site)
            .filter(|(_, machine)| machine.get("mac").is_some())
        {
            let (node, kind) = (machine.name.clone(), site.type_of(id).name.clone());
            let Some(target) = targets.get(&kind) else {
                continue;
            };
            let is_there = Heard::load(depot, &node)?
                .is_some_and(|heard| heard.report.image.as_ref() == Some(target));
            let phase = match unfinished.get(&node) {
                Some(Phase::Draining) if is_there => Phase::Resuming,
                Some(_) => Phase::Draining,
                None if is_there => continue,
                None => Phase::Waiting,
            };
            steps.push(Step { node, kind, phase });
        }
        Ok(Rollout {
            targets,
            steps,
            began: Time::now(),
            is_rollback,
            stopped: None,
            at_their_cap: Vec::new(),
        })
    }

    /// What [`Rollout::begin`] would start, to show first.
    pub fn forward(depot: &Depot, site: &Site, approved: &Approved) -> Result<Rollout> {
        let intent = Intent::load(depot)?;
        intent.refuse_while_rolling()?;
        Rollout::new(
            depot,
            site,
            approved.targets(depot)?,
            intent.rollout.as_ref(),
            false,
        )
    }

    /// The same, for going back to what was used before the latest change.
    pub fn backward(depot: &Depot, site: &Site) -> Result<Rollout> {
        let intent = Intent::load(depot)?;
        if intent.previous.is_empty() {
            return Err(Fault::new(
                "no earlier revision is on record",
                "name one with `hpcsite image rollout REVISION`",
            ));
        }
        Rollout::new(depot, site, intent.previous, intent.rollout.as_ref(), true)
    }

    /// Hands it to the centre.
    pub fn begin(self, depot: &Depot, site: &Site) -> Result<()> {
        Intent::change(depot, |intent| {
            self.targets
                .values()
                .try_for_each(|id| crate::image::Revision::load(depot, id).map(drop))?;
            if !self.is_rollback {
                intent.refuse_while_rolling()?;
                intent.remember(&self.targets);
            }
            if self.is_rollback || self.is_over() {
                intent.settle(site, &self.targets);
            }
            intent.rollout = Some(self);
            Ok(())
        })
    }
}

/// Moves the rollout of `intent` on by what `view` shows.
pub fn advance(intent: &mut Intent, view: &View) -> Vec<Act> {
    let Some(mut rollout) = intent.rollout.take_if(|rollout| rollout.is_active()) else {
        return Vec::new();
    };
    let mut acts = Vec::new();
    for step in rollout
        .steps
        .iter_mut()
        .filter(|step| step.phase.is_in_hand())
    {
        let target = &rollout.targets[&step.kind];
        let Some(next) = step.next(target, rollout.stopped.is_some(), view, &mut acts) else {
            continue;
        };
        match &next {
            Phase::Rebooting { .. } => drop(intent.nodes.insert(step.node.clone(), target.clone())),
            Phase::Failed { cause } if !rollout.is_rollback => {
                rollout.stopped = Some(format!("{} {cause}", step.node))
            }
            _ => {}
        }
        acts.push(Act::Log(format!(
            "rollout of {target}: {} is {}",
            step.node,
            next.name()
        )));
        step.phase = next;
    }
    if rollout.stopped.is_none() {
        rollout.take_more(view);
    }
    if rollout.is_over() {
        intent.settle(view.site, &rollout.targets);
    }
    intent.rollout = Some(rollout);
    acts
}

impl Step {
    fn next(
        &self,
        target: &RevisionId,
        is_stopped: bool,
        view: &View,
        acts: &mut Vec<Act>,
    ) -> Option<Phase> {
        let (node, duty) = (self.node.clone(), view.duties.get(&self.node));
        let heard = (view.heard)(&node);
        match &self.phase {
            Phase::Draining if is_stopped => duty
                .is_some_and(Duty::is_ours)
                .then(|| acts.push(Act::Resume(node)))
                .is_none()
                .then_some(Phase::Waiting),
            Phase::Draining if duty.is_some_and(|duty| duty.out.is_none()) => {
                acts.push(Act::Drain(node));
                None
            }
            Phase::Draining if duty.is_some_and(|duty| duty.has_jobs) => None,
            Phase::Draining => {
                acts.extend(
                    (!heard
                        .as_ref()
                        .is_some_and(|heard| heard.is_fresh(view.site, view.now)))
                    .then_some(Act::Cycle(node)),
                );
                Some(Phase::Rebooting {
                    boot: heard.map(|heard| heard.report.boot).unwrap_or_default(),
                    since: view.now,
                })
            }
            Phase::Rebooting { boot, since } => {
                let report = heard
                    .map(|heard| heard.report)
                    .filter(|report| report.boot != *boot);
                let cause = match &report {
                    None => "did not come back".to_owned(),
                    Some(report) if report.image.as_ref() != Some(target) => {
                        "came back with another image".to_owned()
                    }
                    Some(report) => match (&report.trouble, report.failures.as_deref()) {
                        (None, Some([])) => return Some(Phase::Resuming),
                        (Some(trouble), _) => format!("has trouble with its overlay: {trouble}"),
                        (None, None) => "has not run its checks".to_owned(),
                        (None, Some(failures)) => {
                            format!("fails its checks: {}", failures.join("; "))
                        }
                    },
                };
                // Its daemons may still be starting.
                let timeout = view.site.provisioning.boot.as_ref()?.timeout;
                (view.now.since(*since) > timeout).then_some(Phase::Failed { cause })
            }
            // A node that someone else has taken out stays out.
            Phase::Resuming if duty.is_some_and(Duty::is_ours) => {
                acts.push(Act::Resume(node));
                None
            }
            Phase::Resuming => Some(Phase::Done),
            Phase::Waiting | Phase::Done | Phase::Skipped | Phase::Failed { .. } => None,
        }
    }
}

impl Rollout {
    /// Of each type: one canary, and once that is done, as many as the cap on nodes out allows.
    fn take_more(
        &mut self,
        View {
            site,
            duties,
            heard,
            now,
        }: &View,
    ) {
        self.at_their_cap.clear();
        let is_out = |node: &str| duties.get(node).is_some_and(|duty| duty.out.is_some());
        for (index, kind) in site
            .node_types
            .iter()
            .enumerate()
            .filter(|(_, kind)| self.targets.contains_key(&kind.name))
        {
            let nodes = || site.nodes.iter().filter(|node| node.node_type == index);
            let steps = &self.steps;
            let own = || steps.iter().filter(|step| step.kind == kind.name);
            let in_hand = || own().filter(|step| step.phase.is_in_hand());
            let out = nodes().filter(|node| is_out(node.name.as_str())).count()
                + in_hand().filter(|step| !is_out(&step.node)).count();
            let mut room = site.health.cap(nodes().count()).max(1).saturating_sub(out);
            let is_proven = self.is_rollback || own().any(|step| step.phase == Phase::Done);
            if room == 0 && in_hand().count() == 0 && own().any(|step| step.phase == Phase::Waiting)
            {
                self.at_their_cap.push(kind.name.clone());
            }
            let mut turns = if is_proven {
                usize::MAX
            } else {
                1_usize.saturating_sub(in_hand().count())
            };
            let has_jobs =
                |step: &&mut Step| duties.get(&step.node).is_some_and(|duty| duty.has_jobs);
            let mut waiting = Vec::from_iter(
                self.steps
                    .iter_mut()
                    .filter(|step| step.kind == kind.name && step.phase == Phase::Waiting),
            );
            waiting.sort_by_key(has_jobs);
            for step in waiting {
                if turns == 0 || room == 0 && !is_out(&step.node) {
                    continue;
                }
                if !heard(&step.node).is_some_and(|heard| heard.is_fresh(site, *now)) {
                    step.phase = Phase::Skipped;
                    continue;
                }
                (turns, room, step.phase) = (
                    turns - 1,
                    room - usize::from(!is_out(&step.node)),
                    Phase::Draining,
                );
            }
        }
    }
}

impl Intent {
    /// What the agent of `node` is to do, in the boot that it names: reboot, or run its checks.
    pub(crate) fn orders(&self, node: &str, current: &str) -> (bool, bool) {
        let mut steps = self.rollout.iter().flat_map(|rollout| &rollout.steps);
        match steps.find(|step| step.node == node).map(|step| &step.phase) {
            Some(Phase::Rebooting { boot, .. }) => (boot == current, boot != current),
            _ => (false, false),
        }
    }
}
