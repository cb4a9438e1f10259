//! `storage scan` beside du, gdu, dua and fd, and `storage bench` beside fio.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;

use super::figure::{Amount, Figure, Target};
use super::{in_parallel, join, time};
use crate::scratch::Scratch;
use crate::shell::{Shell, tool};
use crate::workspace;

const MOST_MEMORY: Target = Target::Under(Amount::Bytes(100_000_000));
const ROUNDS: usize = 7;

/// Folders of `each` empty files, a hundred folders to a project.
fn plant(root: &Path, folders: usize, each: usize) -> Result<()> {
    in_parallel(2, folders, |own| {
        for nth in own {
            let path = root.join(format!("project{}/run{nth}", nth / 100));
            std::fs::create_dir_all(&path)?;
            let folder = std::fs::File::open(path)?;
            for file in 0..each {
                openat(
                    &folder,
                    &*format!("frame-{file}.dat"),
                    OFlag::O_CREAT,
                    Mode::S_IRUSR,
                )?;
            }
        }
        Ok(())
    })
}

/// The caller's own, which may be newer than Debian's.
fn on_path(names: &[&str]) -> Option<PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    (names.iter()).find_map(|name| {
        folders
            .iter()
            .map(|it| it.join(name))
            .find(|it| it.exists())
    })
}

/// Debian 12 has none.
fn dua() -> Result<PathBuf> {
    let built = workspace::cache().join("bin/dua");
    if let Some(found) = on_path(&["dua"]).or(built.exists().then(|| built.clone())) {
        return Ok(found);
    }
    tool(
        Command::new("cargo")
            .args(["install", "--locked", "dua-cli", "--root"])
            .arg(workspace::cache()),
    )?;
    Ok(built)
}

fn peak_memory(shell: &Shell, folder: &str, files: usize) -> Result<Amount> {
    let found = shell.json(&format!(
        "/usr/bin/time -f %M -o peak hpcsite storage scan {folder}"
    ))?;
    ensure!(
        found["files"] == files,
        "it found {} of {files} files",
        found["files"]
    );
    Ok(Amount::Bytes(
        shell.read("peak")?.trim().parse::<u64>()? << 10,
    ))
}

fn shell(scratch: &Scratch, binary: &Path) -> Result<Shell> {
    std::fs::copy(binary, scratch.join("bin/hpcsite"))?;
    Ok(scratch.shell())
}

pub fn scan(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let shell = shell(&scratch, binary)?;
    let found =
        |names: &[&str]| on_path(names).with_context(|| format!("there is no {}", names[0]));
    // Each looks at every file. fd does only when it must filter by size or time.
    let contenders = [
        ("hpcsite", binary.to_owned(), "storage scan --json tree"),
        ("du", found(&["du"])?, "-sx tree"),
        (
            "gdu",
            found(&["gdu"])?,
            "--non-interactive --no-progress --no-cross --summarize tree",
        ),
        ("dua", dua()?, "--stay-on-filesystem aggregate tree"),
        (
            "fd",
            found(&["fd", "fdfind"])?,
            "--unrestricted --one-file-system --size +1k . tree",
        ),
    ];
    plant(&scratch.join("work/tree"), 10_000, 100)?;
    shell.ok("sync -f .")?;
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for ((_, program, args), times) in contenders.iter().zip(&mut times) {
            times.push(time(shell.command(program).args(args.split(' ')))?);
        }
    }
    let median = |mut times: Vec<Duration>| *times.select_nth_unstable(ROUNDS / 2).1;
    let times: Vec<_> = times.into_iter().map(median).map(Amount::Time).collect();
    let peers = contenders
        .iter()
        .zip(&times)
        .skip(1)
        .map(|((name, ..), &theirs)| {
            let most = if *name == "du" { 0.67 } else { 1.0 };
            (Figure::new("Scanning a million files", times[0]).beside(*name, theirs))
                .target(Target::RatioAtMost(most))
        });
    let memory = Figure::new("Its peak memory", peak_memory(&shell, "tree", 1_000_000)?);
    Ok(peers.chain([memory.target(MOST_MEMORY)]).collect())
}

/// On a tmpfs, in a mount namespace that takes it away again.
pub fn scan_memory(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let shell = shell(&scratch, binary)?;
    let measure = |(what, folders, each): (&str, usize, usize)| {
        nix::sched::unshare(nix::sched::CloneFlags::CLONE_NEWNS)?;
        shell.ok(
            "mkdir -p tree && mount --make-rprivate / && mount -t tmpfs -o nr_inodes=0 bench tree",
        )?;
        plant(&scratch.join("work/tree"), folders, each)?;
        let peak = peak_memory(&shell, "tree", folders * each)?;
        Ok(Figure::new(format!("A scan's peak memory, with {what}"), peak).target(MOST_MEMORY))
    };
    let trees = [
        ("a million files in one folder", 1, 1_000_000),
        ("ten million files", 100_000, 100),
    ];
    let apart = |tree| std::thread::scope(|scope| join(scope.spawn(|| measure(tree))));
    trees.into_iter().map(apart).collect()
}

pub fn beside_fio(binary: &Path) -> Result<Vec<Figure>> {
    const FIO: &str = "fio --output-format=json --group_reporting --thread --name=data --bs=1M --fallocate=none --end_fsync=1 --fadvise_hint=0";
    let scratch = Scratch::new()?;
    let shell = shell(&scratch, binary)?;
    let patterns = [
        ("one writer", "--size=1G"),
        (
            "a shared file",
            "--numjobs=4 --filename=data.0 --size=1G --io_size=256M --offset_increment=1M",
        ),
        ("a file per process", "--numjobs=4 --size=256M"),
    ];
    // By pattern and way: our rates, and fio's.
    let mut rates = vec![[const { Vec::new() }; 2]; 2 * patterns.len()];
    // On a virtual machine, the first large write after a pause can be several times slower.
    let warm_up = || shell.ok("dd if=/dev/zero of=warm bs=1M count=2048 conv=fsync && rm warm");
    for _ in 0..3 {
        warm_up()?;
        let ours = shell.json("hpcsite storage bench .")?;
        for (nth, (name, options)) in patterns.into_iter().enumerate() {
            warm_up()?;
            for (index, way) in ["write", "read"].into_iter().enumerate() {
                let stride = if name == "a shared file" { ":3M" } else { "" };
                let theirs: serde_json::Value = serde_json::from_str(
                    &shell.ok(&format!("{FIO} {options} --rw={way}{stride}"))?,
                )?;
                let both = [
                    &ours["patterns"][nth][format!("{way}_bytes_per_s")],
                    &theirs["jobs"][0][way]["bw_bytes"],
                ];
                for (rates, rate) in rates[2 * nth + index].iter_mut().zip(both) {
                    rates.push(rate.as_f64().context("a rate is missing")? as u64);
                }
            }
            shell.ok("rm data.*")?;
        }
    }
    let names = patterns.iter().flat_map(|(name, _)| {
        ["Written", "Read"].map(|way| format!("{way} in a second by `storage bench`: {name}"))
    });
    let figure = |(name, rates): (String, [Vec<u64>; 2])| {
        let [ours, theirs] = rates.map(|mut rates| Amount::Bytes(*rates.select_nth_unstable(1).1));
        Figure::new(name, ours).beside("fio", theirs)
    };
    Ok(names.zip(rates).map(figure).collect())
}
