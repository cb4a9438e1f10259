//! The daemon: each operation once, and who may call it.
//!
//! [`Centre`] is the state and its rules. It is synchronous, takes the time as an argument and
//! touches nothing but its store, so a simulation can drive it. [`daemon`] gives it a socket, a
//! clock and an engine.

pub mod backup;
mod belongings;
pub mod daemon;
mod home;
pub mod pair;
mod state;

pub use home::Home;
pub use state::{Answer, Arrival, Centre, Evidence, Fault, Host, Order, is_read, quote};

/// Whether a centre could keep its store in `folder`.
pub fn check_place(folder: &std::path::Path) -> Result<(), impl std::error::Error + use<>> {
    store::Store::check_place(folder)
}

/// Visits every run in a home's store, without its daemon.
pub fn each_run(home: &Home, visit: impl FnMut(store::RunRecord)) -> store::Result<()> {
    store::Store::open_to_read(&home.store())?.each_run(visit)
}

/// What the projects in a home have left or to come, without its daemon. `None` unless the caller
/// can read its store, and that is of a site of this name.
pub fn unspent(home: &Home, name: &site::ClusterName) -> Option<site::Su> {
    let store = store::Store::open_to_read(&home.store()).ok()?;
    site::Site::parse(&store.site_text().ok()??)
        .ok()
        .filter(|site| site.name == *name)?;
    let balances = store
        .wallets()
        .ok()?
        .into_values()
        .map(|wallet| wallet.balance(site::Time::now()));
    Some(
        balances
            .map(|balance| balance.available_su + balance.upcoming_su)
            .sum(),
    )
}
