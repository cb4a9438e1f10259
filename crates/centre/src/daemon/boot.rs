//! What the centre lends to provisioning: its site, its nodes' keys, and its Slurm.

use std::collections::HashMap;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use node::link::Key;
use protocol::NodeState;
use provision::Depot;
use provision::boot::{self, Service};
use provision::rollout::Duty;
use site::{EngineKind, NodeName, ParseError, Site};
use slurm::live::{Access, Slurm, SlurmError};

use super::{Door, Error, log};
use crate::Home;

struct Lent {
    door: Door,
    secret: PathBuf,
}

/// Where the site wants nodes to be booted from, if it does.
pub fn address(site: &Site) -> Option<String> {
    let boot = site.provisioning.boot.as_ref()?;
    Some(format!("{}:{}", boot.address, boot.port))
}

pub fn start(door: &Door, site: &Site, home: &Home) -> Result<(), Error> {
    let Some(address) = address(site) else {
        return Ok(());
    };
    let listener = TcpListener::bind(&address).map_err(|cause| Error::Boot { address, cause })?;
    let lent = Lent {
        door: door.clone(),
        secret: home.node_secret(),
    };
    Service::start(Depot::in_home(home.path()), Arc::new(lent), listener).map_err(Error::Engine)
}

fn slurm(site: &Site) -> Slurm {
    Slurm::new(site.slurm.conf.as_deref(), Access::ReadWrite)
}

fn unanswered(error: SlurmError) -> ParseError {
    ParseError::new(error.to_string(), "the rollout waits until Slurm answers")
}

impl boot::Centre for Lent {
    fn site(&self) -> Option<Arc<Site>> {
        self.door.look(|centre, _| centre.site().clone()).ok()
    }

    fn key(&self, node: &NodeName) -> Option<String> {
        Some(Key::read(&self.secret).ok()?.of_node(node).reveal())
    }

    /// The embedded engine runs no job on a node that was booted.
    fn duties(&self, site: &Site) -> provision::Result<HashMap<String, Duty>> {
        if site.engine == EngineKind::Embedded {
            return Ok(HashMap::new());
        }
        let nodes = slurm(site).node_uses().map_err(unanswered)?.into_iter();
        let duties = nodes.map(|node| {
            let out = node
                .closed
                .is_some_and(NodeState::is_out)
                .then_some(node.reason);
            (
                node.name.to_string(),
                Duty {
                    has_jobs: node.cpus_used > 0,
                    out,
                },
            )
        });
        Ok(duties.collect())
    }

    fn drain(&self, site: &Site, node: &NodeName, reason: Option<&str>) -> provision::Result<()> {
        match reason {
            Some(_) => slurm(site).set_drain(node, reason),
            None => slurm(site).resume(node),
        }
        .map_err(unanswered)?;
        let what = reason.map_or(format!("resumed {node}"), |why| {
            format!("drained {node}: {why}")
        });
        let owner = self.door.owner().clone();
        let _ = self
            .door
            .change(move |centre, now| Ok(centre.log(&owner, None, what, now)?));
        Ok(())
    }

    fn log(&self, line: &str) {
        log(site::text::printable(line));
    }
}
