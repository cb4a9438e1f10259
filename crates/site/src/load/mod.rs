//! From the text of a site file to a [`Site`].

mod care;
mod desk;
mod duty;
mod fabric;
mod mail;
mod nodes;
mod partitions;
mod policy;
mod portal;
mod provision;
mod room;
mod slurm;
mod software;
mod storage;
mod twin;
mod value;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use self::value::{Findings, Value};
use crate::diagnostic::{Finding, Severity};
use crate::text::{self, DecodeError};
use crate::{Diagnostics, EngineKind, Manage, ParseError, Site, keys, limits, suggest};

/// A site file that has no errors.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub site: Site,
    /// The file as UTF-8 with LF line ends. [`Site::parse`] gives the same site from it.
    pub text: String,
    pub warnings: Diagnostics,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("there is no site file at {path}; `hpcsite init` writes one")]
    Missing { path: PathBuf },
    #[error("cannot read the site file {path}: {cause}")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{path} is over {} MiB, too large for a site file; name nodes by ranges such as node[001-500]", limits::SITE_FILE_BYTES >> 20)]
    TooLarge { path: PathBuf },
    #[error("{path}: {cause}")]
    NotText { path: PathBuf, cause: DecodeError },
    #[error("{path} has {} error{}\n\n{diagnostics}", diagnostics.errors(), if diagnostics.errors() == 1 { "" } else { "s" })]
    Invalid {
        path: PathBuf,
        diagnostics: Diagnostics,
    },
}

impl Site {
    pub fn parse(text: &str) -> Result<Self, Diagnostics> {
        read(text).map(|(site, _warnings)| site)
    }

    pub fn load(path: &Path) -> Result<Loaded, LoadError> {
        let path = path.to_owned();
        let mut bytes = Vec::new();
        let most = limits::SITE_FILE_BYTES;
        match File::open(&path).and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes))
        {
            Ok(length) if length > most => return Err(LoadError::TooLarge { path }),
            Ok(_) => {}
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                return Err(LoadError::Missing { path });
            }
            Err(cause) => return Err(LoadError::Unreadable { path, cause }),
        }
        let text = match text::decode(&bytes) {
            Ok(text) => text,
            Err(cause) => return Err(LoadError::NotText { path, cause }),
        };
        match read(&text) {
            Ok((site, warnings)) => Ok(Loaded {
                site,
                text,
                warnings: warnings.in_file(&path),
            }),
            Err(found) => Err(LoadError::Invalid {
                diagnostics: found.in_file(&path),
                path,
            }),
        }
    }
}

fn read(text: &str) -> Result<(Site, Diagnostics), Diagnostics> {
    let (document, syntax_errors) = DeTable::parse_recoverable(text);
    let document = Spanned::new(0..0, DeValue::Table(document.into_inner()));
    if let Some(newer) = newer_format(document.get_ref()) {
        return Err(Diagnostics::locate(text, vec![newer]));
    }
    let findings = Findings::default();
    let site = build(&Value::root(&document, &findings));
    let mut findings = findings.take();
    if !syntax_errors.is_empty() {
        findings = with_syntax_errors(text, &syntax_errors, findings);
    }
    let diagnostics = Diagnostics::locate(text, findings);
    match site {
        Some(site) if diagnostics.errors() == 0 => Ok((site, diagnostics)),
        _ => Err(diagnostics),
    }
}

/// A newer file's keys would all look like mistakes, so this is its only error.
fn newer_format(document: &DeValue) -> Option<Finding> {
    let toml = document.get("format")?;
    let format = value::integer(toml.get_ref()).filter(|&format| format > keys::FORMAT.into())?;
    let cause = format!(
        "this file has format {format}, and this hpcsite reads {}",
        keys::FORMAT
    );
    let fault = ParseError::new(cause, "upgrade hpcsite");
    Some(Finding {
        severity: Severity::Error,
        span: toml.span(),
        fault,
    })
}

/// Keeps one syntax error a line, and the other findings unless they may only follow from those.
fn with_syntax_errors(text: &str, errors: &[toml::de::Error], rest: Vec<Finding>) -> Vec<Finding> {
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |at: usize| line_ends.partition_point(|&end| end < at);
    let lines: Vec<_> = text.split('\n').collect();
    let mut broken = HashSet::new();
    let mut findings = Vec::new();
    let mut tables_intact = true;
    for error in errors {
        let span = error.span().unwrap_or(0..0);
        let line = line_of(span.start);
        if broken.insert(line) {
            tables_intact &= lines[line].contains('=') && !lines[line].contains(['[', '{']);
            let remedy = syntax_remedy(lines[line], error.message());
            let fault = ParseError::new(format!("invalid TOML: {}", error.message()), remedy);
            findings.push(Finding {
                severity: Severity::Error,
                span,
                fault,
            });
        }
    }
    let stands = |finding: &Finding| {
        finding.severity == Severity::Error && !broken.contains(&line_of(finding.span.start))
    };
    findings.extend(
        rest.into_iter()
            .filter(|finding| tables_intact && stands(finding)),
    );
    findings
}

