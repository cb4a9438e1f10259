//! What describes a node, and what runs on it.

use std::fs;

use node::Root;
use node::affinity::{G2g, Plan, Task};
use node::agent::Sampler;
use node::processes::{Process, Scope};
use node::stacks::{Merger, Style};
use node::topology::Topology;
use provision::inventory::{Format, Inventory, Machine};
use provision::overlay::template::{Values, check};

use crate::{NOW, SITE, show, text};

/// Seats a task whose variables are the lines `NAME=value` of `variables`.
pub fn seat(topology: &Topology, variables: &str) {
    let variable = |name: &str| {
        let mut lines = variables.lines();
        lines.find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    };
    let task = Task {
        variable: &variable,
        cpus: topology.cpus(),
        launcher_cpus: topology.cpus(),
    };
    let given = task.given(topology);
    let plan = Plan::new(topology, &given);
    let own = task.place().map_or(0, |(rank, _)| rank);
    plan.warning(own);
    plan.variables(own, G2g::All, &|_| false);
}

pub fn hwloc(input: &[u8]) {
    let text = text(input);
    if let Some(topology) = show(Topology::from_hwloc(&text)) {
        topology.gres();
        seat(&topology, &text);
    }
}

const KERNEL_FILES: [&str; 8] = [
    "proc/stat",
    "proc/meminfo",
    "proc/loadavg",
    "proc/net/dev",
    "proc/diskstats",
    "proc/7/stat",
    "proc/7/environ",
    "sys/devices/system/cpu/online",
];

/// The input is those files and then a request to the exporter, parted by `%`.
pub fn kernel(input: &[u8]) {
    let (folder, text) = (tempfile::tempdir().unwrap(), text(input));
    let mut parts = text.split('%');
    for (name, content) in KERNEL_FILES.iter().zip(&mut parts) {
        let file = folder.path().join(name);
        fs::create_dir_all(file.with_file_name("")).unwrap();
        fs::write(file, content.replace(';', "\0")).unwrap();
    }
    let root = Root::at(folder.path());
    Process::read(&root, 7);
    Sampler::new(&root, Scope::default(), node::gpu::Sensors::new(&root)).sample(NOW);
    let request = parts.next().unwrap_or("GET /metrics HTTP/1.1\r\n\r\n");
    let metrics = node::agent::scrape(&root, request.as_bytes()).unwrap_or_default();
    // Prometheus drops a whole scrape for one line that it cannot read.
    for line in metrics.lines().filter(|line| !line.starts_with("# ")) {
        let (series, value) = line.rsplit_once(' ').unwrap();
        let (name, labels) = series.split_once('{').unwrap_or((series, ""));
        let quotes = labels.replace("\\\\", "").replace("\\\"", "");
        assert!(
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !quotes.replace("\\n", "").contains('\\')
                && quotes.matches('"').count().is_multiple_of(2)
                && value.parse::<f64>().is_ok(),
            "{line}"
        );
    }
}

/// The input is a table, and also a source and a folder that the kernel lists.
pub fn mounts(input: &[u8]) {
    let text = text(input);
    node::health::mounts(&text).for_each(drop);
    let mut name = format!("/{text}");
    let folder = name.clone();
    for c in ['\\', ' ', '\t', '\n'] {
        name = name.replace(c, &format!("\\{:03o}", c as u8));
    }
    let line = format!("{name} {name} nfs ro 0 0\n");
    let read = Vec::from_iter(node::health::mounts(&line));
    assert_eq!(read, [(folder.into(), "nfs", vec!["ro"])]);
}

/// The input is what `getent` prints each time, parted by `%`.
pub fn accounts(input: &[u8]) {
    let printed = std::cell::RefCell::new(input.split(|&byte| byte == b'%'));
    let lookup = |_: &str, _: Option<&str>| Ok(printed.borrow_mut().next().unwrap_or(b"").to_vec());
    let wanted = ["1000-2000", "b"].map(String::from);
    let lines = show(provision::overlay::accounts::lines(&wanted, &lookup));
    for line in lines.unwrap_or_default().concat() {
        assert!(
            line.split(':').nth(1) == Some("*") && !line.contains('\n'),
            "{line}"
        );
    }
}

pub fn stacks(input: &[u8]) {
    let text = text(input);
    node::stacks::collect::parse(&text);
    let mut merger = Merger::new(Style {
        threads: input.len().is_multiple_of(2),
        full: input.len().is_multiple_of(3),
        step: None,
    });
    for line in text.lines() {
        merger.read(line);
    }
    if let Some(tree) = merger.finish() {
        drop((tree.to_string(), tree.svg(), serde_json::to_string(&tree)));
    }
}

pub fn inventory(input: &[u8]) {
    show(Inventory::default().import(input, Some(&SITE)));
    let mut inventory = Inventory::default();
    if show(inventory.import(input, None)).is_some() && !inventory.machines.is_empty() {
        inventory.export(Format::Csv);
        let (written, mut again) = (inventory.export(Format::Stanza), Inventory::default());
        again.import(written.as_bytes(), None).unwrap();
        assert_eq!(again.machines.len(), inventory.machines.len());
    }
}

pub fn http(input: &[u8]) {
    if let Some(message) = show(provision::boot::http::Message::read(input, 1 << 10)) {
        assert!(message.body.len() <= 1 << 10);
    }
}

pub fn template(input: &[u8]) {
    let text = text(input);
    let machine = Machine {
        name: "n1".to_owned(),
        attributes: [("ip".to_owned(), text.to_string())].into(),
    };
    let values = Values::of(&SITE, site::NodeId(0), &machine);
    show(check("/etc/motd", &text));
    values.fill(&text);
    let escaped = text.replace("{{", "{{{{");
    check("/etc/motd", &escaped).unwrap();
    assert_eq!(values.fill(&escaped), text);
}
