//! Acting on a node's checks: draining it, resuming it, and telling the staff.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use node::health::ruling::{self, Standing, Verdict};
use node::monitor::Examined;
use protocol::{Checkup, NodeChange, NodeState, ReportCheckup, Ruling, SetNodes, TicketId};
use site::{NodeId, Role, Site, Time};
use slurm::live::{Access, NodeUse, Slurm, SlurmError};

use super::{Done, Errand, unavailable};
use crate::state::NodeMatter;

/// Nearly every checkup calls for nothing, which an older list of Slurm's nodes can show as well.
const GOOD_ENOUGH: Duration = Duration::from_secs(30);

/// A node's place in its scheduler, with what a [`Standing`] borrows.
struct Place {
    state: NodeState,
    reason: String,
    out: usize,
    cap: usize,
}

impl Place {
    /// `out` has each node that is out of service, with how and why.
    fn of<'a>(
        site: &Site,
        node: NodeId,
        out: impl Iterator<Item = (&'a str, NodeState, &'a str)>,
    ) -> Place {
        let (own, out) = (site.node(node), Vec::from_iter(out));
        let names: BTreeSet<_> = out.iter().map(|&(name, ..)| name).collect();
        let alike = || {
            site.nodes
                .iter()
                .filter(|other| other.node_type == own.node_type)
        };
        let found = out.iter().find(|&&(name, ..)| name == own.name.as_str());
        Place {
            state: found.map_or(NodeState::Idle, |&(_, state, _)| state),
            reason: found.map_or("", |&(.., reason)| reason).to_owned(),
            out: alike()
                .filter(|other| names.contains(other.name.as_str()))
                .count(),
            cap: site.health.cap(alike().count()),
        }
    }

    fn on_slurm(site: &Site, node: NodeId, nodes: &[NodeUse]) -> Place {
        let out = nodes.iter().filter_map(|one| {
            let state = one.closed.filter(|state| state.is_out())?;
            Some((one.name.as_str(), state, one.reason.as_str()))
        });
        Place::of(site, node, out)
    }

    fn standing(&self) -> Standing<'_> {
        Standing {
            state: self.state,
            reason: &self.reason,
            out: self.out,
            cap: self.cap,
        }
    }
}

/// Why a node's state is not ours to change, if it is not.
fn hands_off(site: &Site, node: NodeId) -> Option<&'static str> {
    match site.type_of(node).role {
        Role::Compute if site.health.drain => None,
        Role::Compute => Some("not drained, since drain under [health] is false"),
        Role::Login | Role::Management => Some("not drained, since it runs no jobs"),
    }
}

/// The reason to drain a node for or, with none, that it is to be resumed.
fn order(verdict: &Verdict) -> Option<Option<&str>> {
    match verdict {
        Verdict::Drain(reason) | Verdict::Reword(reason) => Some(Some(reason)),
        Verdict::Resume => Some(None),
        Verdict::Nothing | Verdict::Keep | Verdict::Spare | Verdict::NotOurs => None,
    }
}

fn writable(slurm: &Slurm) -> Slurm {
    Slurm {
        access: Access::ReadWrite,
        ..slurm.clone()
    }
}

/// What a node of a Slurm does for itself when it has no centre to ask. Returns what was done.
pub fn rule_alone(
    site: &Site,
    slurm: &Slurm,
    node: NodeId,
    checkup: &Checkup,
) -> Result<Option<String>, SlurmError> {
    if let Some(why) = hands_off(site, node) {
        return Ok(checkup.failures().next().map(|_| why.to_owned()));
    }
    let place = || Ok(Place::on_slurm(site, node, &slurm.node_uses()?));
    let (name, before) = (&site.node(node).name, place()?);
    let mut verdict = ruling::rule(checkup, before.standing());
    order(&verdict).map_or(Ok(()), |reason| writable(slurm).set_drain(name, reason))?;
    // Others may have counted at the same moment. Whoever finds the cap passed steps back.
    if matches!(verdict, Verdict::Drain(_))
        && place().is_ok_and(|after: Place| after.out > after.cap)
    {
        writable(slurm).set_drain(name, None)?;
        verdict = Verdict::Spare;
    }
    Ok(verdict.told(before.standing()))
}

