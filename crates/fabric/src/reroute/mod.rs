//! Relieving the hottest links by changing forwarding tables, after AFAR.

mod bound;
mod proof;
mod relieve;

use serde::Serialize;
use site::ParseError;

pub use self::proof::{Proof, prove};
use crate::Fabric;
use crate::routing::{Router, Routing, Tables};
use crate::traffic::{Flow, HotLink};

#[derive(Debug, Serialize)]
pub struct Rerouting {
    /// The hottest link between switches, if any carries traffic.
    pub before: Option<HotLink>,
    pub after: Option<HotLink>,
    /// No tables could bring that link's time below this.
    pub lower_bound_seconds: f64,
    pub changes: Vec<Change>,
    pub proof: Proof,
    #[serde(skip)]
    pub tables: Tables,
}

/// One entry of one table.
#[derive(Debug, Serialize)]
pub struct Change {
    pub switch: String,
    pub destination: String,
    pub lid: u32,
    pub from_port: u32,
    pub to_port: u32,
}

/// Lightens the links that are busy for over `threshold` seconds, or else the lower bound. Both
/// the present tables and the new ones must pass [`prove`].
pub fn reroute(
    fabric: &Fabric,
    present: &Tables,
    flows: &[Flow],
    threshold: Option<f64>,
) -> Result<Rerouting, ParseError> {
    let ranks = prove(fabric, present)?.ranks;
    let lower_bound_seconds = bound::seconds(fabric, flows);
    let tables = relieve::relieve(
        fabric,
        present.clone(),
        &ranks,
        flows,
        threshold.unwrap_or(lower_bound_seconds),
    );
    // Measured afresh, by other code than that which made the changes.
    let hottest = |tables| {
        let loads = Router::new(fabric, Routing::Tables(tables), flows.len(), 0)?
            .route(flows)?
            .loads(fabric);
        Ok::<_, ParseError>(fabric.hottest(&loads[..fabric.trunks()], 1).pop())
    };
    let mut changes = Vec::new();
    for switch in fabric.switch_ids() {
        for (endpoint, lid) in fabric
            .endpoints
            .iter()
            .map(|end| end.lids.start)
            .enumerate()
        {
            let [from_port, to_port] =
                [present, &tables].map(|tables| tables.port(switch, lid).into());
            if from_port != to_port {
                changes.push(Change {
                    switch: fabric[switch].name.clone(),
                    destination: fabric.endpoint_name(endpoint),
                    lid,
                    from_port,
                    to_port,
                });
            }
        }
    }
    Ok(Rerouting {
        before: hottest(present)?,
        after: hottest(&tables)?,
        lower_bound_seconds,
        changes,
        proof: prove(fabric, &tables)?,
        tables,
    })
}
