//! Reading a topology from its spec, and refusing one that cannot be built.

use std::ops::RangeInclusive;
use std::str::FromStr;

use super::{Bandwidth, Dragonfly, FatTree, Grid, Layout, Percs, Topology, Xc40};
use crate::{ParseError, limits, suggest};

/// Each kind, the keys that it takes, and an example.
#[rustfmt::skip]
const KINDS: [(&str, &[&str], &str); 6] = [
    ("mesh", &["nodes", "speed"], "mesh:8x8"),
    ("torus", &["nodes", "speed"], "torus:4x4x4"),
    ("fat-tree", &["radix", "levels", "taper", "uplinks", "leaves", "spines", "pods", "speed"], "fat-tree:radix=8,levels=3"),
    ("dragonfly", &["groups", "routers", "nodes", "cables", "speed"], "dragonfly:groups=9,routers=4,nodes=2"),
    ("xc40", &["groups", "cables"], "xc40:groups=4"),
    ("percs", &["supernodes", "cables"], "percs:supernodes=32"),
];
const MOST_PORTS: u32 = 254;
const MOST_SIDES: usize = 8;

impl Topology {
    /// Whether `text` starts as a spec does, or with a slip of one, and so is no file's name.
    pub fn is_meant_by(text: &str) -> bool {
        let kind = text.split(':').next().unwrap_or_default();
        !kind.contains(['/', '.']) && suggest::nearest(kind, KINDS.map(|kind| kind.0)).is_some()
    }
}

/// What follows a spec's colon.
struct Words<'a> {
    example: &'static str,
    sides: Option<&'a str>,
    pairs: Vec<(&'static str, &'a str)>,
}

impl<'a> Words<'a> {
    fn split(
        text: &'a str,
        keys: &[&'static str],
        example: &'static str,
    ) -> Result<Self, ParseError> {
        let mut words = Words {
            example,
            sides: None,
            pairs: Vec::new(),
        };
        for word in text
            .split(',')
            .map(str::trim)
            .filter(|word| !word.is_empty())
        {
            let Some((key, value)) = word.split_once('=') else {
                if example.contains('=') || words.sides.replace(word).is_some() {
                    let remedy = format!("write it like {example}");
                    return Err(ParseError::about(word, "is not KEY=NUMBER", remedy));
                }
                continue;
            };
            let key = key.trim();
            let Some(&known) = keys.iter().find(|known| known.eq_ignore_ascii_case(key)) else {
                let remedy = match suggest::nearest(key, keys.iter().copied()) {
                    Some(meant) => format!("did you mean \"{meant}\"?"),
                    None => format!("its keys are {}", keys.join(", ")),
                };
                return Err(ParseError::about(key, "is no key of this topology", remedy));
            };
            if words.get(known).is_some() {
                return Err(ParseError::about(key, "is given twice", "keep one"));
            }
            words.pairs.push((known, value.trim()));
        }
        Ok(words)
    }

    fn get(&self, key: &str) -> Option<&'a str> {
        let pair = self.pairs.iter().find(|(known, _)| *known == key);
        pair.map(|(_, value)| *value)
    }

    /// `why` says where the range comes from, unless that is plain.
    fn number(
        &self,
        key: &str,
        range: RangeInclusive<u32>,
        why: &str,
    ) -> Result<Option<u32>, ParseError> {
        let Some(text) = self.get(key) else {
            return Ok(None);
        };
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.map(Some).ok_or_else(|| {
            let colon = if why.is_empty() { "" } else { ": " };
            let remedy = format!(
                "set {key} to a whole number from {} to {}",
                range.start(),
                range.end()
            );
            ParseError::about(
                &format!("{key}={text}"),
                format_args!("is impossible{colon}{why}"),
                remedy,
            )
        })
    }

    fn needed(&self, key: &str, range: RangeInclusive<u32>, why: &str) -> Result<u32, ParseError> {
        let missing = || {
            ParseError::new(
                format!("the spec has no {key}"),
                format!("write it like {}", self.example),
            )
        };
        self.number(key, range, why)?.ok_or_else(missing)
    }

    /// Refuses keys that mean nothing in the presence of `given`.
    fn without(&self, keys: &[&str], given: &str) -> Result<(), ParseError> {
        match keys.iter().find(|key| self.get(key).is_some()) {
            Some(key) => Err(ParseError::new(
                format!("{key} does not go with {given}"),
                format!("leave out {key}"),
            )),
            None => Ok(()),
        }
    }