impl Errand<'_> {
    pub(super) fn checkup(
        &self,
        ReportCheckup {
            node: name,
            mut checkup,
        }: ReportCheckup,
    ) -> Done<Ruling> {
        let (node, now) = (self.node(&name)?, Time::now());
        ruling::compare_clocks(&mut checkup, now);
        let acted = match hands_off(&self.site, node) {
            Some(why) => Ok((
                Verdict::Nothing,
                checkup.failures().next().map(|_| why.to_owned()),
            )),
            None => self.act(node, &checkup),
        };
        // While Slurm does not answer, the staff should hear of a failure all the more.
        let (verdict, action) = acted.unwrap_or_else(|refusal| {
            (
                Verdict::Nothing,
                Some(format!("left as it was, since {}", refusal.cause)),
            )
        });
        let examined = Examined {
            checkup: checkup.clone(),
            at: now,
            over_cap: verdict == Verdict::Spare,
        };
        let before = self.monitor().examined(&name).cloned();
        let ticket = self.tell_staff(
            node,
            before.as_ref(),
            &examined,
            &verdict,
            action.as_deref(),
        )?;
        self.monitor().set_examined(&name, examined);
        Ok(Ruling {
            checkup,
            action,
            ticket,
        })
    }

    fn place(&self, node: NodeId, age: Duration) -> Done<Place> {
        if let Some(slurm) = self.slurm() {
            let nodes = self
                .door
                .recent
                .nodes
                .get_within(age, || slurm.node_uses())?;
            return Ok(Place::on_slurm(&self.site, node, &nodes));
        }
        let site = Arc::clone(&self.site);
        self.door.look(move |centre, _| {
            let out = centre.outages().map(|(id, outage)| {
                let state = if outage.down {
                    NodeState::Down
                } else {
                    NodeState::Drained
                };
                (
                    centre.site().node(id).name.as_str(),
                    state,
                    outage.reason.as_str(),
                )
            });
            Place::of(&site, node, out)
        })
    }

    fn act(&self, node: NodeId, checkup: &Checkup) -> Done<(Verdict, Option<String>)> {
        if ruling::rule(checkup, self.place(node, GOOD_ENOUGH)?.standing()) == Verdict::Nothing {
            return Ok((Verdict::Nothing, None));
        }
        let _alone = (self.door.recent.ruling.lock()).unwrap_or_else(PoisonError::into_inner);
        let mut place = self.place(node, super::FRESH)?;
        // Nothing is changed on an old list, in which a person's drain could be missing.
        if order(&ruling::rule(checkup, place.standing())).is_some() {
            place = self.place(node, Duration::ZERO)?;
        }
        let verdict = ruling::rule(checkup, place.standing());
        order(&verdict).map_or(Ok(()), |reason| self.set_drain(node, reason))?;
        let told = verdict.told(place.standing());
        Ok((verdict, told))
    }

    fn set_drain(&self, node: NodeId, reason: Option<&str>) -> Done<()> {
        let name = self.site.node(node).name.clone();
        let Some(slurm) = self.slurm() else {
            let drain = |reason: &str| NodeChange::Drain {
                reason: reason.to_owned(),
            };
            return self.call(SetNodes {
                nodes: vec![name],
                state: reason.map_or(NodeChange::Resume, drain),
            });
        };
        let set = writable(&slurm).set_drain(&name, reason);
        self.door.recent.nodes.forget();
        set.map_err(unavailable)?;
        let what = reason.map_or(format!("resumed {name}"), |why| {
            format!("drained {name}: {why}")
        });
        let caller = self.caller.clone();
        self.door
            .change(move |centre, now| Ok(centre.log(&caller, None, what, now)?))
    }

    /// Only a change is news: the same failure at every check is told once.
    fn tell_staff(
        &self,
        node: NodeId,
        before: Option<&Examined>,
        after: &Examined,
        verdict: &Verdict,
        action: Option<&str>,
    ) -> Done<Option<TicketId>> {
        let gist = |examined: &Examined| {
            let names = examined.checkup.failures().map(|check| check.name.clone());
            (BTreeSet::from_iter(names), examined.over_cap)
        };
        let (name, kind) = (
            self.site.node(node).name.clone(),
            &self.site.type_of(node).name,
        );
        let (fails, is_news) = (
            !gist(after).0.is_empty(),
            before.map(gist).unwrap_or_default() != gist(after),
        );
        let (summary, action) = (
            ruling::summary(&after.checkup),
            action.unwrap_or("in service"),
        );
        let (matter, subject) = match verdict {
            Verdict::Resume | Verdict::Nothing
                if !fails && (is_news || *verdict == Verdict::Resume) =>
            {
                let text = format!("No check of {name} fails any more. It is {action}.");
                let matter = NodeMatter::Health(name);
                return self
                    .door
                    .change(move |centre, now| centre.ease(&matter, &text, now));
            }
            Verdict::Drain(_) | Verdict::Reword(_) | Verdict::Nothing
                if fails && (is_news || order(verdict).is_some()) =>
            {
                (
                    NodeMatter::Health(name.clone()),
                    format!("{name}: {summary}"),
                )
            }
            // A bad check fails everywhere, and one alarm is enough.
            Verdict::Spare if is_news && !self.monitor().spares_another(self.site.node(node)) => (
                NodeMatter::Alarm(kind.clone()),
                format!("More {kind} nodes fail their checks than may be drained"),
            ),
            // It may have drained itself while the centre was away.
            Verdict::Keep if fails && is_news => (
                NodeMatter::Health(name.clone()),
                format!("{name}: {summary}"),
            ),
            _ => return Ok(None),
        };
        let failures =
            (after.checkup.failures()).map(|check| format!("\n- {}: {}", check.name, check.detail));
        let others = match verdict {
            Verdict::Spare => "\n\n`hpcsite node status` shows whether others have followed it.",
            _ => "",
        };
        let text = format!(
            "{name} fails its checks ({action}).\n{}{others}",
            String::from_iter(failures)
        );
        self.door
            .change(move |centre, now| centre.raise(&matter, &subject, &text, now).map(Some))
    }
}
