//! As much of a fabric as it takes to place jobs on it.

/// Where each node is plugged in. Switches and groups are numbered from 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wiring {
    /// For each node, the switch of its first port.
    pub switches: Vec<u32>,
    /// For each switch, its pod or its dragonfly's group.
    pub groups: Vec<u32>,
    /// For each switch, where it is along each side. Empty unless it is in a mesh or a torus.
    pub coordinates: Vec<Vec<u32>>,
    /// The sides of a torus. Empty for a mesh.
    pub rings: Vec<u32>,
}

impl Wiring {
    /// Between two switches of a mesh or a torus.
    pub fn hops(&self, a: u32, b: u32) -> u32 {
        let along = self.coordinates[a as usize]
            .iter()
            .zip(&self.coordinates[b as usize]);
        let hops = along.enumerate().map(|(side, (a, b))| {
            let direct = a.abs_diff(*b);
            self.rings
                .get(side)
                .map_or(direct, |ring| direct.min(ring - direct))
        });
        hops.sum()
    }
}
