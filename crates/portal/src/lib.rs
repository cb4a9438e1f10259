//! The portal and the API: one HTTP server inside the daemon.
//!
//! [`server`] turns connections into requests, [`gate`] decides who is asking and whether they
//! may, and [`pages`] and [`api`] answer. They reach the centre only through its operations, as
//! the person who asks, so every rule of access is the centre's.

mod api;
mod attempts;
mod cookies;
mod form;
mod gate;
mod metrics;
mod pages;
mod reply;
mod route;
mod server;
mod visit;

use std::net::SocketAddr;

use centre::Home;
use centre::daemon::Door;
use site::{PublicUrl, Site};

pub use api::NewToken;
pub use route::{Route, Rule, routes};

/// What every request shares.
struct Portal {
    door: Door,
    /// Where browsers find it, and where it listens.
    url: PublicUrl,
    address: SocketAddr,
    /// Whether a proxy stands before it, and so speaks for its clients' addresses.
    proxied: bool,
    routes: Vec<Route>,
    provider: Option<signin::Provider>,
    directory: Option<signin::Directory>,
    attempts: attempts::Attempts,
}

/// Serves on threads of its own for as long as the process lives, and says where.
pub fn start(door: Door, site: &Site, home: &Home) -> Result<String, String> {
    let settings = &site.portal;
    let tls = settings.tls.as_ref().map(server::tls).transpose()?;
    let listener = server::listen(settings.listen, &home.portal_port())?;
    let address = listener.local_addr().map_err(|error| error.to_string())?;
    let url = settings.url.clone().unwrap_or(PublicUrl {
        secure: tls.is_some(),
        host: address.to_string(),
        path: String::new(),
    });
    let provider = settings
        .oidc
        .as_ref()
        .map(|oidc| signin::Provider::new(oidc, format!("{url}/oidc/callback")));
    let directory = settings.ldap.as_ref().map(signin::Directory::new);
    let portal = Portal {
        door,
        address,
        proxied: settings
            .url
            .as_ref()
            .is_some_and(|url| address.ip().is_loopback() || url.secure && tls.is_none()),
        url: url.clone(),
        routes: routes(),
        provider: provider.transpose().map_err(|error| error.to_string())?,
        directory: directory.transpose().map_err(|error| error.to_string())?,
        attempts: Default::default(),
    };
    server::spawn(portal, listener, tls).map_err(|error| error.to_string())?;
    Ok(url.to_string())
}
