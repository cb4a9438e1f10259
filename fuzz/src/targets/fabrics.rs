//! Fabrics, their forwarding tables and their traffic.

use std::sync::LazyLock;

use fabric::Fabric;
use fabric::formats::ibnetdiscover;
use fabric::routing::{Routing, Tables};
use fabric::traffic::{Job, Matrix, Measured, Model, Pattern, Request};
use site::Topology;

use crate::{parse, round_trip, saved, show, text};

static TREE: LazyLock<Fabric> =
    LazyLock::new(|| Fabric::of_spec(&"fat-tree:radix=4".parse().unwrap()));

fn simulate(fabric: &Fabric, model: Model, matrix: &Matrix) {
    let hosts = Vec::from_iter(fabric.host_ids());
    if matrix.ranks as usize <= hosts.len() && matrix.transfers.len() < 1000 {
        let job = Job::new("job".into(), &hosts, matrix, 1);
        show(model.simulate(fabric, &[job]));
    }
}

fn ring(fabric: &Fabric) -> Matrix {
    (Pattern::Shift(1).matrix(fabric.hosts.len() as u32, 0)).unwrap()
}

fn exercise(fabric: &Fabric) {
    if fabric.hosts.len() + fabric.cables.len() < 200 {
        fabric.describe();
        fabric::check::alone(fabric);
        fabric::check::against(fabric, &TREE);
        simulate(fabric, Model::usual(fabric), &ring(fabric));
        show(Tables::modelled(fabric));
        show(ibnetdiscover::write(fabric, &mut Vec::new()));
    }
}

pub fn spec(input: &[u8]) {
    let text = &*text(input);
    if let Some(topology) = parse::<Topology>(text).filter(|it| it.ports() < 200) {
        exercise(&Fabric::of_spec(&topology));
    }
    if let Some(pattern) = round_trip::<Pattern>(text)
        && !matches!(pattern, Pattern::Permutation(100..))
    {
        let ranks = pattern.ranks().unwrap_or(input.len() as u64).min(64);
        show(pattern.matrix(ranks as u32, 0));
    }
    parse::<Request>(text);
}

pub fn file(input: &[u8]) {
    if let Some(fabric) = show(Fabric::parse(&text(input), "file".into())) {
        exercise(&fabric);
    }
}

pub fn files() -> Vec<Vec<u8>> {
    let mut planned = Vec::new();
    ibnetdiscover::write(&TREE, &mut planned).unwrap();
    let topology = include_str!("../../seeds/topology.conf");
    vec![planned, DISCOVERED.into(), topology.into()]
}

const DISCOVERED: &str = include_str!("../../seeds/ibnetdiscover.txt");

static FOUND: LazyLock<Fabric> =
    LazyLock::new(|| Fabric::parse(DISCOVERED, "found".into()).unwrap());

pub fn tables(input: &[u8]) {
    if let Some(tables) = show(Tables::parse(&text(input), &FOUND)) {
        tables.write(&FOUND, &mut Vec::new()).unwrap();
        let model = Model {
            routing: Routing::Tables(&tables),
            ..Model::usual(&FOUND)
        };
        simulate(&FOUND, model, &ring(&FOUND));
    }
}

pub fn modelled_tables() -> Vec<Vec<u8>> {
    let (tables, mut written) = (Tables::modelled(&FOUND).unwrap(), Vec::new());
    tables.write(&FOUND, &mut written).unwrap();
    vec![written]
}

pub fn traffic(input: &[u8]) {
    if let Some(measured) = show(Measured::parse(&text(input))) {
        simulate(&TREE, Model::usual(&TREE), &measured.matrix);
    } else if input.starts_with(b"J") {
        show(Request::read_all(&saved("jobs", input).1));
    }
}

pub fn matrices() -> Vec<Vec<u8>> {
    let texts = [
        "source,destination,bytes\n0,1,1e6\n1,2,300\n",
        "Traffic\nFrom;To;Size (MB)\nn1;n2;1,5\nn2;n1;2 GB\n",
        "\ta\tb\na\t0\t5\nb\t7\t0\n",
        "0 1 2\n3 0 4\n5 6 0\n",
        "# POINT TO POINT\nE\t0\t1\t800 bytes\t2 msgs sent\nR\t1\t0\t8 bytes\t1 msgs sent\n",
        "JOBID NODELIST\n12 n[1-4] stencil\n13 2\n",
    ];
    texts.map(Vec::from).to_vec()
}
