//! The interconnect: its graph, the routes through it, and what traffic does to its links.

mod cores;
pub mod formats;
mod graph;
mod on_site;
pub mod routing;
pub mod traffic;

pub use graph::{
    Cable, Endpoint, Fabric, Host, HostId, LinkId, LinkKind, Origin, Port, Switch, SwitchId,
};
pub use on_site::{Interference, Place, SiteFabric};
