//! The agent's `/metrics`. What Prometheus's node exporter also has goes by that one's names, so
//! that its dashboards work.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::Sample;
use super::kernel::{self, Kernel, Row};
use crate::Root;
use crate::exposition::{Exposition, Quoted};
use crate::topology::sysfs::Port;

/// Scrapes are served one at a time, so none may dawdle.
const PATIENCE: Duration = Duration::from_secs(2);
const REOPEN_EVERY: Duration = Duration::from_secs(600);

const MODES: [&str; 8] = [
    "user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal",
];
#[rustfmt::skip]
const NETWORK: [&str; 16] = [
    "receive_bytes", "receive_packets", "receive_errs", "receive_drop", "receive_fifo", "receive_frame", "receive_compressed", "receive_multicast",
    "transmit_bytes", "transmit_packets", "transmit_errs", "transmit_drop", "transmit_fifo", "transmit_colls", "transmit_carrier", "transmit_compressed",
];

#[derive(Clone, Copy)]
enum Unit {
    One,
    Sector,
    Millisecond,
}

#[rustfmt::skip]
const DISK: [(&str, Unit); 17] = {
    use Unit::*;
    [
        ("reads_completed_total", One), ("reads_merged_total", One), ("read_bytes_total", Sector), ("read_time_seconds_total", Millisecond),
        ("writes_completed_total", One), ("writes_merged_total", One), ("written_bytes_total", Sector), ("write_time_seconds_total", Millisecond),
        ("io_now", One), ("io_time_seconds_total", Millisecond), ("io_time_weighted_seconds_total", Millisecond),
        ("discards_completed_total", One), ("discards_merged_total", One), ("discarded_sectors_total", One), ("discard_time_seconds_total", Millisecond),
        ("flush_requests_total", One), ("flush_requests_time_seconds_total", Millisecond),
    ]
};

/// Each with its file, and the size of what that counts.
const FABRIC: [(&str, &str, u64); 8] = [
    ("port_data_received_bytes", "port_rcv_data", 4),
    ("port_data_transmitted_bytes", "port_xmit_data", 4),
    ("port_packets_received", "port_rcv_packets", 1),
    ("port_packets_transmitted", "port_xmit_packets", 1),
    ("port_errors_received", "port_rcv_errors", 1),
    ("port_transmit_wait", "port_xmit_wait", 1),
    ("symbol_error", "symbol_error", 1),
    ("link_downed", "link_downed", 1),
];

pub fn serve(listener: &TcpListener, root: &Root, node: &str, latest: &Mutex<Sample>) {
    let (mut kernel, mut opened) = (Kernel::open(root), Instant::now());
    let (mut out, mut kept) = (Exposition::default(), None);
    loop {
        let Ok(mut stream) = next_caller(listener, &mut kept) else {
            std::thread::sleep(PATIENCE);
            continue;
        };
        if opened.elapsed() > REOPEN_EVERY {
            (kernel, opened) = (Kernel::open(root), Instant::now());
        }
        let Ok(request) = Request::read(&mut stream) else {
            continue;
        };
        out.text.clear();
        let status = if request.wants_metrics {
            processors_and_memory(&mut out, &mut kernel);
            devices(&mut out, &mut kernel, root);
            let latest = latest.lock().unwrap_or_else(PoisonError::into_inner);
            out.gpus_and_jobs(&[(node, &latest)]);
            "200 OK"
        } else {
            out.text.push_str("The metrics are at /metrics.\n");
            "404 Not Found"
        };
        let stays = request.wants_metrics && request.stays;
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
             Content-Length: {}\r\nConnection: {}\r\n\r\n",
            out.text.len(),
            if stays { "keep-alive" } else { "close" }
        );
        out.text.insert_str(0, &head);
        if stream.write_all(out.text.as_bytes()).is_ok() && stays {
            kept = Some(stream);
        }
    }
}

/// What a scraper that sent `request` would be told of the kernel. For the fuzzer.
pub fn scrape(root: &Root, mut request: &[u8]) -> Option<String> {
    Request::read(&mut request).ok()?.wants_metrics.then(|| {
        let (mut out, mut kernel) = (Exposition::default(), Kernel::open(root));
        processors_and_memory(&mut out, &mut kernel);
        devices(&mut out, &mut kernel, root);
        out.text
    })
}

