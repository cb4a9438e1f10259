//! The model beside what Cray published of the XC40. Nothing here is fitted to those results.

use fastrand::Rng;
use serde::Serialize;
use site::ParseError;

use crate::routing::Routing;
use crate::traffic::{Flow, Job, Model, Pattern};
use crate::{Fabric, HostId};

const GROUP: u32 = 384;
const STENCIL_NODES: usize = 2256;
/// Enough for 400 GB/s at 10 GB/s each, and 5% of their job.
const IO_SERVERS: usize = 40;
const IO_NODES: usize = 20 * IO_SERVERS;

pub const SOURCE: &str = "Katsardis, \"Cray XC40 Architecture Overview\"";

pub const ASSUMPTIONS: [&str; 7] = [
    "Links carry 5.25 GB/s in the backplane, 15.75 GB/s in a copper cable, 18.75 GB/s in an optical one and 10 GB/s to a node, all of it data: no headers, no replies.",
    "A group has a quarter of its 240 optical cables, spread evenly over its routers. Each cable is one link of one router.",
    "Routing is adaptive. Each flow is cut into 16 parts, and each part takes the least loaded of two minimal and two non-minimal routes. There are no buffers and no latency.",
    "Hornet has 11 groups. Each of 300 nodes in one group sends to one in another, and the published figure is for one direction.",
    "The stencil is 47 x 8 x 6, with one rank a node and equal faces, on a machine of 6 groups.",
    "The I/O job has 760 clients, each striped over 4 of 40 servers, mixed at random with a stencil on the other 1,504 nodes. It sends for as long as the stencil does.",
    "The published times are of whole runs, and the model's of communication alone. What share of a run that is was not published, so it is not assumed.",
];

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub what: &'static str,
    pub unit: &'static str,
    pub published: f64,
    pub model: f64,
    /// Of the model from the published figure.
    pub difference_percent: f64,
    /// For a ratio of times: the two would agree if communication were this much of a run.
    pub agrees_at_percent: Option<f64>,
}

impl Comparison {
    fn new(what: &'static str, unit: &'static str, published: f64, model: f64) -> Self {
        Comparison {
            what,
            unit,
            published,
            model,
            difference_percent: 100.0 * (model / published - 1.0),
            agrees_at_percent: None,
        }
    }

    fn of_times(what: &'static str, published: f64, model: f64) -> Self {
        let share = 100.0 * (published - 1.0) / (model - 1.0);
        Comparison {
            agrees_at_percent: (0.0..=100.0).contains(&share).then_some(share),
            ..Comparison::new(what, "x", published, model)
        }
    }
}

pub fn xc40(seed: u64) -> Result<Vec<Comparison>, ParseError> {
    let model = Model {
        routing: Routing::Adaptive,
        fairness: Default::default(),
        seed,
    };
    let hornet = Fabric::of_spec(&"xc40:groups=11".parse()?);
    let flows = (0..300).map(|node| Flow {
        from: HostId(node),
        to: HostId(GROUP + node),
        bytes: Pattern::STEP_BYTES,
    });
    let across = model.simulate(
        &hornet,
        &[Job {
            name: String::new(),
            nodes: 600,
            flows: flows.collect(),
        }],
    )?;

    let fabric = Fabric::of_spec(&"xc40:groups=6".parse()?);
    let in_blocks = |size: usize| {
        let hosts: Vec<_> = fabric.host_ids().collect();
        let mut blocks: Vec<_> = hosts.chunks(size).collect();
        Rng::with_seed(seed).shuffle(&mut blocks);
        blocks.concat()
    };
    let job = |hosts: &[HostId], pattern: &str| {
        Ok::<_, ParseError>(Job::new(
            String::new(),
            hosts,
            &pattern
                .parse::<Pattern>()?
                .matrix(hosts.len() as u32, seed)?,
            1,
        ))
    };
    let stencil = |block| {
        Ok::<_, ParseError>(
            model
                .simulate(
                    &fabric,
                    &[job(&in_blocks(block)[..STENCIL_NODES], "stencil")?],
                )?
                .jobs[0]
                .seconds,
        )
    };
    let contiguous = stencil(fabric.hosts.len())?;
    let mixed = in_blocks(1);
    let beside_io = model.simulate(
        &fabric,
        &[
            job(&mixed[IO_NODES..], "stencil")?,
            job(&mixed[..IO_NODES], "io:5%")?,
        ],
    )?;
    Ok(vec![
        Comparison::new("Between two groups", "GB/s", 875.0, across.jobs[0].gb_per_s),
        Comparison::of_times(
            "A stencil on random blocks of 64, over contiguous",
            69.4 / 68.9,
            stencil(64)? / contiguous,
        ),
        Comparison::of_times(
            "A stencil on random nodes, over contiguous",
            70.8 / 68.9,
            stencil(1)? / contiguous,
        ),
        Comparison::of_times(
            "A stencil beside many-to-few I/O, over alone",
            65.0 / 64.5,
            beside_io.jobs[0].slowdown,
        ),
    ])
}
