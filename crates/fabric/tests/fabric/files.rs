//! Reading and writing other programs' files.

use std::fs;

use hpcsite_fabric::formats::topology_conf;
use hpcsite_fabric::routing::Tables;
use hpcsite_fabric::traffic::Measured;

use crate::*;

fn conf(fabric: &Fabric) -> String {
    let nodes: Vec<_> = fabric
        .host_ids()
        .map(|host| (fabric[host].name.as_str(), Some(host)))
        .collect();
    topology_conf::lines(fabric, &nodes)
        .iter()
        .map(|line| format!("{line}\n"))
        .collect()
}

#[test]
fn a_trees_levels_and_pods_are_found_from_its_cables_alone() {
    let planned = of("fat-tree:radix=4,levels=3,pods=2");
    let found = parsed(&printed(&planned));
    assert_eq!(conf(&found), conf(&planned));
    assert!(conf(&found).ends_with(
        "SwitchName=group1 Switches=leaf[2-3]\nSwitchName=fabric Switches=group[0-1]\n"
    ));
    let again = parsed(&conf(&found));
    assert_eq!(
        (again.hosts.len(), again.groups(), again.diameter()),
        (8, 2, 4)
    );
}

#[test]
fn adapters_are_one_node_only_if_they_name_the_same_host() {
    let text = printed(&of("fat-tree:radix=4,levels=1"))
        .replace("n1 HCA-1", "n0.example.org mlx5_1")
        .replace("n2 HCA-1", "MT4119 ConnectX5   Mellanox Technologies")
        .replace("n3 HCA-1", "MT4119 ConnectX5   Mellanox Technologies");
    let fabric = parsed(&format!("src/query_smp.c:195; bad status 110\n{text}"));
    let hosts: Vec<_> = fabric
        .hosts
        .iter()
        .map(|host| (host.name.as_str(), host.endpoints.len()))
        .collect();
    assert_eq!(
        hosts,
        [
            ("H-0000000020000004", 1),
            ("H-0000000020000006", 1),
            ("n0", 2)
        ]
    );
    assert!(fabric.notes[0].starts_with("line 1 was skipped"));
}

