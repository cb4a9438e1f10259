//! The kernel's counters for the whole node, from files that are kept open.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::Root;
use crate::topology::sysfs::Port;

/// One of the kernel's files, which says something new each time that it is read.
pub struct Live {
    file: Option<File>,
    buffer: Vec<u8>,
}

impl Live {
    pub fn open(root: &Root, path: &str) -> Live {
        Live {
            file: File::open(root.path(path)).ok(),
            buffer: vec![0; 256],
        }
    }

    /// Empty if it cannot be read.
    pub fn read(&mut self) -> &str {
        let mut length = 0;
        while let Some(Ok(more @ 1..)) =
            (self.file.as_ref()).map(|file| file.read_at(&mut self.buffer[length..], length as u64))
        {
            length += more;
            if length == self.buffer.len() {
                self.buffer.resize(length * 4, 0);
            }
        }
        str::from_utf8(&self.buffer[..length]).unwrap_or_default()
    }
}

pub struct Kernel {
    pub stat: Live,
    pub memory: Live,
    pub load: Live,
    pub network: Live,
    pub disks: Live,
    /// Each InfiniBand port, with the words of four bytes that it has received and sent.
    pub ports: Vec<(Port, [Live; 2])>,
}

impl Kernel {
    pub fn open(root: &Root) -> Kernel {
        let counters = |port: Port| {
            let files = ["counters/port_rcv_data", "counters/port_xmit_data"];
            let files = files.map(|name| Live::open(root, &port.file(name)));
            (port, files)
        };
        Kernel {
            stat: Live::open(root, "proc/stat"),
            memory: Live::open(root, "proc/meminfo"),
            load: Live::open(root, "proc/loadavg"),
            network: Live::open(root, "proc/net/dev"),
            disks: Live::open(root, "proc/diskstats"),
            ports: Port::all(root).into_iter().map(counters).collect(),
        }
    }
}

/// A name, and the numbers after it.
pub type Row<'a> = (&'a str, Vec<u64>);

fn numbers<'a>(words: impl Iterator<Item = &'a str>) -> Vec<u64> {
    words.map_while(|word| word.parse().ok()).collect()
}

/// Of `/proc/stat`: all the CPUs together, with an empty name, and then each by its number.
pub fn cpus(stat: &str) -> impl Iterator<Item = Row<'_>> {
    stat.lines().map_while(|line| {
        let mut words = line.split_ascii_whitespace();
        let cpu = words.next()?.strip_prefix("cpu")?;
        (cpu.bytes().all(|byte| byte.is_ascii_digit())).then(|| (cpu, numbers(words)))
    })
}

pub fn interfaces(table: &str) -> impl Iterator<Item = Row<'_>> {
    table.lines().filter_map(|line| {
        let (name, counts) = line.rsplit_once(':')?;
        Some((name.trim(), numbers(counts.split_ascii_whitespace())))
    })
}

/// Without partitions, loops and RAM disks.
pub fn disks(table: &str) -> impl Iterator<Item = Row<'_>> {
    table.lines().filter_map(|line| {
        let mut words = line.split_ascii_whitespace();
        let name = words.nth(2)?;
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_part = ["sd", "vd", "hd", "xvd"]
            .iter()
            .any(|kind| stem.starts_with(kind))
            || stem.starts_with("nvme") && stem.ends_with('p');
        let is_disk = stem == name || !(is_part || ["loop", "ram", "fd"].contains(&stem));
        is_disk.then(|| (name, numbers(words)))
    })
}
