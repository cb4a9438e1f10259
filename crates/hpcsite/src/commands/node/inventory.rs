//! `node adopt`, `forget`, `import`, `export` and `render`: which machine is which node.

use std::io::Read;
use std::path::{Path, PathBuf};

use provision::inventory::discovery::{self, Adoption, Rule, Stranger};
use provision::inventory::{Format, Inventory};
use site::hostlist;

use crate::commands::Global;
use crate::commands::provisioning::{Consent, depot, names, site, site_if_any};
use crate::failure::{Failure, Outcome};
use crate::output;

/// Several times what a million nodes take.
const LARGEST_FILE: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct Adopt {
    /// A MAC address or a serial number [default: list the machines that wait]
    #[arg(requires = "name", group = "rule")]
    machine: Option<String>,
    /// The node that it is to be
    name: Option<String>,
    /// Give each machine the name that the inventory has its serial number under
    #[arg(long, group = "rule")]
    by_serial: bool,
    /// Give each machine, in the order that they came, the first free one of these whose type it fits
    #[arg(long, value_name = "NODES", group = "rule")]
    into: Option<String>,
    /// Empty the list; machines that still wait come back to it
    #[arg(long, group = "rule")]
    forget: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub struct Export {
    /// The file to write [default: standard output]
    file: Option<PathBuf>,
    /// What to write [default: stanza, or csv for a file of that ending]
    #[arg(long, value_parser = ["stanza", "xcat", "csv"], ignore_case = true)]
    format: Option<String>,
}

const HEADINGS: [&str; 7] = [
    "Node", "MAC", "Serial", "Product", ">Cores", ">MiB", ">GPUs",
];

fn row(name: &str, machine: &Stranger) -> [String; 7] {
    let cells = [
        Some(name.to_owned()),
        machine.macs.first().map(ToString::to_string),
        machine.serial.clone(),
        machine.product.clone(),
        machine.cores.map(|cores| cores.to_string()),
        machine.memory.map(|memory| memory.mib().to_string()),
        machine.gpus.map(|gpus| gpus.to_string()),
    ];
    cells.map(|cell| cell.unwrap_or("-".to_owned()))
}

pub fn adopt(global: &Global, args: Adopt) -> Outcome {
    let depot = depot()?;
    if args.forget {
        discovery::forget(&depot)?;
    }
    let inventory = Inventory::load(&depot)?;
    let waiting = discovery::waiting(&depot, &inventory)?;
    let rule = match (args.machine.zip(args.name), args.into) {
        (Some((machine, name)), _) => Rule::Hand { machine, name },
        (_, Some(list)) => Rule::Order(names(&list)?),
        _ if args.by_serial => Rule::Serial,
        _ => {
            return output::report(global.json, &waiting, |out, waiting| {
                match waiting.is_empty() {
                    true => writeln!(out, "No machine waits."),
                    false => output::table(
                        out,
                        HEADINGS,
                        waiting.iter().map(|machine| row("-", machine)),
                    ),
                }
            });
        }
    };
    let site = site(global)?;
    let adoptions = discovery::plan(&rule, &site, &inventory, waiting)?;
    if adoptions.is_empty() {
        return Err(Failure::new(
            "the rule fits no machine that waits",
            "`hpcsite node adopt` lists them; one whose hardware differs can be named by hand",
        ));
    }
    let rows = || adoptions.iter().map(|one| row(&one.name, &one.machine));
    output::report(global.json, &adoptions, |out, _| {
        output::table(out, HEADINGS, rows())
    })?;
    for Adoption {
        name, differences, ..
    } in &adoptions
    {
        differences
            .iter()
            .for_each(|difference| output::warn(format_args!("{name}: {difference}")));
    }
    let nodes = hostlist::fold(adoptions.iter().map(|one| &one.name));
    if !matches!(rule, Rule::Hand { .. }) {
        args.consent.ask(format_args!(
            "This makes them {nodes}, and trusts them with the site's secrets"
        ))?;
    }
    discovery::adopt(&depot, &site, &adoptions)?;
    output::note(format_args!("Adopted {nodes}."));
    Ok(std::process::ExitCode::SUCCESS)
}

pub fn forget(global: &Global, list: &str, consent: Consent) -> Outcome {
    let (depot, names) = (depot()?, names(list)?);
    let inventory = Inventory::load(&depot)?;
    if let Some(name) = names.iter().find(|name| inventory.node(name).is_none()) {
        return Err(Failure::new(
            format!("the inventory has no node {name}"),
            "`hpcsite node export` lists them",
        ));
    }
    let nodes = hostlist::fold(&names);
    consent.ask(format_args!(
        "This parts {nodes} from their machines, which then cannot boot"
    ))?;
    discovery::disown(&depot, &site(global)?, &names)?;
    output::report(global.json, &names, |out, _| {
        writeln!(out, "No machine is {nodes} now. The addresses are kept.")
    })
}

pub fn import(global: &Global, path: &Path) -> Outcome {
    let (site, mut bytes) = (site_if_any(global)?, Vec::new());
    let read = match path.as_os_str() == "-" {
        true => std::io::stdin().take(LARGEST_FILE).read_to_end(&mut bytes),
        false => std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut bytes)),
    };
    read.map_err(|error| {
        Failure::new(
            format!("cannot read {}: {error}", path.display()),
            "give a file of xCAT stanzas, or a CSV",
        )
    })?;
    let imported = Inventory::change(&depot()?, site.as_ref(), |inventory| {
        inventory.import(&bytes, site.as_ref())
    });
    let imported = imported.map_err(|fault| {
        Failure::new(format!("{}: {}", path.display(), fault.cause), fault.remedy)
    })?;
    imported
        .notes
        .iter()
        .for_each(|note| output::note(format_args!("note: {note}")));
    output::report(global.json, &imported, |out, counts| {
        writeln!(
            out,
            "{} added, {} changed, {} unchanged.",
            counts.added, counts.changed, counts.unchanged
        )
    })
}

pub fn export(global: &Global, Export { file, format }: Export) -> Outcome {
    let inventory = Inventory::load(&depot()?)?;
    let ending = file
        .as_ref()
        .and_then(|file| Some(file.extension()?.to_str()?.to_owned()));
    let is_csv = format
        .or(ending)
        .is_some_and(|name| name.eq_ignore_ascii_case("csv"));
    let text = inventory.export(if is_csv { Format::Csv } else { Format::Stanza });
    match file {
        // It may have the BMCs' passwords.
        Some(file) => {
            node::replace_file(&std::path::absolute(&file)?, text.as_bytes(), 0o600)?;
            super::setup::written(global, &[file])
        }
        None => output::report(global.json, &inventory.machines, |out, _| {
            out.write_all(text.as_bytes())
        }),
    }
}

pub fn render(global: &Global, folder: &Path) -> Outcome {
    let folder = std::path::absolute(folder)?;
    let files =
        provision::boot::files::render(&site(global)?, &Inventory::load(&depot()?)?, &folder)?;
    let write = |(name, text): (&str, String)| {
        node::replace_file(&folder.join(name), text.as_bytes(), 0o644).map(|()| folder.join(name))
    };
    super::setup::written(
        global,
        &files
            .into_iter()
            .map(write)
            .collect::<Result<Vec<_>, _>>()?,
    )
}
