//! What the commands that provision nodes share.

use std::io::{self, Write};

use centre::Home;
use provision::Depot;
use site::{LoadError, Site, hostlist};

use super::Global;
use crate::failure::{Failure, Outcome};

#[derive(Clone, Copy, clap::Args)]
pub struct Consent {
    /// Do it without asking
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Says what is about to be done, and goes on only if the answer is yes.
    pub fn ask(self, deed: impl std::fmt::Display) -> Outcome<()> {
        if self.yes {
            return Ok(());
        }
        let _ = write!(io::stderr(), "{deed}. Go on? [y/N] ");
        let answer = io::stdin().lines().next().and_then(Result::ok);
        if answer.is_none() {
            crate::output::note("");
        }
        match answer.unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Failure::new(
                "nothing was changed",
                "answer y, or give --yes",
            )),
        }
    }
}

pub fn depot() -> Outcome<Depot> {
    Ok(Depot::in_home(Home::find()?.path()))
}

pub fn site(global: &Global) -> Outcome<Site> {
    Ok(Site::load(&global.site_file(&Home::find()?))?.site)
}

/// For what can also be done before there is a site file.
pub fn site_if_any(global: &Global) -> Outcome<Option<Site>> {
    match Site::load(&global.site_file(&Home::find()?)) {
        Err(LoadError::Missing { .. }) if global.site.is_none() => Ok(None),
        loaded => Ok(Some(loaded?.site)),
    }
}

/// Each name of a host list, once.
pub fn names(list: &str) -> Outcome<Vec<String>> {
    let (mut names, mut seen) = (hostlist::expand(list)?, std::collections::HashSet::new());
    names.retain(|name| seen.insert(name.clone()));
    Ok(names)
}

/// In the unit that suits them, to one decimal.
pub fn size(bytes: u64) -> String {
    match bytes as f64 {
        small @ ..1e6 => format!("{:.1} kB", small / 1e3),
        middling @ ..1e9 => format!("{:.1} MB", middling / 1e6),
        large => format!("{:.1} GB", large / 1e9),
    }
}
