//! The style sheet, the script and the icon, from inside the binary.

use std::sync::LazyLock;

use hyper::header;
use protocol::Digest;

use crate::reply::{self, Headers, Outcome, Problem};
use crate::visit::Visit;

const STYLE: [&str; 4] = [
    include_str!("../../assets/portal.css"),
    include_str!("../../assets/desk.css"),
    chart::CSS,
    report::CSS,
];
const SCRIPT: &str = concat!(
    include_str!("../../assets/portal.js"),
    include_str!("../../assets/desk.js")
);
const ICON: &str = include_str!("../../assets/icon.svg");

/// Part of each asset's address, so that browsers may keep them for ever.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let digest = Digest::of(&[
        STYLE.concat().as_bytes(),
        SCRIPT.as_bytes(),
        ICON.as_bytes(),
    ]);
    digest.to_string().chars().take(12).collect()
});

pub fn serve(visit: &Visit) -> Outcome {
    let asset = match visit.part("file") {
        "portal.css" => reply::content("text/css; charset=utf-8", STYLE.concat()),
        "portal.js" => reply::content("text/javascript; charset=utf-8", SCRIPT),
        "icon.svg" => reply::content("image/svg+xml", ICON),
        _ => {
            return Err(Problem::missing(
                "there is no such file",
                "check its address",
            ));
        }
    };
    Ok(asset.with(header::CACHE_CONTROL, "max-age=31536000, immutable"))
}