    fn grid(&self, wraps: bool) -> Result<Grid, ParseError> {
        let remedy = format!(
            "give up to {MOST_SIDES} sides of 1 or more, as in {}",
            self.example
        );
        let text = self
            .sides
            .ok_or_else(|| ParseError::new("the spec has no sides", &remedy))?;
        let side = |side: &str| {
            let length = side.trim().parse().ok().filter(|&length| length > 0);
            length.ok_or_else(|| ParseError::about(side, "is not the length of a side", &remedy))
        };
        let sides: Vec<u32> = text
            .split(['x', 'X', '×'])
            .map(side)
            .collect::<Result<_, _>>()?;
        if sides.len() > MOST_SIDES {
            return Err(ParseError::about(text, "has too many sides", remedy));
        }
        let nodes = self
            .number("nodes", 1..=128, "it counts the nodes on one switch")?
            .unwrap_or(1);
        Ok(Grid {
            sides,
            wraps,
            nodes,
        })
    }

    fn uplinks(&self, radix: u32) -> Result<u32, ParseError> {
        let why = format!("a leaf has {radix} ports, and needs one for a node");
        if let Some(uplinks) = self.number("uplinks", 1..=radix - 1, &why)? {
            return self.without(&["taper"], "uplinks").map(|()| uplinks);
        }
        let taper = self
            .number(
                "taper",
                1..=radix - 1,
                "it counts a leaf's nodes for each uplink",
            )?
            .unwrap_or(1);
        if radix.is_multiple_of(taper + 1) {
            return Ok(radix / (taper + 1));
        }
        Err(ParseError::new(
            format!("radix={radix} cannot be split {taper} to 1 between nodes and uplinks"),
            format!(
                "set radix to a multiple of {}, such as {}, or give uplinks={} for each leaf",
                taper + 1,
                radix.next_multiple_of(taper + 1),
                radix / (taper + 1)
            ),
        ))
    }

    fn fat_tree(&self) -> Result<FatTree, ParseError> {
        let radix = self.needed("radix", 2..=MOST_PORTS, "it counts one switch's ports")?;
        let levels = self.number("levels", 1..=3, "")?.unwrap_or(2);
        let mut tree = FatTree {
            radix,
            levels,
            uplinks: 0,
            pods: 1,
            leaves: 1,
            spines: 0,
        };
        if levels == 1 {
            self.without(
                &["taper", "uplinks", "leaves", "spines", "pods"],
                "levels=1",
            )?;
            return Ok(tree);
        }
        if levels == 3 && radix % 2 == 1 {
            return Err(ParseError::new(
                format!("radix={radix} is odd, and a middle switch has as many links up as down"),
                format!("set radix to {} or {}", radix - 1, radix + 1),
            ));
        }
        tree.uplinks = self.uplinks(radix)?;
        let why = format!("a top switch has {radix} ports, and needs one for each");
        // The switches that each top switch joins, and the uplinks of each of those.
        let (below, uplinks) = if levels == 2 {
            self.without(&["pods"], "levels=2")?;
            tree.leaves = self.number("leaves", 1..=radix, &why)?.unwrap_or(radix);
            (tree.leaves, tree.uplinks)
        } else {
            self.without(&["leaves", "spines"], "levels=3")?;
            tree.leaves = radix / 2;
            tree.pods = self.number("pods", 1..=radix, &why)?.unwrap_or(radix);
            (tree.pods, radix / 2)
        };
        let possible: Vec<u32> = (1..=uplinks)
            .filter(|&spines| uplinks.is_multiple_of(spines) && below * (uplinks / spines) <= radix)
            .collect();
        tree.spines = self
            .number("spines", 1..=uplinks, "each needs an uplink of every leaf")?
            .unwrap_or(possible[0]);
        if possible.contains(&tree.spines) {
            return Ok(tree);
        }
        let possible: Vec<_> = possible.iter().map(u32::to_string).collect();
        Err(ParseError::new(
            format!(
                "spines={} cannot take the {uplinks} uplinks of {below} leaves evenly on {radix} ports each",
                tree.spines
            ),
            format!("set spines to {}", possible.join(" or ")),
        ))
    }

    fn dragonfly(&self) -> Result<Dragonfly, ParseError> {
        let groups = self.needed("groups", 1..=4096, "")?;
        let routers = self.needed("routers", 1..=128, "it counts the routers in one group")?;
        let nodes = self
            .number("nodes", 1..=64, "it counts the nodes on one router")?
            .unwrap_or(1);
        let free = routers * (MOST_PORTS + 1 - routers - nodes);
        let why = format!("a group of {routers} has at most {free} ports for the others");
        self.number("groups", 1..=free + 1, &why)?;
        let cables = self
            .number("cables", 1..=free / (groups - 1).max(1), &why)?
            .unwrap_or(1);
        Ok(Dragonfly {
            groups,
            routers,
            nodes,
            cables,
        })
    }