#[test]
fn a_broken_file_is_refused_with_its_line_and_switch() {
    let text = printed(&of("fat-tree:radix=4,leaves=2"));
    for (text, expected) in [
        (
            text[..text.rfind("caguid").unwrap()].to_owned(),
            "line 11: port 2 of S-0000000010000001 \"leaf1\" leads to H-0000000020000006, which is not in the file",
        ),
        (
            text.replacen("[3]", "[9]", 1),
            "line 5: S-0000000010000000 has no port 9",
        ),
        (text.repeat(2), "is also on line 2"),
        (String::new(), "describes no switch"),
        (
            "SwitchName=a Nodes=n1\nSwitchName=b Switches=a,c".into(),
            "line 2: switch b has the child c",
        ),
        (
            "SwitchName=a Nodes=n[1-\nswitchname=a Node=n2".into(),
            "line 2: \"Node=n2\" is not",
        ),
    ] {
        let error = Fabric::parse(&text, String::new()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_topology_conf_is_read_as_slurm_reads_it() {
    let fabric = parsed(
        "# two leaves\nswitchname = a NODES=n[1-2],\\\nn3 LinkSpeed=9 # here\n\nSwitchName=b Nodes=\"n4\"\nSwitchName=c Nodes=n5\nSwitchName=top Switches=a,b",
    );
    let it = fabric.describe();
    assert_eq!(
        (it.nodes, it.diameter, it.islands[0].nodes.as_str()),
        (5, 2, "n5")
    );
    assert!(conf(&fabric).ends_with("SwitchName=fabric Switches=a,b\n"));
}

#[test]
fn damaged_files_are_read_or_refused() {
    let text = printed(&of("fat-tree:radix=4,leaves=2"));
    let (fabric, mut tables) = (parsed(&text), Vec::new());
    Tables::modelled(&fabric)
        .unwrap()
        .write(&fabric, &mut tables)
        .unwrap();
    let samples = [
        text,
        conf(&fabric),
        String::from_utf8(tables).unwrap(),
        "source,destination,bytes\n0,1,5\n1,2,7\n".into(),
    ];
    let (mut dice, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..4000 {
        let mut text = samples[round % 4].clone();
        let at = dice.usize(..text.len());
        text.replace_range(
            at..(at + dice.usize(..6)).min(text.len()),
            ["", "\n", "0", "255", "é", "\"", "[", "99999999999", ","][dice.usize(..9)],
        );
        let outcome = match round % 4 {
            0 | 1 => Fabric::parse(&text, String::new()).and_then(|found| {
                hpcsite_fabric::check::against(&found, &fabric);
                hpcsite_fabric::draw::svg(&found, None);
                found.describe();
                hpcsite_fabric::reroute::prove(&found, &Tables::modelled(&found)?).map(drop)
            }),
            2 => Tables::parse(&text, &fabric)
                .and_then(|tables| hpcsite_fabric::reroute::prove(&fabric, &tables))
                .map(drop),
            _ => Measured::parse(&text).map(drop),
        };
        refused += usize::from(outcome.is_err_and(|error| !error.remedy.is_empty()));
    }
    assert!((1000..4000).contains(&refused), "{refused}");
}

fn transfers(measured: Measured) -> Vec<(u32, u32, f64)> {
    measured
        .matrix
        .transfers
        .iter()
        .map(|transfer| (transfer.from, transfer.to, transfer.bytes))
        .collect()
}

#[test]
fn a_matrix_is_the_same_however_it_was_saved() {
    for text in [
        "source,destination,bytes\n0,1,1500\n2,0,3000000\n",
        "# from to bytes\n0 1 1500\n2.0e+00  0 3e6\n",
        "Run of May\n\nBytes;To;From\n1500;1;0\n3.000.000;0;2\nTotal;;\n",
        "src,dst,Size (kB)\n0,1,1.5\n2,0,\"3,000\"\n",
        "source\tdestination\tbytes\n0\t1\t1.5 kB\n2\t0\t3 MB\n",
        "0,1500,0\n0,0,0\n3000000,0,0\n",
        "\u{a0}\n\r\r\n0 1500 0\n0 0 0\n3000000 0 0\n",
        ",0,1,2\n0,0,1500,0\n1,0,0,0\n2,3000000,0,0\n",
    ] {
        assert_eq!(
            transfers(Measured::parse(text).unwrap()),
            [(0, 1, 1500.0), (2, 0, 3e6)],
            "{text}"
        );
    }
    for (text, expected) in [
        (
            "source,destination,bytes\n0,1,-5\n0,-1,5\n",
            "line 3: \"-1\" is neither",
        ),
        ("\"\"\n", "no row has the heading"),
        (
            "source,destination,bytes\n0,1,NaN\n",
            "line 2: NaN is not a number of bytes",
        ),
        (
            "source;destination;bytes\n0;1;1.500\n",
            "line 2: \"1.500\" is not plainly",
        ),
        ("0,1,5\n#N/A,1,5\n", "line 2: the matrix has both"),
        ("0,n1,5\n", "both ranks and names"),
        ("source,destination\n0,1\n", "no column bytes"),
    ] {
        let error = Measured::parse(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn open_mpis_monitoring_counts_each_byte_once_and_needs_every_rank() {
    let folder = tempfile::tempdir().unwrap();
    let first = "# POINT TO POINT\nE\t0\t1\t800 bytes\t2 msgs sent\t0,2\nI\t0\t1\t16 bytes\t4 msgs sent\n# OSC\nR\t0\t1\t7 bytes\t1 msgs sent\n# COLLECTIVES\nC\t0\t1\t16 bytes\t4 msgs sent\nD\tMPI_COMM_WORLD\tprocs: 0,1\nO2A\t0\t0 bytes\t0 msgs sent\n";
    fs::write(folder.path().join("run.0.prof"), first).unwrap();
    assert!(
        Measured::read(folder.path())
            .unwrap_err()
            .cause
            .contains("no file NAME.1.prof")
    );
    fs::write(folder.path().join("run.1.prof"), "# POINT TO POINT\n").unwrap();
    assert_eq!(
        transfers(Measured::read(folder.path()).unwrap()),
        [(0, 1, 800.0), (0, 1, 16.0), (1, 0, 7.0)]
    );
}

#[test]
fn a_square_matrix_may_be_quoted_and_padded() {
    let read = |text| hpcsite_fabric::traffic::Measured::parse(text).unwrap();
    let plain = read("0,10\n25,0\n");
    assert_eq!(plain.matrix.transfers.len(), 2);
    assert_eq!(read("\"0\",\"10\",\n,,\n\"25\",\"0\",\n"), plain);
}
