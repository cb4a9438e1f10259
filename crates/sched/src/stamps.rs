//! A digest, for each partition, of all that decides what room it has at this point of a pass.
//!
//! Most passes follow a change in some other partition. A class that found no room under a stamp
//! finds none under the same stamp again, so it needs neither a search nor the plans before it.

use std::hash::BuildHasher;

use site::{PartitionId, Time};

use crate::cluster::Cluster;
use crate::queue::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp(u64);

#[derive(Default)]
pub(crate) struct Stamps {
    of_partitions: Vec<u64>,
    /// Counts passes. It goes into whatever a stamp cannot vouch for, which then never recurs.
    pass: u64,
}

fn mix(a: u64, b: u64) -> u64 {
    rustc_hash::FxBuildHasher.hash_one((a, b)).rotate_left(32) ^ b
}

impl Stamps {
    pub fn begin(&mut self, cluster: &Cluster, now: Time) {
        self.pass += 1;
        // Time only makes room when it passes the end of a job or the edge of a reservation.
        let is_overdue = cluster
            .leases()
            .next()
            .is_some_and(|(until, _)| until <= now);
        let edges = cluster
            .bookings
            .iter()
            .flat_map(|booking| [booking.reservation.start, booking.reservation.end]);
        let ahead = edges
            .filter(|&edge| edge > now)
            .fold(0, |sum, edge| mix(sum, edge.0 as u64));
        let age = mix(ahead, if is_overdue { self.pass } else { 0 });
        self.of_partitions.clear();
        self.of_partitions
            .extend(cluster.versions().iter().map(|&version| mix(age, version)));
    }

    fn digest(&self, class: &Class, partitions: impl Iterator<Item = PartitionId>) -> u64 {
        let licences = if class.key.demand.licences.is_empty() {
            0
        } else {
            self.pass
        };
        let stamps = partitions.map(|partition| self.of_partitions[partition.0 as usize]);
        stamps.fold(mix(class.key.hash, licences), mix)
    }

    pub fn of(&self, class: &Class) -> Stamp {
        Stamp(self.digest(class, class.partitions()))
    }

    /// A job of `class` starts in, or is owed a plan in, one of `partitions`.
    pub fn note(&mut self, cluster: &Cluster, class: &Class, partitions: &[PartitionId]) {
        let digest = self.digest(class, partitions.iter().copied());
        for &partition in partitions {
            for rival in cluster.rivals(partition) {
                let stamp = &mut self.of_partitions[rival.0 as usize];
                *stamp = mix(*stamp, digest);
            }
        }
    }
}
