//! Booting nodes over the service network, and keeping in touch with them afterwards.
//!
//! ```text
//! firmware ─DHCP, TFTP─▶ iPXE ─/boot─▶ initramfs ─/image─▶ agent ─/sync─▶ init
//! ```

pub mod agent;
mod dnsmasq;
pub mod files;
pub mod http;
mod server;
mod service;

use serde::{Deserialize, Serialize};

pub use self::server::Server;
pub use self::service::{Centre, Service};
use crate::overlay::Bundle;

/// The centre's answer to a node's report. Agents outlive upgrades, so fields are only ever added.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Orders {
    /// Unless the node has it already.
    overlay: Option<Bundle>,
    reboot: bool,
    /// Report on the node's checks next time.
    check: bool,
    poll_s: u64,
}
