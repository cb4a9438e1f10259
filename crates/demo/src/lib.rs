//! A throwaway TARA with a simulated year of history.
//!
//! Nothing is written into the store by hand. Made-up users submit jobs to the real [`centre`] in
//! virtual time, and this crate plays the engine that runs them.

mod cast;
mod disks;
mod driver;
mod present;
mod tickets;
mod workload;
mod year;

use centre::{Fault, Home};
use protocol::Person;
use site::{Site, Time};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot write the demonstration's files: {0}")]
    File(#[from] std::io::Error),
    #[error("the simulation failed: {0}")]
    Centre(#[from] Fault),
    #[error(transparent)]
    Store(#[from] store::Error),
}

type Result<T = ()> = std::result::Result<T, Error>;

/// Fills an empty home with a site file, `days` of history up to `now`, and a queue of jobs that
/// sleep. All its people have `caller`'s uid, so that a centre that `caller` starts can run them.
pub fn prepare(home: &Home, caller: &Person, days: u16, now: Time) -> Result {
    let text = site_file();
    let work = home.path().join("work");
    std::fs::create_dir_all(&work)?;
    std::fs::write(home.site_file(), &text)?;

    let mut year = year::Year::new(&text, caller, &work, days, now)?;
    year.play()?;
    let (mut driver, projects) = year.finish();
    present::arrange(&mut driver, &projects)?;
    Ok(driver.into_store()?.save_as(&home.store())?)
}

fn site_file() -> String {
    let tara = site::example("tara").expect("TARA is an example");
    let named = format!("name = \"{}\"", Site::DEMO_NAME);
    tara.replacen("name = \"tara\"", &named, 1) + include_str!("additions.toml")
}
