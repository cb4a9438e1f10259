//! What Slurm's commands do alike: reading options, choosing jobs and printing reports.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use nix::unistd::{Uid, User};
use protocol::{GetStatus, State};
use site::ParseError;
use site::text::{printable, quoted};
use slurm::format::{Field, Frame, Layout, Style};
use slurm::options::{Command, Options};
use slurm::report::{JobRow, states};
use slurm::syntax::{self, JobSelector};

use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

/// Reads the options and, unless they ask for help, does the command's `work`.
pub fn run(
    command: &'static Command,
    args: Vec<OsString>,
    work: fn(&Options) -> Outcome,
) -> Outcome {
    let options = Options::from_args(command, args)?;
    if let Some(text) = options.information() {
        return output::print(|out| out.write_all(text.as_bytes()));
    }
    warn(&options, options.warnings());
    work(&options)
}

pub fn warn(options: &Options, warnings: impl IntoIterator<Item = String>) {
    for warning in warnings {
        output::note(format_args!(
            "{}: warning: {}",
            options.command().name,
            printable(&warning)
        ));
    }
}

/// Connects, and makes sure that this is a cluster that `--clusters` names.
pub fn connect(options: &Options) -> Outcome<Client> {
    let mut client = Client::connect()?;
    let wanted = options.list("clusters", syntax::text)?;
    if !wanted.is_empty() {
        let name = client.call(GetStatus)?.name;
        if !wanted
            .iter()
            .any(|w| w == name.as_str() || w == "all" || w == "-1")
        {
            let cause = format!("No cluster {} known", quoted(&wanted.join(",")));
            return Err(Failure::new(cause, format!("this centre is {name}")));
        }
    }
    Ok(client)
}

/// With `--clusters`, a listing says whose it is above its header.
pub fn name_cluster(options: &Options) -> Outcome<()> {
    if options.has("clusters") && !options.has("noheader") && !options.has("json") {
        let name = Client::connect()?.call(GetStatus)?.name;
        output::print(|out| writeln!(out, "CLUSTER: {name}"))?;
    }
    Ok(())
}

/// Puts Slurm's words for a refusal before the centre's own.
pub fn in_slurms_words(context: &str, failure: Failure) -> Failure {
    let Some(kind) = failure.refusal else {
        return failure;
    };
    let cause = format!("{context}: {} ({})", slurm::error_text(kind), failure.cause);
    Failure { cause, ..failure }
}

pub fn user_name(uid: Uid) -> String {
    User::from_uid(uid)
        .ok()
        .flatten()
        .map_or(uid.to_string(), |user| user.name)
}

/// The users that an option names, by name or by uid, and the caller if there is `--me`.
pub fn users(options: &Options, name: &str) -> Outcome<Vec<String>> {
    let by_uid = |user: &str| {
        Ok(user
            .parse()
            .map_or(user.into(), |id| user_name(Uid::from_raw(id))))
    };
    let mut users = options.list(name, by_uid)?;
    users.extend(options.has("me").then(|| user_name(Uid::effective())));
    Ok(users)
}

/// `None` if the option is not given. The list may be empty, as it is for `SUSPENDED`.
pub fn job_states(options: &Options, name: &str) -> Outcome<Option<Vec<State>>> {
    Ok(options
        .has(name)
        .then_some(options.list(name, states::parse)?.concat()))
}

pub fn selectors<'a>(
    lists: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<JobSelector>, ParseError> {
    lists
        .into_iter()
        .flat_map(syntax::items)
        .map(syntax::job_selector)
        .collect()
}

/// The jobs given with `--jobs`, with `--steps` or as operands.
pub fn named_jobs(options: &Options) -> Outcome<Vec<JobSelector>> {
    let operands = operands(options);
    let values = options.all_of(&["jobs", "steps"]).map(|given| given.text());
    Ok(selectors(values.chain(
        operands.iter().flat_map(|word| word.split_whitespace()),
    ))?)
}

pub fn operands(options: &Options) -> Vec<String> {
    options
        .operands
        .iter()
        .map(|word| word.to_string_lossy().into_owned())
        .collect()
}

/// The rows for some views, cut down to the tasks in `named` if it names any job.
pub fn rows(views: Vec<protocol::JobView>, named: &[JobSelector]) -> Vec<JobRow> {
    let rows = views.into_iter().map(JobRow::from);
    if named.is_empty() {
        rows.collect()
    } else {
        rows.flat_map(|row| row.narrow(named)).collect()
    }
}