/// A new connection costs as much as a scrape, so the last scraper's is kept.
fn next_caller(listener: &TcpListener, kept: &mut Option<TcpStream>) -> io::Result<TcpStream> {
    let mut has_spoken = false;
    if let Some(stream) = kept {
        let mut both =
            [stream.as_fd(), listener.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        while poll(&mut both, PollTimeout::NONE) == Err(Errno::EINTR) {}
        has_spoken = both[0].any() == Some(true);
    }
    if let Some(stream) = kept.take_if(|_| has_spoken) {
        return Ok(stream);
    }
    let (stream, _) = listener.accept()?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    Ok(stream)
}

struct Request {
    wants_metrics: bool,
    /// Its sender may use the connection again.
    stays: bool,
}

impl Request {
    fn read(stream: &mut impl Read) -> io::Result<Request> {
        let (mut head, mut length, began) = ([0; 8192], 0, Instant::now());
        while !head[..length].windows(3).any(|end| end == b"\n\r\n") {
            match stream.read(&mut head[length..])? {
                more @ 1.. if began.elapsed() < PATIENCE => length += more,
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        }
        let head = String::from_utf8_lossy(&head[..length]).to_ascii_lowercase();
        Ok(Request {
            wants_metrics: head.starts_with("get /metrics ") || head.starts_with("get /metrics?"),
            stays: head.contains(" http/1.1\r\n") && !head.contains("\nconnection: close"),
        })
    }
}

fn processors_and_memory(out: &mut Exposition, kernel: &mut Kernel) {
    let cpus: Vec<_> = kernel::cpus(kernel.stat.read()).skip(1).collect();
    for (name, first, modes) in [("cpu", 0, &MODES[..]), ("cpu_guest", 8, &MODES[..2])] {
        out.family(
            format_args!("node_{name}_seconds_total"),
            "The time that a CPU spent in each mode.",
        );
        for (cpu, ticks) in &cpus {
            for (mode, ticks) in modes.iter().zip(ticks.iter().skip(first)) {
                let labels = format_args!("cpu=\"{cpu}\",mode=\"{mode}\"");
                out.line(labels, format_args!("{}.{:02}", ticks / 100, ticks % 100));
            }
        }
    }
    for (minutes, load) in [1, 5, 15].iter().zip(kernel.load.read().split(' ')) {
        out.family(format_args!("node_load{minutes}"), "The load average.");
        load.parse::<f32>()
            .iter()
            .for_each(|_| out.line(format_args!(""), load));
    }
    for (key, rest) in kernel
        .memory
        .read()
        .lines()
        .filter_map(|line| line.split_once(':'))
    {
        let (amount, suffix, unit) = match rest.strip_suffix(" kB") {
            Some(amount) => (amount, "_bytes", 1024),
            None => (rest, "", 1),
        };
        let (key, kind) = key
            .trim_end_matches(')')
            .split_once('(')
            .unwrap_or((key, ""));
        // Prometheus drops a whole scrape for one name that it cannot read.
        let is_word = |text: &str| text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        if !is_word(key) || !is_word(kind) {
            continue;
        }
        let joint = if kind.is_empty() { "" } else { "_" };
        out.family(
            format_args!("node_memory_{key}{joint}{kind}{suffix}"),
            "From /proc/meminfo.",
        );
        if let Ok(amount) = amount.trim().parse::<u64>() {
            out.line(format_args!(""), amount.saturating_mul(unit));
        }
    }
}

fn column(out: &mut Exposition, rows: &[Row], at: usize, unit: Unit) {
    for (device, count) in rows
        .iter()
        .filter_map(|(name, row)| Some((Quoted(name), row.get(at)?)))
    {
        let labels = format_args!("device={device}");
        match unit {
            Unit::One => out.line(labels, count),
            Unit::Sector => out.line(labels, count.saturating_mul(512)),
            Unit::Millisecond => {
                out.line(labels, format_args!("{}.{:03}", count / 1000, count % 1000))
            }
        }
    }
}

fn devices(out: &mut Exposition, kernel: &mut Kernel, root: &Root) {
    let interfaces: Vec<_> = kernel::interfaces(kernel.network.read()).collect();
    for (at, name) in NETWORK.iter().enumerate() {
        out.family(
            format_args!("node_network_{name}_total"),
            "From /proc/net/dev.",
        );
        column(out, &interfaces, at, Unit::One);
    }
    let disks: Vec<_> = kernel::disks(kernel.disks.read()).collect();
    for (at, (name, unit)) in DISK.into_iter().enumerate() {
        out.family(format_args!("node_disk_{name}"), "From /proc/diskstats.");
        column(out, &disks, at, unit);
    }
    for (name, file, unit) in FABRIC {
        out.family(
            format_args!("node_infiniband_{name}_total"),
            "From the port's counters.",
        );
        for (port @ Port { card, number, .. }, _) in &kernel.ports {
            if let Some(count) = root.value::<u64>(&port.file(&format!("counters/{file}"))) {
                let labels = format_args!("device={},port=\"{number}\"", Quoted(card));
                out.line(labels, count.saturating_mul(unit));
            }
        }
    }
}

#[test]
fn odd_names_are_escaped_or_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let root = Root::at(folder.path());
    std::fs::create_dir_all(root.path("proc/net")).unwrap();
    for (file, text) in [
        ("proc/stat", "cpu 1\ncpu0 1\ncpu\" 1\n"),
        ("proc/meminfo", "Odd one: 1 kB\nActive(anon): 1 kB\n"),
        ("proc/net/dev", "a\"b\\: 1\nab: 2\n"),
    ] {
        std::fs::write(root.path(file), text).unwrap();
    }
    let text = scrape(&root, b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    assert_eq!(
        Vec::from_iter(text.lines().filter(|line| !line.starts_with('#'))),
        [
            r#"node_cpu_seconds_total{cpu="0",mode="user"} 0.01"#,
            "node_memory_Active_anon_bytes 1024",
            r#"node_network_receive_bytes_total{device="a\"b\\"} 1"#,
            r#"node_network_receive_bytes_total{device="ab"} 2"#,
        ]
    );
}
