//! Reports, statements in sums, and burn-downs. Access has been checked.

mod burn;
mod forecast;
mod review;
mod summary;
mod utilisation;

use protocol::Origin;
use site::{Site, Time};

fn origin(site: &Site, now: Time) -> Origin {
    Origin {
        centre: site.name.clone(),
        timezone: site.timezone.iana_name().unwrap_or("UTC").to_owned(),
        at: now,
        simulated: site.is_demo(),
    }
}