/// Most syntax errors come from pasting, and cannot be seen.
fn syntax_remedy(line: &str, message: &str) -> &'static str {
    if line.contains(['“', '”', '‘', '’']) {
        "use plain quotes (\") in place of curly ones"
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "retype the spaces on this line: one of them is a no-break or a wide space"
    } else if line.trim_start().starts_with("```") {
        "remove this Markdown fence"
    } else if message.contains("duplicate") {
        "give each key and each table once"
    } else {
        "lines look like [table] or key = value, with text in quotes: max_time = \"5d\""
    }
}

fn build(root: &Value) -> Option<Site> {
    let file = root.table()?;
    file.count("format");
    let site = file.table("site");
    let engine = match site.choice("engine") {
        Some("slurm") => EngineKind::Slurm,
        _ => EngineKind::Embedded,
    };
    let stand_ins = site.flag("stand_ins").unwrap_or(false);
    let hardware = nodes::read(&file);
    let partitions = partitions::read(&file, &hardware);
    if let Some(value) = file.get("site")
        && engine == EngineKind::Embedded
        && !stand_ins
        && hardware.compute_nodes().nth(1).is_some()
    {
        value.error(
            "the embedded engine runs jobs on one host, and this site has several compute nodes",
            "set stand_ins = true for this host to play them all, or engine = \"slurm\"",
        );
    }
    let timezone = site.get("timezone").and_then(|value| value.read(timezone));
    let name = site.parse("name");
    let slurm = slurm::read(&file, name.as_ref(), stand_ins, &hardware, &partitions);
    let twin = twin::read(&file.table("twin"), &hardware, &partitions);
    let manages_slurm = (slurm.as_ref()).is_some_and(|slurm| slurm.manage == Manage::Everything);
    let timezone = timezone.unwrap_or_else(TimeZone::system);
    let context = duty::Context {
        hardware: &hardware,
        partitions: &partitions,
        slurm: slurm.as_ref(),
        zone: &timezone,
    };
    Some(Site {
        duty: duty::read(&file, &context),
        health: care::health(&file, engine == EngineKind::Embedded || manages_slurm),
        monitoring: care::monitoring(&file),
        software: software::read(&file.table("software"), &hardware),
        twin,
        provisioning: provision::read(&file, &hardware),
        fabric: fabric::read(&file.table("fabric"), &hardware),
        timezone,
        engine,
        stand_ins,
        admins: site.parse_each("admins"),
        support: site.parse_each("support"),
        reviewers: site.parse_each("reviewers"),
        node_types: hardware.types,
        nodes: hardware.nodes,
        desk: desk::read(&file.table("desk"), &site, &partitions),
        mail: mail::read(&file.table("mail")),
        partitions,
        storage: storage::read(&file.table("storage")),
        room: room::read(&file.table("room")),
        licences: policy::licences(&file),
        priority: policy::priority(&file.table("priority")),
        limits: policy::limits(&file.table("limits")),
        scheduling: policy::scheduling(&file.table("scheduling")),
        charging: policy::charging(&file.table("charging")),
        projects: policy::projects(&file.table("projects")),
        portal: portal::read(&file.table("portal")),
        templates: portal::templates(&file),
        // Last, so that a bad name hides no other error.
        slurm: slurm?,
        name: name?,
    })
}

fn timezone(name: &str) -> Result<TimeZone, ParseError> {
    TimeZone::get(name).map_err(|_| {
        let zones: Vec<_> = jiff::tz::db().available().collect();
        let zones = || zones.iter().map(|zone| zone.as_str());
        let city = |zone: &&str| {
            zone.rsplit('/')
                .next()
                .is_some_and(|c| c.eq_ignore_ascii_case(name))
        };
        let remedy = match zones()
            .find(city)
            .or_else(|| suggest::nearest(name, zones()))
        {
            Some(meant) => format!("did you mean \"{meant}\"?"),
            None => "use a name such as \"Asia/Bangkok\" or \"UTC\"".into(),
        };
        ParseError::about(name, "is not a time zone", remedy)
    })
}
