//! Backups: taking one while the centre runs, proving it, and bringing it back.

mod archive;
mod shelf;
mod workshop;

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use site::{Site, Time};
use store::Store;

pub use self::archive::Manifest;
pub use self::shelf::Shelf;
use self::workshop::Workshop;
use crate::daemon::Lock;
use crate::pair::Role;
use crate::{Home, belongings};

/// A store up to this size is read whole before the centre starts, and a larger one afterwards.
pub const QUICK_TO_CHECK: u64 = 16 << 20;

type Result<T> = std::result::Result<T, site::ParseError>;

/// What restoring a backup, and auditing its wallets, has shown.
#[derive(Debug, Serialize)]
pub struct Proof {
    pub taken: Time,
    pub files: usize,
    pub wallets: usize,
    pub runs: u64,
    /// Empty if it is sound.
    pub differences: Vec<ledger::Difference>,
}

#[derive(Debug, Serialize)]
pub struct Restored {
    pub file: PathBuf,
    pub taken: Time,
    /// Where what the home had has been moved.
    pub set_aside: Vec<PathBuf>,
}

/// For `map_err`.
fn cannot<E: Display>(doing: &str, path: &Path, remedy: &str) -> impl Fn(E) -> site::ParseError {
    move |error| {
        site::ParseError::new(
            format!("cannot {doing} {}: {error}", path.display()),
            remedy,
        )
    }
}

fn folder_of(file: &Path) -> &Path {
    let parent = file
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

/// A backup that has been written, and has no name yet.
pub struct Draft(Workshop);

impl Draft {
    /// Copies the home as it is at one commit, into the folder of `file`. It holds nobody up.
    pub fn write(home: &Home, file: &Path) -> Result<Draft> {
        let write = || {
            let workshop = Workshop::within(folder_of(file))?;
            let (taken, copy) = (Time::now(), workshop.join("backup"));
            let site = Store::open_to_read(&home.store()).and_then(|store| {
                store.copy_to(&copy)?;
                store.site_text()
            });
            let site = site.map_err(io::Error::other)?.unwrap_or_default();
            let out = File::options().write(true).open(&copy)?;
            let mut archive = archive::Writer::around(&copy, &out, taken)?;
            archive.add(archive::SITE_FILE, site.len() as u64, site.as_bytes())?;
            let depot = provision::Depot::in_home(home.path());
            let _still = depot.hold_still().map_err(io::Error::other)?;
            for (name, _) in belongings::list(home.path())? {
                match archive.add_file(&name, &home.path().join(&name)) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    added => added?,
                }
            }
            archive.finish().map(|()| Draft(workshop))
        };
        let remedy = "its folder must exist, and have room for the home; no backup was made";
        write().map_err(cannot::<io::Error>("back the centre up to", file, remedy))
    }

    pub fn prove(&self) -> Result<Proof> {
        prove(&self.0.join("backup"), self.0.path())
    }

    /// It replaces any file of that name.
    pub fn keep_as(self, file: &Path) -> Result<()> {
        let kept = fs::rename(self.0.join("backup"), file)
            .and_then(|()| File::open(folder_of(file))?.sync_all());
        kept.map_err(cannot("write", file, "give the name of a file"))
    }
}

/// Restores a backup somewhere under `scratch`, reads every page of its store, and audits it.
pub fn prove(file: &Path, scratch: &Path) -> Result<Proof> {
    let prove = || {
        let workshop = Workshop::within(scratch)?;
        let (home, manifest) = workshop.unpack(file)?;
        let audit = Store::open_copy(&home.join(archive::STORE)).and_then(|store| {
            store.check()?;
            crate::state::audit_store(&store, |_| {})
        });
        let audit = audit.map_err(io::Error::other)?;
        Ok(Proof {
            taken: manifest.taken,
            files: manifest.files.len(),
            wallets: audit.wallets,
            runs: audit.runs,
            differences: audit.differences,
        })
    };
    prove().map_err(cannot::<io::Error>("verify", file, "do not rely on it"))
}

