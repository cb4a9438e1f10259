//! A Debian image: what a revision adds, and 500 nodes that fetch it at once, beside nginx.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::socket::{MsgFlags, recv};

use super::figure::{Amount, Figure, Target};
use super::{in_parallel, median, time};
use crate::centre::Centre;
use crate::scratch::{Scratch, free_ports};
use crate::shell::fill;

pub const PACKAGES: &[&str] = &["busybox-static", "curl", "mmdebstrap", "nginx-light"];
const NODES: usize = 500;
const OURS: &str = "image/compute:2/root";

fn describe(centre: &Centre, nodes: usize, port: u16) -> Result<()> {
    let site = include_str!("../../files/bench/images.toml");
    centre.write_site(&fill(site, &[("nodes", &nodes), ("port", &port)]))
}

pub fn run(binary: &Path) -> Result<Vec<Figure>> {
    let (scratch, port) = (Scratch::new()?, free_ports(2)?.start);
    let centre = Centre::new(&scratch, scratch.shell(), binary)?;
    let shell = &centre.shell;
    describe(&centre, NODES, port)?;
    let first = shell.with_proxies().json("hpcsite image build")?;
    let second = shell.json(
        "mkdir root && hpcsite image export compute | tar -xz --numeric-owner -C root && \
         echo changed >> root/etc/motd && hpcsite image import compute root",
    )?;
    let number = |value: &serde_json::Value| value.as_u64().context("no revision was made");
    let size = number(&second["bytes"])?;

    centre.up()?;
    let values: [(_, &dyn std::fmt::Display); _] =
        [("folder", &shell.folder().display()), ("port", &(port + 1))];
    let configuration = fill(include_str!("../../files/bench/nginx.conf"), &values);
    shell.write("nginx.conf", &configuration)?;
    let nginx = "exec nginx -e stderr -c \"$PWD/nginx.conf\"";
    scratch.start("nginx", shell.command("sh").args(["-c", nginx]))?;
    shell.ok(&format!("curl -sf 127.0.0.1:{port}/{OURS} > image && sync"))?;
    shell.awaits(
        &format!(
            "curl -sf 127.0.0.1:{}/image | sha256sum | cut -c-64",
            port + 1
        ),
        second["sha256"].as_str().context("no digest")?,
    )?;
    let rate = |port, path| {
        median(3, || downloads(port, path, size)).map(|time| Amount::rate(NODES, time))
    };
    let (ours, theirs) = (rate(port, OURS)?, rate(port + 1, "image")?);
    let peak = format!(
        "awk '/VmHWM/ {{ print $2 }}' /proc/{}/status",
        centre.status("pid")?
    );
    let peak = shell.ok(&peak)?.parse::<u64>()? << 10;
    shell.ok("hpcsite down")?;

    let what = format!(
        "{NODES} downloads at once of an image of {}",
        Amount::Bytes(size)
    );
    Ok(vec![
        Figure::new(what, ours)
            .beside("nginx", theirs)
            .target(Target::RatioAtLeast(0.9)),
        Figure::new("The centre's peak memory meanwhile", Amount::Bytes(peak))
            .target(Target::Under(Amount::Bytes(100_000_000))),
        Figure::new(
            "What a revision of one changed file adds",
            Amount::Bytes(number(&second["added_bytes"])?),
        )
        .beside(
            "the first",
            Amount::Bytes(number(&first[0]["added_bytes"])?),
        )
        .target(Target::RatioAtMost(0.01)),
        Figure::new("Boot files for 10,000 nodes", boot_files(&centre, port)?)
            .target(Target::Under(Amount::Time(Duration::from_secs(1)))),
    ])
}

/// The kernel discards what comes, so that the clients leave the cores to the server.
fn downloads(port: u16, path: &str, size: u64) -> Result<Duration> {
    let began = Instant::now();
    in_parallel(NODES, NODES, |_| {
        let mut stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.write_all(format!("GET /{path} HTTP/1.0\r\n\r\n").as_bytes())?;
        let mut reader = BufReader::new(&stream);
        (&mut reader)
            .lines()
            .find(|line| line.as_ref().map_or(true, String::is_empty));
        let (mut got, mut unused) = (reader.buffer().len(), vec![0; 4 << 20]);
        while let more @ 1.. = recv(stream.as_raw_fd(), &mut unused, MsgFlags::MSG_TRUNC)? {
            got += more;
        }
        ensure!(got as u64 == size, "{got} bytes came, of {size}");
        Ok(())
    })?;
    Ok(began.elapsed())
}

fn boot_files(centre: &Centre, port: u16) -> Result<Amount> {
    describe(centre, 10_000, port)?;
    let row = |node: u16| format!("n{node},52540000{node:04x}\n");
    let (shell, rows) = (&centre.shell, String::from_iter((1..=10_000).map(row)));
    shell.write("nodes.csv", &format!("node,mac\n{rows}"))?;
    shell.ok("hpcsite node import nodes.csv")?;
    let taken = median(5, || {
        time(shell.command("hpcsite").args(["node", "render", "files"]))
    })?;
    shell.prints("wc -l < files/dhcp-hosts", "10000")?;
    Ok(Amount::Time(taken))
}
