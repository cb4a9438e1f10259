//! The interconnect: its graph, the routes through it, and what traffic does to its links.

pub mod check;
mod cores;
pub mod describe;
pub mod design;
pub mod draw;
pub mod formats;
mod graph;
pub mod map;
mod on_site;
mod partition;
mod placing;
pub mod published;
pub mod reroute;
pub mod routing;
pub mod traffic;

pub use graph::{
    Cable, Endpoint, Fabric, Host, HostId, LinkId, LinkKind, Origin, Port, Switch, SwitchId,
};
pub use on_site::{Place, SiteFabric};
pub use placing::{Crowding, wiring};
