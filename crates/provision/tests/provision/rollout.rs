//! A rollout over nodes that are played here, a minute at a step.

use std::collections::{BTreeMap, HashMap};

use hpcsite_provision::image::RevisionId;
use hpcsite_provision::intent::Intent;
use hpcsite_provision::rollout::{self, Act, Duty, Phase, Rollout, Step, View};
use hpcsite_provision::status::{Heard, Report};
use site::{Seconds, Site, Time};

struct Machine {
    site: Site,
    intent: Intent,
    duties: HashMap<String, Duty>,
    reports: HashMap<String, Report>,
    now: Time,
    /// How many were out at each step.
    out: Vec<usize>,
    failing: &'static [&'static str],
}

fn revision(number: u32) -> RevisionId {
    format!("compute:{number}").try_into().unwrap()
}

impl Machine {
    fn rolling() -> Machine {
        let names = || (1..=8).map(|number| format!("n{number}"));
        let of_type = |number| BTreeMap::from([("compute".to_owned(), revision(number))]);
        let step = |node| Step {
            node,
            kind: "compute".to_owned(),
            phase: Phase::Waiting,
        };
        let report = Report {
            image: Some(revision(1)),
            ..Report::default()
        };
        let rollout = Rollout {
            targets: of_type(2),
            steps: names().map(step).collect(),
            began: Time::default(),
            is_rollback: false,
            stopped: None,
            at_their_cap: Vec::new(),
        };
        Machine {
            site: Site::parse(crate::SITE).unwrap(),
            intent: Intent {
                types: of_type(1),
                rollout: Some(rollout),
                ..Intent::default()
            },
            duties: names().map(|name| (name, Duty::default())).collect(),
            reports: names().map(|name| (name, report.clone())).collect(),
            now: Time::default(),
            out: Vec::new(),
            failing: &[],
        }
    }

    /// The centre is restarted at each step, and loses the acts of some before it has done them.
    fn run(&mut self, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..200 {
            self.now = self.now + Seconds::MINUTE;
            let heard = |node: &str| {
                let (report, at) = (self.reports.get(node)?.clone(), self.now);
                Some(Heard { report, at })
            };
            let view = View {
                site: &self.site,
                duties: &self.duties,
                heard: &heard,
                now: self.now,
            };
            let acts = rollout::advance(&mut self.intent, &view);
            let stored = serde_json::to_string(&self.intent).unwrap();
            self.intent = serde_json::from_str(&stored).unwrap();
            for act in acts.into_iter().filter(|_| random.bool()) {
                match act {
                    Act::Drain(node) => self.duty(&node).out = Some(rollout::REASON.to_owned()),
                    Act::Resume(node) => self.duty(&node).out = None,
                    Act::Cycle(_) | Act::Log(_) => {}
                }
            }
            self.reboot();
            self.out.push(self.nodes_out().len());
        }
    }

    fn reboot(&mut self) {
        for step in &self.intent.rollout.as_ref().unwrap().steps {
            let (duty, node) = (&self.duties[&step.node], &step.node);
            if matches!(step.phase, Phase::Rebooting { .. }) {
                assert!(duty.out.is_some() && !duty.has_jobs, "{node} is in use");
                let fails = self.failing.contains(&node.as_str());
                let report = Report {
                    boot: "second".to_owned(),
                    image: self.intent.of(node, "compute").cloned(),
                    failures: Some(Vec::from_iter(fails.then(|| "no GPUs".to_owned()))),
                    ..Report::default()
                };
                self.reports.insert(node.clone(), report);
            }
        }
    }

    fn duty(&mut self, node: &str) -> &mut Duty {
        self.duties.get_mut(node).unwrap()
    }

    fn nodes_out(&self) -> Vec<&str> {
        let out = self.duties.iter().filter(|(_, duty)| duty.out.is_some());
        out.map(|(node, _)| node.as_str()).collect()
    }

    fn rollout(&self) -> &Rollout {
        self.intent.rollout.as_ref().unwrap()
    }

    fn count(&self, phase: &str) -> usize {
        let steps = self.rollout().steps.iter();
        steps.filter(|step| step.phase.name() == phase).count()
    }
}

#[test]
fn a_canary_goes_first_and_the_rest_within_the_cap() {
    for seed in 0..50 {
        let mut machine = Machine::rolling();
        machine.run(seed);
        assert_eq!((machine.count("done"), machine.nodes_out()), (8, vec![]));
        let mut out = machine.out.clone();
        out.dedup();
        assert!(out.starts_with(&[0, 1, 0]), "{out:?}");
        assert!((2..=3).contains(out.iter().max().unwrap()), "{out:?}");
        assert_eq!(machine.intent.types["compute"], revision(2));
        assert!(machine.intent.nodes.is_empty());
    }
}

#[test]
fn a_failed_canary_stops_it_and_no_other_node_is_touched() {
    let mut machine = Machine::rolling();
    machine.failing = &["n1"];
    machine.run(0);
    let stopped = machine.rollout().stopped.as_deref();
    assert_eq!(stopped, Some("n1 fails its checks: no GPUs"));
    assert_eq!(
        (machine.count("waiting"), machine.nodes_out()),
        (7, vec!["n1"])
    );
    assert_eq!(machine.intent.of("n2", "compute"), Some(&revision(1)));
}

#[test]
fn a_later_failure_gives_back_the_nodes_that_were_only_draining() {
    let mut machine = Machine::rolling();
    machine.failing = &["n2"];
    for number in 3..=8 {
        machine.duty(&format!("n{number}")).has_jobs = true;
    }
    machine.run(0);
    assert!(!machine.rollout().is_active());
    assert_eq!(
        (machine.count("waiting"), machine.nodes_out()),
        (6, vec!["n2"])
    );
}

#[test]
fn jobs_are_waited_for_and_what_others_took_out_stays_out() {
    let mut machine = Machine::rolling();
    machine.duty("n1").has_jobs = true;
    machine.duty("n4").out = Some("a fan".to_owned());
    machine.reports.remove("n8");
    machine.run(0);
    let phases = ["done", "draining", "skipped"].map(|phase| machine.count(phase));
    assert_eq!(phases, [6, 1, 1]);
    assert!(machine.out.iter().all(|&out| out <= 3));
    machine.duty("n1").has_jobs = false;
    machine.run(0);
    assert!(machine.rollout().is_over());
    assert_eq!(machine.nodes_out(), ["n4"]);
}

#[test]
fn it_says_so_when_others_have_used_up_the_cap() {
    let mut machine = Machine::rolling();
    for node in ["n1", "n2", "n3"] {
        machine.duty(node).out = Some("a fan".to_owned());
    }
    machine.run(0);
    assert_eq!(machine.count("waiting"), 5);
    assert_eq!(machine.rollout().at_their_cap, ["compute"]);
}
