//! A helpdesk of 100,000 tickets.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::figure::{Amount, Figure, Target};
use super::visitor::Visitor;
use super::{in_parallel, median, time};
use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::Scratch;
use crate::shell::Shell;

const TICKETS: usize = 100_000;
const TIMED_MAILS: usize = 10_000;
const MAIL: &str = "[mail]\naddress = 'help@example.org'\npoll = '1s'\nmaildir = ";

const ENGLISH: &str = "my the job fails hangs with error when I run it on two nodes memory module quota python \
    gromacs openfoam license queue waits since yesterday please help segmentation fault after loading compiler";
const THAI: &str =
    "งาน ของฉัน ค้าง อยู่ ใน คิว นาน มาก หน่วยความจำ ไม่ พอ ติดตั้ง โปรแกรม ได้ ช่วย ด้วย ครับ ดิสก์ เต็ม";

/// Some 60 words, a third of them in Thai. So few words make every search's lists long.
fn mail(number: usize) -> String {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let (words, gap) = if number.is_multiple_of(3) {
        (THAI, "")
    } else {
        (ENGLISH, " ")
    };
    let words: Vec<_> = words.split_whitespace().collect();
    let mut text = |count| {
        (0..count)
            .filter_map(|_| random.choice(&words).copied())
            .collect::<Vec<_>>()
            .join(gap)
    };
    format!(
        "From: user{}@example.org\nMessage-ID: <{number}@example.org>\nSubject: {}\nContent-Type: text/plain; charset=utf-8\n\n{}\ncase-{number}-x\n",
        number % 2000,
        text(5),
        text(55)
    )
}

pub fn run(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let site = format!("{SMALL_SITE}{MAIL}{:?}", scratch.join("work"));
    fs::create_dir(scratch.join("work/new"))?;
    let centre = Centre::embedded(&scratch, binary, &site)?;
    let shell = &centre.shell;
    let fetched = TICKETS - TIMED_MAILS;
    deliver(shell, 0..fetched - TIMED_MAILS)?;
    let from_maildir = deliver(shell, fetched - TIMED_MAILS..fetched)?;
    let from_pipes = pipe(shell, fetched..TICKETS)?;
    shell.prints(
        "hpcsite desk board | head -1",
        &format!("Issue ({TICKETS})"),
    )?;

    let under = |ms| Target::Under(Amount::Time(Duration::from_millis(ms)));
    let mut figures = vec![
        Figure::new("10,000 mails from a Maildir", Amount::Time(from_maildir))
            .target(under(30_000)),
        Figure::new(
            "10,000 mails by `desk ingest`, four at a time",
            Amount::Time(from_pipes),
        )
        .target(under(30_000)),
    ];
    let staff = Visitor::sign_in(&centre, "root")?;
    let board = median(21, || Ok(staff.visit("/desk")?.time))?;
    figures.push(
        Figure::new(
            "The board's page, with 100,000 tickets",
            Amount::Time(board),
        )
        .target(under(50)),
    );
    for (what, search, found) in [
        ("a common word", "gromacs", 50),
        ("a Thai word", "หน่วยความจำ", 50),
        ("what one ticket has", "case-7-x", 1),
        ("two common words that never meet", "gromacs ค้าง", 0),
        ("two common letters", "ใน", 50),
        ("two letters that no ticket has", "zq", 0),
    ] {
        let args = ["desk", "list", "-n50", search];
        shell.prints(
            &format!("hpcsite desk list -n50 '{search}' | tail -n +2 | wc -l"),
            &found.to_string(),
        )?;
        let took = median(11, || time(shell.command("hpcsite").args(args)))?;
        figures.push(
            Figure::new(
                format!("`desk list`, searching for {what}"),
                Amount::Time(took),
            )
            .target(under(50)),
        );
    }
    Ok(figures)
}

/// Puts mails into the Maildir at once, and times it until the last has been taken.
fn deliver(shell: &Shell, numbers: std::ops::Range<usize>) -> Result<Duration> {
    let [waiting, new] = ["waiting", "new"].map(|name| shell.folder().join(name));
    fs::create_dir(&waiting)?;
    for number in numbers {
        fs::write(waiting.join(number.to_string()), mail(number))?;
    }
    let began = Instant::now();
    fs::rename(waiting, &new)?;
    while fs::read_dir(&new)?.next().is_some() {
        ensure!(
            began.elapsed().as_secs() < 900,
            "the Maildir is not being read"
        );
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(began.elapsed())
}

/// A process for each, as a mail server would run them.
fn pipe(shell: &Shell, numbers: std::ops::Range<usize>) -> Result<Duration> {
    let path = |index: usize| shell.folder().join(format!("piped-{index}"));
    let count = numbers.len();
    for (index, number) in numbers.enumerate() {
        fs::write(path(index), mail(number))?;
    }
    let began = Instant::now();
    in_parallel(4, count, |indexes| {
        for index in indexes {
            let stdin = Stdio::from(fs::File::open(path(index))?);
            time(
                shell
                    .command(shell.folder().join("../bin/hpcsite"))
                    .args(["desk", "ingest"])
                    .stdin(stdin),
            )?;
        }
        Ok(())
    })?;
    Ok(began.elapsed())
}