    fn xc40(&self) -> Result<Xc40, ParseError> {
        let ports = Xc40::OPTICAL_PORTS;
        let why = format!("a group has {ports} optical ports for all the others");
        let groups = self.needed("groups", 1..=ports + 1, &why)?;
        let most = ports / (groups - 1).max(1);
        let cables = self
            .number("cables", 1..=most, &why)?
            .unwrap_or((most / 4).max(1));
        Ok(Xc40 { groups, cables })
    }

    fn percs(&self) -> Result<Percs, ParseError> {
        let ports = Percs::D_PORTS;
        let why = format!("a supernode has {ports} D links for all the others");
        let supernodes = self.needed("supernodes", 1..=ports + 1, &why)?;
        let cables = self
            .number("cables", 1..=ports / (supernodes - 1).max(1), &why)?
            .unwrap_or(1);
        Ok(Percs { supernodes, cables })
    }
}

impl FromStr for Topology {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (name, rest) = text.split_once(':').unwrap_or((text, ""));
        let plain = |name: &str| name.to_ascii_lowercase().replace(['-', '_', ' '], "");
        let Some((kind, keys, example)) =
            KINDS.into_iter().find(|kind| plain(kind.0) == plain(name))
        else {
            let remedy = match suggest::nearest(name, KINDS.map(|kind| kind.0)) {
                Some(meant) => format!("did you mean \"{meant}\"?"),
                None => format!("write one like {}", KINDS.map(|kind| kind.2).join(" or ")),
            };
            return Err(ParseError::about(name, "is not a topology", remedy));
        };
        let words = Words::split(rest, keys, example)?;
        let (layout, largest) = match kind {
            "fat-tree" => (Layout::FatTree(words.fat_tree()?), "radix or pods"),
            "dragonfly" => (Layout::Dragonfly(words.dragonfly()?), "groups or routers"),
            "xc40" => (Layout::Xc40(words.xc40()?), "groups"),
            "percs" => (Layout::Percs(words.percs()?), "supernodes"),
            _ => (Layout::Grid(words.grid(kind == "torus")?), "a side"),
        };
        let (ports, links) = layout.size();
        if ports > limits::HOSTLIST_NAMES as u64 || links > limits::FABRIC_LINKS as u64 {
            let fault = format!(
                "has more than {} nodes or {} links",
                limits::HOSTLIST_NAMES,
                limits::FABRIC_LINKS
            );
            return Err(ParseError::about(text, fault, format!("lower {largest}")));
        }
        Ok(Self {
            spec: format!("{kind}:{}", rest.replace(char::is_whitespace, "")),
            layout,
            speed: words.get("speed").map_or(Ok(Bandwidth::EDR), str::parse)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_the_ports_for_nodes() {
        for (spec, ports) in [
            ("mesh:8x8", 64),
            ("Torus: 4 X 4 X 4, nodes = 2", 128),
            ("fat-tree:radix=8,levels=3", 128),
            ("fattree:radix=36,taper=2,leaves=5,speed=HDR", 120),
            ("fat-tree:radix=36,levels=1", 36),
            ("dragonfly:groups=9,routers=4,nodes=2", 72),
            ("xc40:groups=4", 1536),
            ("percs:supernodes=32", 1024),
        ] {
            assert_eq!(spec.parse::<Topology>().unwrap().ports(), ports, "{spec}");
        }
    }

    #[test]
    fn an_impossible_spec_says_which_number_to_change() {
        for (spec, remedy) in [
            ("fat-tree:radix=7,levels=3", "set radix to 6 or 8"),
            (
                "fat-tree:radix=8,levels=4",
                "set levels to a whole number from 1 to 3",
            ),
            ("fat-tree:radix=8,taper=2", "a multiple of 3, such as 9"),
            (
                "fat-tree:radix=8,leaves=9",
                "set leaves to a whole number from 1 to 8",
            ),
            ("fat-tree:radix=36,leaves=6,spines=2", "3 or 6 or 9 or 18"),
            ("fat-tree:radix=8,pods=2", "leave out pods"),
            ("fat-tree:radix=254,levels=3", "lower radix"),
            ("fat-tree:radx=8", "did you mean \"radix\""),
            ("fat-tree", "like fat-tree:radix=8"),
            (
                "xc40:groups=242",
                "set groups to a whole number from 1 to 241",
            ),
            (
                "xc40:groups=4,cables=81",
                "set cables to a whole number from 1 to 80",
            ),
            ("percs:supernodes=514", "from 1 to 513"),
            (
                "dragonfly:groups=300,routers=1",
                "set groups to a whole number from 1 to 254",
            ),
            ("mesh:8x0", "sides of 1 or more"),
            ("torus:4000000000x4000000000x4000000000", "lower a side"),
            ("tours:4x4", "did you mean \"torus\""),
        ] {
            let error = spec.parse::<Topology>().unwrap_err();
            assert!(error.remedy.contains(remedy), "{spec}: {error}");
        }
    }
}
