//! Where no purge may go.

use std::path::Path;

use site::{Area, AreaKind, PurgeRule, Storage};

use super::Survey;
use crate::area::Opened;
use crate::path::resolve;
use crate::{Error, Result, account};

const ONLY_SCRATCH: &str = "only a scratch area that has a purge rule in the site file is purged";

/// The area that has this name, or this very path.
pub fn area_named<'a>(storage: &'a Storage, name: &Path) -> Result<&'a Area> {
    let by_name = (storage.areas.iter()).find(|area| name == Path::new(&area.name));
    let by_path = || (storage.areas.iter()).find(|area| resolve(&area.path) == resolve(name));
    by_name.or_else(by_path).ok_or_else(|| {
        let cause = format!("{} is not one of the site's areas", name.display());
        Error::new(cause, ONLY_SCRATCH)
    })
}

pub fn rule_of(area: &Area) -> Result<&PurgeRule> {
    let fault = match (area.kind, &area.purge) {
        (AreaKind::Scratch, Some(rule)) => return Ok(rule),
        (AreaKind::Scratch, None) => "has no purge rule".to_owned(),
        (kind, _) => format!("is a {} area", kind.name()),
    };
    Err(Error::new(format!("{} {fault}", area.name), ONLY_SCRATCH))
}

fn refuse(area: &Opened, what: String) -> Result {
    let cause = format!("{} is not purged: {what}", area.path.display());
    Err(Error::new(cause, "give scratch a folder of its own"))
}

/// The site file was checked by its words. This checks where they lead.
pub fn check_place(storage: &Storage, area: &Opened) -> Result {
    for other in (storage.areas.iter()).filter(|other| other.name != area.area.name) {
        let path = resolve(&other.path);
        if path.starts_with(&area.path) || area.path.starts_with(&path) {
            return refuse(area, format!("it overlaps the area {}", other.name));
        }
    }
    let kept = [Path::new("/home")].into_iter();
    let mut kept = kept
        .chain(storage.archive.as_deref())
        .chain(storage.darshan.as_deref());
    match kept.find(|path| resolve(path).starts_with(&area.path)) {
        Some(path) => refuse(area, format!("it holds {}", path.display())),
        None => Ok(()),
    }
}

/// A home area that was labelled scratch by mistake has its owners' homes in it.
pub fn check_homes(area: &Opened, survey: &Survey) -> Result {
    let mut users = survey.owners.iter().filter_map(|owner| account(owner.uid));
    match users.find(|user| resolve(&user.dir).starts_with(&area.path)) {
        Some(user) => refuse(area, format!("it holds the home of {}", user.name)),
        None => Ok(()),
    }
}
