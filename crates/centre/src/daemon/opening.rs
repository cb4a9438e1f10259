//! Before a centre serves: whether its store is sound, of this format, and from this host.

use std::fs;

use site::{ParseError, Site, Time};
use store::Store;

use super::{Door, Error, at, log, spawn};
use crate::backup::{self, Shelf};
use crate::pair::Role;
use crate::{Centre, Home};

/// It writes nothing to a damaged store, and migrates none that it has not backed up.
pub fn open_store(home: &Home, site: &Site) -> Result<Store, Error> {
    // A new store would also replace the standby's.
    let is_paired = Role::load(home)?.term > 0;
    let has_backups = || !home.store().exists() && !Shelf::of(home, site).list().is_empty();
    match backup::examine(home) {
        Ok(0) if is_paired || has_backups() => {
            return Err(store::Error::Damaged("it is missing".to_owned()).into());
        }
        Ok(format @ 1..store::FORMAT) => {
            let file = backup::precaution(home, &format!("format-{format}"))?;
            log(format_args!(
                "upgrading the store; as it was, it is in {}",
                file.display()
            ));
        }
        Err(error) if error.is_damage() => return Err(error.into()),
        // Opening it says what else is wrong.
        _ => {}
    }
    let _ = fs::remove_file(home.damage_mark());
    Ok(Store::open(&home.store())?)
}

/// Takes up a store that has come from a backup or from another host.
pub fn settle_in(centre: &mut Centre, home: &Home, now: Time) -> Result<(), Error> {
    let is_restored = home.restore_mark().exists();
    if is_restored || home.promotion_mark().exists() {
        centre.arrive(is_restored, now)?;
        centre.commit()?;
        for mark in [home.restore_mark(), home.promotion_mark()] {
            let _ = fs::remove_file(mark);
        }
        let folder = fs::File::open(home.path()).and_then(|folder| folder.sync_all());
        folder.map_err(at(home.path().to_owned()))?;
    }
    Ok(())
}

/// Reads all of a store that was too large to wait for.
pub fn check_in_background(home: &Home, door: &Door) -> Result<(), Error> {
    let (store, door) = (home.store(), door.clone());
    if store
        .metadata()
        .is_ok_and(|found| found.len() <= backup::QUICK_TO_CHECK)
    {
        return Ok(());
    }
    spawn(move || {
        super::stewards::give_way();
        let found = Store::examine(&store, true).err();
        found
            .filter(store::Error::is_damage)
            .into_iter()
            .for_each(|damage| door.halt(damage));
    })
}

/// Answers damage with the newest good backup, and has the next start look at every page.
pub fn explain(error: Error, home: &Home, site: &Site) -> Error {
    let damage = match error {
        Error::Store(damage) if damage.is_damage() => damage,
        other => return other,
    };
    let _ = fs::write(home.damage_mark(), "");
    let remedy = match backup::newest_good(home, site) {
        Some((taken, file)) => format!(
            "`hpcsite restore` sets it aside, and brings back {}, of {}",
            file.display(),
            taken.show(&site.timezone)
        ),
        None => "`hpcsite restore FILE` sets it aside, and brings back a backup".to_owned(),
    };
    let standby = site.duty.standby.as_ref();
    let remedy = standby
        .map_or("", |_| "promote the standby, or else ")
        .to_owned()
        + &remedy;
    let store = home.store();
    let cause = format!(
        "{} is damaged, and was left as it is: {damage}",
        store.display()
    );
    ParseError::new(cause, remedy).into()
}