/// Whether `value` is in `list`. An empty list lets everything through.
pub fn among(list: &[String], value: &str) -> bool {
    list.is_empty() || list.iter().any(|item| item == value)
}

pub fn style(options: &Options) -> Outcome<Style> {
    let unit = |text: &str| match "KMGTP".find(&text.to_ascii_uppercase()) {
        Some(index) if text.len() == 1 => Ok(index as u32 + 1),
        _ => Err(ParseError::about(
            text,
            "is not a unit",
            "use K, M, G, T or P",
        )),
    };
    let unit = options
        .parse("units", unit)?
        .or(options.has("noconvert").then_some(2));
    Ok(Style {
        unit,
        ..Style::from_environment()
    })
}

/// The columns of `-o` or `-O`, or else `usual`. An option that picks a layout beats a variable.
pub fn listing<'f, R>(
    options: &Options,
    fields: &'f [Field<R>],
    usual: &str,
) -> Outcome<Layout<'f, R>> {
    let layouts = [
        "format",
        "Format",
        "long",
        "start",
        "summarize",
        "list-reasons",
    ];
    let strongest = options.last_of(&layouts).map(|given| &given.origin);
    let given = options.last_of(&layouts[..2]).filter(|given| {
        Some(&given.origin) == strongest || given.origin == slurm::options::Origin::CommandLine
    });
    Ok(match given {
        Some(given) if given.is("Format") => given.parse(|text| Layout::names(text, fields))?,
        Some(given) => given.parse(|text| Layout::letters(text, fields))?,
        None => Layout::letters(usual, fields)?,
    })
}

/// A ruled or parsable table of the columns in `format`, and the style to print it in.
pub fn table<'f, R>(
    options: &Options,
    client: &mut Client,
    fields: &'f [Field<R>],
    format: &str,
) -> Outcome<(Layout<'f, R>, Style)> {
    let frame = match options.last_of(&["parsable", "parsable2"]) {
        Some(given) => Frame::Delimited {
            delimiter: options.value("delimiter").unwrap_or("|").into(),
            trailing: given.is("parsable"),
        },
        None => Frame::Ruled,
    };
    if frame == Frame::Ruled && options.has("delimiter") {
        warn(
            options,
            ["--delimiter has no effect without -p or -P".into()],
        );
    }
    let layout = Layout::table(format, fields, frame)?;
    let blank: Vec<_> = layout
        .fields()
        .filter(|field| !field.recorded)
        .map(Field::name)
        .collect();
    if !blank.is_empty() {
        warn(
            options,
            [format!(
                "not recorded here, and so blank: {}",
                blank.join(", ")
            )],
        );
    }
    let mut style = style(options)?;
    if layout.fields().any(|field| field.header == "Cluster") {
        style.cluster = client.call(GetStatus)?.name.to_string();
    }
    Ok((layout, style))
}

pub fn list_fields<R>(fields: &[Field<R>]) -> Outcome {
    let names: Vec<_> = fields
        .iter()
        .map(|field| format!("{:<20}", field.name()))
        .collect();
    output::print(|out| {
        names
            .chunks(4)
            .try_for_each(|line| writeln!(out, "{}", line.concat().trim_end()))
    })
}

/// Reports once or, with `--iterate`, for ever. As in Slurm, long reports start with the time.
pub fn repeat(options: &Options, mut report: impl FnMut() -> Outcome) -> Outcome {
    let interval = options.parse("iterate", syntax::count)?;
    let dated = (interval.is_some() || options.has("long")) && !options.has("noheader");
    loop {
        if dated && !options.has("json") {
            output::print(|out| {
                writeln!(out, "{}", jiff::Zoned::now().strftime("%a %b %d %T %Y"))
            })?;
        }
        report()?;
        let Some(seconds) = interval else {
            return Ok(ExitCode::SUCCESS);
        };
        output::print(|out| writeln!(out))?;
        std::thread::sleep(Duration::from_secs(seconds.into()));
    }
}

/// A pipe or a file gets every byte. A terminal gets text that cannot control it.
pub fn print_script(script: &protocol::Raw) -> Outcome {
    output::print(|out| {
        if !std::io::stdout().is_terminal() {
            return out.write_all(&script.0);
        }
        let text = script.lossy().replace('\t', "    ");
        text.lines()
            .try_for_each(|line| writeln!(out, "{}", printable(line)))
    })
}
