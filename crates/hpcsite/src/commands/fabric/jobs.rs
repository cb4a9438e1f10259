//! The options that say what runs on a fabric, and how it is routed.

use std::path::PathBuf;

use clap::value_parser;
use fabric::Fabric;
use fabric::routing::{Routing, Tables};
use fabric::traffic::{Allocation, Job, Pattern, Request, Traffic, Workload};

use super::notes;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub struct Talk {
    /// stencil[:AxBxC][,periodic], all-to-all, all-reduce, ring, shift:N, permutation[:N] or io[:N%]
    #[arg(long)]
    pattern: Option<Pattern>,
    /// Measured traffic: a CSV file, or the files of Open MPI's monitoring in a folder
    #[arg(long, value_name = "PATH", conflicts_with = "pattern")]
    matrix: Option<PathBuf>,
    /// Each node takes the next N ranks [default: the traffic's ranks over the nodes, or else 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    ranks_per_node: Option<u32>,
    /// Where nodes are given as a count, take random ones
    #[arg(long)]
    scatter: bool,
    /// For everything that is random
    #[arg(long, value_name = "N", default_value = "1")]
    pub seed: u64,
}

#[derive(clap::Args)]
pub struct Jobs {
    /// A job's host list or number of nodes, and its traffic if it has its own, as in
    /// n[0-63]:stencil or 16:matrix:FILE; once for each job [default: one job on every node]
    #[arg(long, visible_alias = "nodes", value_name = "NODES[:TRAFFIC]")]
    job: Vec<Request>,
    /// The jobs as `squeue -h -t R -o '%i %N'` prints them, or - to read them; a third word is traffic
    #[arg(long, value_name = "FILE")]
    jobs: Option<PathBuf>,
    #[command(flatten)]
    pub talk: Talk,
}

#[derive(clap::Args)]
pub struct Routes {
    /// dimension-order, d-mod-k, minimal, valiant or adaptive [default: what such a fabric has]
    #[arg(long, value_parser = Routing::named)]
    routing: Option<Routing<'static>>,
    /// Route by the fabric's own tables: the output of dump_fts, or opensm-lfts.dump
    #[arg(long, value_name = "FILE", conflicts_with = "routing")]
    tables: Option<PathBuf>,
}

impl Talk {
    pub fn traffic(&self) -> Option<Traffic> {
        (self.matrix.clone().map(Traffic::Measured)).or(self.pattern.clone().map(Traffic::Pattern))
    }

    pub fn allocate(
        &self,
        fabric: &Fabric,
        traffic: Traffic,
        requests: &[Request],
    ) -> Outcome<Vec<Allocation>> {
        let Talk {
            ranks_per_node,
            scatter,
            seed,
            ..
        } = *self;
        let allocations = Workload {
            traffic,
            ranks_per_node,
            scatter,
            seed,
        }
        .allocate(fabric, requests)?;
        allocations
            .iter()
            .for_each(|allocation| notes(&allocation.notes));
        Ok(allocations)
    }
}

impl Jobs {
    pub fn are_given(&self) -> bool {
        !self.job.is_empty() || self.jobs.is_some() || self.talk.traffic().is_some()
    }

    pub fn on(&self, fabric: &Fabric) -> Outcome<Vec<Job>> {
        let mut requests = self.job.clone();
        if let Some(path) = &self.jobs {
            requests.extend(Request::read_all(path)?);
            if requests.is_empty() {
                return Err(Failure::new(
                    format!("{} lists no job", path.display()),
                    "try again while jobs are running",
                ));
            }
        }
        let assumed = if requests.is_empty() {
            Pattern::Permutation(1)
        } else {
            Pattern::AllToAll
        };
        if requests.is_empty() {
            requests.push(Request::default());
        }
        if self.talk.traffic().is_none() && requests.iter().any(|request| request.traffic.is_none())
        {
            notes(&[format!(
                "with no --pattern or --matrix, traffic is taken to be {assumed}"
            )]);
        }
        let traffic = self.talk.traffic().unwrap_or(Traffic::Pattern(assumed));
        Ok(self
            .talk
            .allocate(fabric, traffic, &requests)?
            .iter()
            .map(Allocation::job)
            .collect())
    }
}

impl Routes {
    pub fn tables(&self, fabric: &Fabric) -> Outcome<Option<Tables>> {
        Ok(self
            .tables
            .as_deref()
            .map(|path| Tables::read(path, fabric))
            .transpose()?)
    }

    pub fn routing<'a>(&self, fabric: &Fabric, tables: Option<&'a Tables>) -> Routing<'a> {
        (tables.map(Routing::Tables).or(self.routing)).unwrap_or_else(|| Routing::usual(fabric))
    }
}