/// The newest scheduled backup that is still as it was written.
pub fn newest_good(home: &Home, site: &Site) -> Option<(Time, PathBuf)> {
    let mut all = Shelf::of(home, site).list().into_iter();
    all.find(|(_, file)| archive::read(file, None).is_ok())
}

/// The format of a home's store, or 0 if it has none yet. It fails on damage, and writes nothing.
pub fn examine(home: &Home) -> store::Result<usize> {
    let [store, log, _] = home
        .store_files()
        .map(|file| file.metadata().ok().map(|found| found.len()));
    let damaged = |what: &str| Err(store::Error::Damaged(what.to_owned()));
    match store {
        None if log > Some(0) => damaged("only its log is left"),
        // The spool is made after the store.
        Some(0) if home.spool().exists() => damaged("it is empty"),
        None | Some(0) => Ok(0),
        Some(size) => Store::examine(
            &home.store(),
            size <= QUICK_TO_CHECK || home.damage_mark().exists(),
        ),
    }
}

/// Fills a home from a backup. What it had is set aside, and a sound store only if it may `replace`.
/// The store is put in last, so that a restore which is cut off can be run again.
pub fn restore(_: &Lock, home: &Home, file: &Path, replace: bool) -> Result<Restored> {
    let is_sound = match examine(home) {
        Ok(format) => format > 0,
        Err(error) => !error.is_damage(),
    };
    if is_sound && !replace {
        return Err(site::ParseError::new(
            format!("{} has a centre already", home.path().display()),
            "restore into an empty HPCSITE_HOME, or give --replace, which sets this one aside",
        ));
    }
    let unusable = cannot("restore", file, "nothing was changed");
    let workshop = Workshop::within(home.path()).map_err(&unusable)?;
    let (fresh, manifest) = workshop.unpack(file).map_err(&unusable)?;
    let store = fresh.join(archive::STORE);
    Store::check_place(home.path())
        .and_then(|()| Store::examine(&store, false))
        .map_err(|error| unusable(io::Error::other(error)))?;
    let move_in = || {
        let tops = manifest
            .files
            .keys()
            .filter_map(|name| name.split('/').next());
        let mut tops =
            Vec::from_iter(tops.filter(|top| ![archive::STORE, archive::SITE_FILE].contains(top)));
        tops.dedup();
        let mut old = Vec::from(home.store_files());
        old.extend([home.role(), home.standby_journal(), home.damage_mark()]);
        old.extend(tops.iter().map(|top| home.path().join(top)));
        let mut set_aside = Vec::from_iter(home.set_aside(&old)?);
        let site = fs::read_to_string(fresh.join(archive::SITE_FILE))?;
        set_aside.extend(home.take_site_file(&site)?);
        // The other host may have gone on since, so this one must ask before it starts.
        if Site::parse(&site).is_ok_and(|site| site.duty.standby.is_some()) {
            let role = Role {
                is_followed: true,
                ..Role::default()
            };
            role.save(home).map_err(io::Error::other)?;
        }
        belongings::replace(&home.restore_mark(), b"")?;
        for top in tops.into_iter().chain([archive::STORE]) {
            fs::rename(fresh.join(top), home.path().join(top))?;
        }
        File::open(home.path())?.sync_all().map(|()| set_aside)
    };
    Ok(Restored {
        set_aside: move_in().map_err(cannot::<io::Error>(
            "fill",
            home.path(),
            "mend that, and restore again",
        ))?,
        file: file.to_owned(),
        taken: manifest.taken,
    })
}

/// A backup in the home, before something that cannot be undone. `occasion` begins its name.
pub fn precaution(home: &Home, occasion: &str) -> Result<PathBuf> {
    let folder = home.backups();
    let file = folder.join(format!("{occasion}-{}.tar", belongings::stamp(Time::now())));
    fs::create_dir_all(&folder).map_err(cannot("make", &folder, "see to the home's disk"))?;
    Draft::write(home, &file)?.keep_as(&file).map(|()| file)
}
