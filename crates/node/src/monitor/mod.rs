//! What the centre knows of its nodes: the latest of each, a thinned history, and each job's track.
//!
//! All of it is in memory and bounded by the number of nodes and of running jobs. The centre saves
//! it a little at a time, so samples cost the store nothing as they come.

mod history;
pub mod hub;
mod track;
mod views;

use std::collections::BTreeMap;
use std::sync::Arc;

use protocol::Checkup;
use rustc_hash::FxHashMap;
use site::{Monitoring, Node, NodeName, Seconds, Site, Time};

use self::history::History;
pub use self::track::{GpuPart, Part, Track};
use crate::agent::Sample;
use crate::health::ruling::CLOCK_TOLERANCE;

/// What a crash of the centre may lose.
const SAVE_EVERY: Seconds = Seconds(600);
/// The first byte of what is packed for the store.
const PACKING: u8 = 1;

#[derive(Default)]
pub struct Monitor {
    site: Option<Arc<Site>>,
    nodes: FxHashMap<NodeName, Watched>,
    /// By job and user.
    tracks: BTreeMap<(u64, u32), Live>,
}

#[derive(Default)]
struct Watched {
    heard: Option<Time>,
    latest: Option<Box<Sample>>,
    history: Option<Box<History>>,
    /// Since when its history has had something that the store lacks.
    unsaved: Option<Time>,
    examined: Option<Box<Examined>>,
}

/// A node's latest checks, and what came of them.
#[derive(Clone, Debug)]
pub struct Examined {
    pub checkup: Checkup,
    /// By the centre's clock.
    pub at: Time,
    pub over_cap: bool,
}

struct Live {
    track: Track,
    attempt: u32,
    /// Tells it from the job's other pieces in the store.
    piece: i64,
    heard: Time,
    unsaved: Option<Time>,
}

/// A piece of a job's track, as the store has it.
pub struct Piece {
    pub job: u64,
    pub uid: u32,
    pub piece: i64,
    pub last: Time,
    pub packed: Vec<u8>,
}

/// What is to be saved.
#[derive(Default)]
pub struct Unsaved {
    pub histories: Vec<(NodeName, Vec<u8>)>,
    pub pieces: Vec<Piece>,
}

fn pack(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_extend(value, vec![PACKING]).unwrap_or_default()
}

fn unpack<T: serde::de::DeserializeOwned>(packed: &[u8]) -> Option<T> {
    postcard::from_bytes(packed.strip_prefix(&[PACKING])?).ok()
}

impl Monitor {
    /// Takes up the site's nodes, and forgets any that it no longer has.
    pub fn set_site(&mut self, site: &Arc<Site>) {
        if self
            .site
            .as_ref()
            .is_some_and(|known| Arc::ptr_eq(known, site))
        {
            return;
        }
        let mut before = std::mem::take(&mut self.nodes);
        let kept = |name: &NodeName| (name.clone(), before.remove(name).unwrap_or_default());
        self.nodes = site.nodes.iter().map(|node| &node.name).map(kept).collect();
        self.site = Some(site.clone());
    }

    pub fn knows(&self, node: &NodeName) -> bool {
        self.nodes.contains_key(node)
    }

    pub fn interval(&self) -> Seconds {
        let settings = self.site.as_ref().and_then(|site| site.monitoring.as_ref());
        settings.map_or(Monitoring::USUAL_INTERVAL, |settings| settings.interval)
    }

    /// After this much silence a node is stale.
    fn patience(&self) -> Seconds {
        Seconds(3 * self.interval().0 + 2)
    }

    /// A sample that has been taken before changes nothing, and nor does one from the future.
    pub fn take(&mut self, node: &NodeName, samples: Vec<Sample>, now: Time) {
        let interval = self.interval();
        let Some(watched) = self.nodes.get_mut(node) else {
            return;
        };
        let plausible = now - Seconds(30 * Seconds::DAY.0)..=now + CLOCK_TOLERANCE;
        for sample in samples
            .into_iter()
            .filter(|sample| plausible.contains(&sample.at))
        {
            watched.heard = Some(now);
            if !watched.history.get_or_insert_default().add(&sample) {
                continue;
            }
            watched.unsaved.get_or_insert(now);
            for job in &sample.jobs {
                let begin = || Live {
                    track: Track::new(interval),
                    attempt: job.attempt,
                    piece: sample.at.0,
                    heard: now,
                    unsaved: None,
                };
                let live = self.tracks.entry((job.job, job.uid)).or_insert_with(begin);
                // Only a job's last run is ever reported on.
                if job.attempt > live.attempt {
                    *live = begin();
                }
                if job.attempt == live.attempt {
                    live.track.add(node, &sample, job);
                    live.heard = now;
                    live.unsaved.get_or_insert(now);
                }
            }
            **watched.latest.get_or_insert_default() = sample;
        }
    }

    pub fn examined(&self, node: &NodeName) -> Option<&Examined> {
        self.nodes.get(node)?.examined.as_deref()
    }

    /// Whether another node of this one's type fails its checks and has been left in service.
    pub fn spares_another(&self, own: &Node) -> bool {
        let is_spared = |node: &Node| self.examined(&node.name).is_some_and(|one| one.over_cap);
        self.site.as_ref().is_some_and(|site| {
            let mut alike = site.nodes.iter().filter(|n| n.node_type == own.node_type);
            alike.any(|other| other.name != own.name && is_spared(other))
        })
    }

    pub fn set_examined(&mut self, node: &NodeName, examined: Examined) {
        if let Some(watched) = self.nodes.get_mut(node) {
            watched.examined = Some(examined.into());
        }
    }

    /// Takes up what an earlier centre saved.
    pub fn restore(&mut self, node: &NodeName, packed: &[u8]) {
        if let Some((watched, history)) = self.nodes.get_mut(node).zip(History::unpack(packed)) {
            watched.heard = Some(history.newest);
            watched.history = Some(history.into());
        }
    }

    /// At most `most` histories and as many tracks that are due, which then count as saved. With
    /// no limit, everything is due. A track that has ended goes at the call after its last saving.
    pub fn unsaved(&mut self, now: Time, most: Option<usize>) -> Unsaved {
        let quiet = self.patience().max(Seconds::MINUTE);
        let is_due = |since: &mut Time| most.is_none() || now.since(*since) >= SAVE_EVERY;
        let histories = self.nodes.iter_mut().filter_map(|(node, watched)| {
            watched.unsaved.take_if(is_due)?;
            Some((node.clone(), pack(watched.history.as_ref()?)))
        });
        let histories = histories.take(most.unwrap_or(usize::MAX)).collect();
        (self.tracks).retain(|_, live| live.unsaved.is_some() || now.since(live.heard) < quiet);
        let pieces = self.tracks.iter_mut().filter_map(|(&(job, uid), live)| {
            (live.unsaved).take_if(|since| is_due(since) || now.since(live.heard) >= quiet)?;
            Some(Piece {
                job,
                uid,
                piece: live.piece,
                last: live.track.span()?.1,
                packed: pack(&live.track),
            })
        });
        Unsaved {
            histories,
            pieces: pieces.take(most.unwrap_or(usize::MAX)).collect(),
        }
    }

    /// The piece of a job's track that is still growing, and what tells it from those stored.
    pub fn live_track(&self, job: u64, uid: u32) -> Option<(i64, Track)> {
        let live = self.tracks.get(&(job, uid))?;
        Some((live.piece, live.track.clone()))
    }
}
