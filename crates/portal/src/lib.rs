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

use std::net::{Ipv4Addr, SocketAddr};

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
    let portal = assemble(door, site, address)?;
    let url = portal.url.to_string();
    server::spawn(portal, listener, tls).map_err(|error| error.to_string())?;
    Ok(url)
}

/// Answers whole requests on the caller's thread, as if a proxy had brought them to port 80. For
/// the fuzzer.
pub fn without_socket(
    door: Door,
    site: &Site,
) -> Result<impl Fn(hyper::Request<Vec<u8>>) -> reply::Response + use<>, String> {
    let portal = Portal {
        proxied: true,
        ..assemble(door, site, (Ipv4Addr::LOCALHOST, 80).into())?
    };
    Ok(move |request| server::answer_whole(&portal, request))
}

fn assemble(door: Door, site: &Site, address: SocketAddr) -> Result<Portal, String> {
    let (settings, has_tls) = (&site.portal, site.portal.tls.is_some());
    let url = settings.url.clone().unwrap_or(PublicUrl {
        secure: has_tls,
        host: address.to_string(),
        path: String::new(),
    });
    let provider = settings
        .oidc
        .as_ref()
        .map(|oidc| signin::Provider::new(oidc, format!("{url}/oidc/callback")));
    let directory = settings.ldap.as_ref().map(signin::Directory::new);
    Ok(Portal {
        door,
        address,
        proxied: settings
            .url
            .as_ref()
            .is_some_and(|url| address.ip().is_loopback() || url.secure && !has_tls),
        url,
        routes: routes(),
        provider: provider.transpose().map_err(|error| error.to_string())?,
        directory: directory.transpose().map_err(|error| error.to_string())?,
        attempts: Default::default(),
    })
}
