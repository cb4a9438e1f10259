//! Job scripts, Slurm's command lines, and records of jobs.

use jiff::tz::TimeZone;
use slurm::accounting::{Calendar, Reader};
use slurm::bill::{By, Tally};
use slurm::format::{Field, Frame, Layout, Style};
use slurm::live::printed;
use slurm::options::{COMMANDS, Options, SBATCH};
use slurm::{Batch, Script, Submitter, report, settings};
use twin::replay::{Policy, Settings};
use twin::workload::Workload;

use crate::{NOW, SITE, show, text};

fn submitter() -> Submitter {
    Submitter {
        now: NOW,
        host: "login".into(),
        directory: "/work".into(),
        environment: vec![("HOME".into(), "/home/a".into())],
        umask: 0o22,
        command_line: "sbatch".into(),
    }
}

/// A list of hosts may be the name of a file, which would then be read.
fn names_a_file(options: &Options) -> bool {
    let mut lists = options.all_of(&["nodelist", "exclude", "nodefile"]);
    lists.any(|list| list.is("nodefile") || list.text().contains('/'))
}

pub fn script(input: &[u8]) {
    let variable = |name: &str| (name.len() < 8).then(|| "/home/a".to_owned());
    show(storage::stage::Directives::parse(input, &variable));
    software::loads_modules(input);
    let bare = || Options::new(&SBATCH, [""; 0], |_| None).unwrap();
    let (Some(script), mut options) = (show(Script::parse(input.to_vec())), bare()) else {
        return;
    };
    if show(options.add_directives(&script.directives)).is_some()
        && !names_a_file(&options)
        && let Some(batch) = show(Batch::read(bare(), &submitter(), input))
    {
        show(sched::admit(SITE.clone(), &batch.submission.details.ask));
    }
}

fn format<R>(format: &str, fields: &[Field<R>]) {
    let layouts = [
        Layout::letters(format, fields),
        Layout::names(format, fields),
        Layout::table(format, fields, Frame::Ruled),
    ];
    for mut layout in layouts.into_iter().filter_map(show) {
        let printed = layout.print(&[], true, &Style::from_environment(), &mut std::io::sink());
        printed.unwrap();
    }
    show(slurm::format::sort(&mut Vec::new(), format, fields));
}

pub fn command_line(input: &[u8]) {
    let line = text(input);
    let words = Vec::from_iter(line.split(' '));
    let Some(command) = COMMANDS.iter().find(|command| command.name == words[0]) else {
        return;
    };
    let Some(options) = show(Options::new(command, &words[1..], |_| None)) else {
        return;
    };
    options.warnings();
    if !names_a_file(&options)
        && let Some(job) = show(slurm::allocation(&options, &submitter()))
    {
        show(sched::admit(SITE.clone(), &job.details.ask));
    }
    if let Some(given) = options.last_of(&["format", "Format", "sort"]) {
        format(given.text(), report::queue::FIELDS);
        format(given.text(), report::history::FIELDS);
        format(given.text(), report::nodes::FIELDS);
    }
    if let Some(words) = words.get(2..).filter(|_| !line.contains('/')) {
        show(settings::job_update(words));
        show(settings::node_update(words));
        show(settings::reservation(words));
    }
}

pub fn dump(input: &[u8]) {
    let mut tally = Tally::new(&SITE, &[], &[By::Project, By::Month]);
    tally.read("dump", Ok(input), Calendar::new(TimeZone::UTC));
    show(tally.finish()).map(|bill| serde_json::to_string(&bill).unwrap());
    let mut reader = Reader::live(input);
    while let Some(Some(row)) = show(reader.next_row()) {
        show(slurm::live::slurm_run(&row));
    }
}

pub fn workload(input: &[u8]) {
    let Ok(workload) = Workload::read(input, &TimeZone::UTC) else {
        return;
    };
    twin::workload::write_swf(&mut Vec::new(), &workload, 16, workload.jobs.iter()).unwrap();
    workload.own_site();
    let settings = Settings::of(Policy::Site);
    // A replay rightly takes longer with more work, which a few digits can ask for.
    let work: u64 = workload.jobs.iter().map(|job| job.runs_for.0 + 3600).sum();
    if work < 500_000
        && let Some(replay) = show(twin::replay::run(&SITE, &workload, settings, &mut |_| {}))
    {
        twin::summary::Summary::of(&SITE, &workload, &replay);
    }
}

pub fn replies(input: &[u8]) {
    let text = text(input).replace('~', "\n");
    printed::used(&text);
    printed::reservation(&text);
    show(printed::counters(&text, "QOS="));
    printed::running(&text);
    show(printed::queued(&text.replace('|', "\x1f")));
    show(printed::rows(&text, printed::seat));
    show(printed::rows(&text, printed::tenant));
    let fields = Vec::from_iter(text.split('|'));
    if let Some(&row) = fields.first_chunk() {
        printed::job_row(row);
        printed::unstarted_row(row);
    }
    if let Some(&row) = fields.first_chunk() {
        printed::node_use(row);
        printed::sighting(row);
    }
}

/// The readers that pick a word or a column out of what Slurm and MUNGE print.
pub fn words(input: &[u8]) {
    let text = text(input).replace('~', "\n");
    text.split_whitespace().find_map(site::SlurmVersion::of);
    slurm::config::parents_in(&text);
    slurm::config::Controllers::read(&text);
    show(printed::unenforced(&text));
    printed::folders(input);
    centre::daemon::node_events(&text);
    centre::daemon::options_of(&text);
    show(printed::Mark("^".to_owned()).rows::<3>(&text));
    if show(slurm::live::munge::signer(&text, b"")).is_some() {
        assert!(slurm::live::munge::signer(&text, b"another").is_err());
    }
    let booking = |wanted| slurm::live::Booking {
        project: "p".parse().unwrap(),
        starts: NOW,
        ends: NOW,
        nodes: 1,
        partition: SITE.partitions[0].name.clone(),
        wanted,
    };
    // It is either there to delete, or to be made.
    let [made, deleted] = [true, false].map(|wanted| booking(wanted).step(&text, NOW));
    assert_ne!(made.is_some(), deleted.is_some());
}

/// The input is `sacctmgr`'s tables, parted by `%`.
pub fn tables(input: &[u8]) {
    let text = text(input);
    let tables = std::cell::RefCell::new(text.split('%'));
    let accounts = printed::Tables(&|args, read| {
        read(tables.borrow_mut().next().unwrap_or_default()).map_err(|cause| {
            let command = args.join(" ");
            slurm::live::SlurmError::Garbled { command, cause }
        })
    })
    .accounts(&SITE.name);
    show(accounts).map(|accounts| [true, false].map(|is_so| accounts.adoptable(is_so)));
}
