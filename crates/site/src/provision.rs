//! How nodes get their addresses, their images and their files, and how they are switched on.

use std::fmt;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::str::FromStr;

use crate::{ParseError, Seconds};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Provisioning {
    pub networks: Vec<Network>,
    /// With it there is a service network.
    pub boot: Option<Boot>,
    pub images: Vec<Recipe>,
    pub overlays: Vec<Overlay>,
    pub power: Option<PowerControl>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkKind {
    Service,
    Bmc,
    Fabric,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Network {
    pub kind: NetworkKind,
    pub subnet: Subnet,
    /// Within the subnet. Nodes get their addresses from it.
    pub range: Addresses,
    /// Added to a node's name to name it on this network.
    pub suffix: String,
    pub gateway: Option<Ipv4Addr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subnet {
    first: Ipv4Addr,
    pub bits: u32,
}

/// From the first to the last, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addresses(pub Ipv4Addr, pub Ipv4Addr);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Boot {
    /// The centre's, on the service network.
    pub address: Ipv4Addr,
    pub port: u16,
    /// DHCP, TFTP and DNS are served on this and no other. Without it the centre runs no dnsmasq.
    pub interface: Option<String>,
    /// Lent to machines that are not yet adopted.
    pub discovery: Option<Addresses>,
    pub domain: Option<String>,
    pub kernel_arguments: String,
    /// For a node of a rollout to come back healthy.
    pub timeout: Seconds,
    /// How often a node asks whether its overlay has changed.
    pub poll: Seconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builder {
    Mmdebstrap,
    Dnf,
}

/// How an image is built.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub name: String,
    /// The names of the types of node that boot it. No other image has them.
    pub types: Vec<String>,
    pub builder: Builder,
    /// `None` for an image that is only ever imported.
    pub release: Option<String>,
    pub mirrors: Vec<String>,
    /// Public keys that its packages are signed with.
    pub keys: Vec<PathBuf>,
    pub packages: Vec<String>,
    pub scripts: Vec<PathBuf>,
}

/// Files that nodes get on top of their image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overlay {
    pub name: String,
    /// Empty for all.
    pub types: Vec<String>,
    pub files: Vec<OverlayFile>,
    /// Login names, and ranges of uids such as `1000-59999`.
    pub users: Vec<String>,
    /// Lines of an fstab.
    pub mounts: Vec<String>,
    pub slurm: bool,
    pub reload: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OverlayFile {
    pub path: PathBuf,
    pub source: Source,
    pub mode: u32,
    /// `user` or `user:group`.
    pub owner: String,
    /// It is never shown, and is not a template.
    pub secret: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Text(String),
    File(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BmcProtocol {
    Ipmi,
    Redfish,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PowerControl {
    pub protocol: BmcProtocol,
    pub user: String,
    pub password_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    /// Whether a BMC's certificate must be one that is believed.
    pub verify: bool,
    /// For IPMI.
    pub cipher_suite: Option<u32>,
    /// So many nodes are switched on together, and the next ones `stagger` later.
    pub together: u32,
    pub stagger: Seconds,
}

impl Provisioning {
    pub fn network(&self, kind: NetworkKind) -> Option<&Network> {
        self.networks.iter().find(|network| network.kind == kind)
    }
}

impl NetworkKind {
    pub const ALL: [NetworkKind; 3] = [NetworkKind::Service, NetworkKind::Bmc, NetworkKind::Fabric];

    pub fn name(self) -> &'static str {
        ["service", "bmc", "fabric"][self as usize]
    }
}

impl Subnet {
    pub fn mask(self) -> Ipv4Addr {
        (u32::MAX << (32 - self.bits)).into()
    }

    pub fn first(self) -> Ipv4Addr {
        self.first
    }

    /// Whether a host may have `address`.
    pub fn has(self, address: Ipv4Addr) -> bool {
        address & self.mask() == self.first
            && address != self.first
            && address != self.first | !self.mask()
    }
}

impl Addresses {
    pub fn has(self, address: Ipv4Addr) -> bool {
        (self.0..=self.1).contains(&address)
    }

    pub fn meets(self, other: Addresses) -> bool {
        self.0 <= other.1 && other.0 <= self.1
    }

    pub fn iter(self) -> impl Iterator<Item = Ipv4Addr> {
        (self.0.to_bits()..=self.1.to_bits()).map(Ipv4Addr::from)
    }
}

impl FromStr for Subnet {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Subnet, ParseError> {
        let parts = text.split_once('/').and_then(|(first, bits)| {
            let bits = bits
                .trim()
                .parse()
                .ok()
                .filter(|bits| (8..=30).contains(bits))?;
            Some(Subnet {
                first: first.trim().parse().ok()?,
                bits,
            })
        });
        let subnet = parts.ok_or_else(|| {
            ParseError::about(
                text,
                "is not a subnet",
                "write it like \"10.1.0.0/16\", with 8 to 30 bits",
            )
        })?;
        match subnet.first & subnet.mask() {
            first if first == subnet.first => Ok(subnet),
            first => Err(ParseError::about(
                text,
                "is an address within a subnet",
                format!("write \"{first}/{}\"", subnet.bits),
            )),
        }
    }
}

impl FromStr for Addresses {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Addresses, ParseError> {
        let ends = text
            .split_once(['-', '–'])
            .or_else(|| text.split_once(" to "));
        let range = ends.and_then(|(first, last)| {
            Some(Addresses(
                first.trim().parse().ok()?,
                last.trim().parse().ok()?,
            ))
        });
        range.filter(|range| range.0 <= range.1).ok_or_else(|| {
            ParseError::about(
                text,
                "is not a range of addresses",
                "write it like \"10.1.1.1-10.1.4.254\", the lower one first",
            )
        })
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.first, self.bits)
    }
}

impl fmt::Display for Addresses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0, self.1)
    }
}
