//! Two management hosts, of which one is the primary and the other follows it.
//!
//! There is no consensus. A host becomes the primary only by a promotion, which raises its *term*,
//! and a host that hears of a higher term than its own writes no more.

pub(crate) mod feed;
mod files;
mod follow;
mod line;
mod replica;

use std::io;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use node::link::Key;
use serde::{Deserialize, Serialize};
use site::duty::Standby;
use site::{ParseError as Fault, Site};
use store::Store;

pub use self::follow::{News, follow};
use self::line::Line;
pub use self::line::{Down, Greeting, Holdings, receive};
pub use self::replica::Replica;
use crate::{Home, belongings};

type Result<T> = std::result::Result<T, Fault>;

/// What a host remembers of its part. It is in no backup, and is not replicated. Stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Role {
    /// Which of the site file's two this host is.
    pub address: String,
    pub is_standby: bool,
    /// 0 until it has had a partner.
    pub term: u64,
    /// The other host has caught up in this term, and so may be promoted at any moment.
    pub is_followed: bool,
    /// As a standby, it still has the store that it had as the primary.
    pub was_primary: bool,
    /// It may have commits that never reached the other host.
    pub is_ahead: bool,
}

/// One host's view of the two.
#[derive(Clone)]
pub struct Pair {
    home: Home,
    settings: Standby,
    key: Key,
    /// This host's place among the site file's.
    place: usize,
}

fn unusable(path: PathBuf) -> impl FnOnce(io::Error) -> Fault {
    move |error| {
        Fault::new(
            format!("cannot use {}: {error}", path.display()),
            "see to the home's disk",
        )
    }
}

impl Role {
    pub fn load(home: &Home) -> Result<Role> {
        match std::fs::read(home.role()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Role::default()),
            read => (read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)))
                .map_err(unusable(home.role())),
        }
    }

    pub(crate) fn save(&self, home: &Home) -> Result<()> {
        let saved = serde_json::to_vec(self).map_err(io::Error::from);
        (saved.and_then(|bytes| belongings::replace(&home.role(), &bytes)))
            .map_err(unusable(home.role()))
    }

    fn greeting(&self) -> Greeting {
        Greeting {
            term: self.term,
            is_standby: self.is_standby,
            is_ahead: self.is_ahead,
        }
    }
}

pub fn settings(site: &Site) -> Result<&Standby> {
    let remedy = "add [standby], with hosts = [\"head1:6823\", \"head2:6823\"]";
    let missing = || Fault::new("the site file has no standby host", remedy);
    site.duty.standby.as_ref().ok_or_else(missing)
}

impl Pair {
    /// This host is the one that it was before or, at first, the one that it can listen as.
    pub fn listen(
        home: &Home,
        settings: &Standby,
        is_standby: bool,
    ) -> Result<(Pair, TcpListener)> {
        let mut role = Role::load(home)?;
        let known = settings.hosts.iter().position(|own| *own == role.address);
        let places = known.map_or(0..2, |place| place..place + 1);
        let bind = |place: usize| Some((place, TcpListener::bind(&settings.hosts[place]).ok()?));
        let Some((place, listener)) = places.clone().find_map(bind) else {
            let cause = format!("cannot listen on {}", settings.hosts[places].join(" or "));
            return Err(Fault::new(
                cause,
                "one of hosts under [standby] must be this host, with a free port",
            ));
        };
        let key = match is_standby || role.term > 0 {
            true => Key::read(&settings.key_file),
            false => Key::read_or_make(&settings.key_file),
        };
        let pair = Pair::with(home, settings, key, place)?;
        if known.is_none() {
            role.address.clone_from(&settings.hosts[place]);
            role.save(home)?;
        }
        Ok((pair, listener))
    }

    fn with(home: &Home, settings: &Standby, key: io::Result<Key>, place: usize) -> Result<Pair> {
        let lacking = |error| {
            let cause = format!(
                "cannot use {} as the hosts' key: {error}",
                settings.key_file.display()
            );
            Fault::new(
                cause,
                "the primary makes it, in a folder that exists; copy it to the other host",
            )
        };
        Ok(Pair {
            home: home.clone(),
            settings: settings.clone(),
            key: key.map_err(lacking)?,
            place,
        })
    }

    pub fn other(&self) -> &str {
        &self.settings.hosts[1 - self.place]
    }

    /// An address of the site file's, as it is on this host.
    pub fn here(&self, address: String) -> String {
        (self.settings.on_each(&address)).map_or(address, |each| each[self.place].clone())
    }

    fn greet(&self, role: &Role) -> io::Result<(Line, Greeting)> {
        let mut line = Line::connect(self.other(), &self.key)?;
        line.out.send(&role.greeting())?;
        line.input.receive().map(|theirs| (line, theirs))
    }

    /// Why this host, which is not a standby, must write no more.
    fn outranked(&self, role: &Role, theirs: Greeting) -> Option<Fault> {
        let is_rival = theirs.term == role.term && role.term > 0 && !theirs.is_standby;
        (theirs.term > role.term || is_rival).then(|| self.deposed())
    }

    fn deposed(&self) -> Fault {
        Fault::new(
            format!(
                "{} has taken over, or has a newer store, so this host must not write",
                self.other()
            ),
            "`hpcsite standby` makes this host follow it, and keeps a backup of what is here",
        )
    }

    /// Whether this host may start as the primary.
    pub(crate) fn may_lead(&self) -> Result<()> {
        let role = Role::load(&self.home)?;
        match self.greet(&role) {
            Ok((_, theirs)) if !theirs.is_standby && theirs.term == role.term => {
                Err(self.deposed())
            }
            Ok((_, theirs)) => self.outranked(&role, theirs).map_or(Ok(()), Err),
            Err(error) if role.is_followed => Err(Fault::new(
                format!(
                    "cannot tell whether {} has taken over: {error}",
                    self.other()
                ),
                "start it; or, if you know that it is off and was not promoted, run `hpcsite promote --other-is-off` here",
            )),
            Err(_) => Ok(()),
        }
    }

    fn fence(&self) -> Result<()> {
        let host = Standby::host_of(self.other());
        let Some((program, arguments)) = self.settings.fence.split_first() else {
            return Err(Fault::new(
                format!("{host} may still be running, and the site file has no way to fence it"),
                "switch it off and give --other-is-off, or add fence under [standby]",
            ));
        };
        let ran = Command::new(program)
            .args(arguments)
            .arg(host)
            .stdout(io::stderr())
            .status();
        let failed = |how: String| {
            let remedy = "nothing was changed; switch it off yourself, and give --other-is-off";
            Err(Fault::new(
                format!("{program} did not fence {host}: {how}"),
                remedy,
            ))
        };
        match ran {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => failed(status.to_string()),
            Err(error) => failed(error.to_string()),
        }
    }
}

/// Has this host take over, once the other surely has not. The centre or the standby that next
/// looks at the home carries it out.
pub fn promote(home: &Home, site: &Site, other_is_off: bool) -> Result<()> {
    let (settings, role) = (settings(site)?, Role::load(home)?);
    if !home.store().exists() && !Replica::has_commits(home) {
        let remedy = "run `hpcsite standby` here while the primary is up, or restore a backup";
        return Err(Fault::new(
            "this host has never caught up with a primary",
            remedy,
        ));
    }
    // Before the fence, which would switch off the one host that can serve.
    if role.is_standby {
        Store::check_header(&home.store())
            .map_err(|error| Fault::new(error.to_string(), "nothing was changed"))?;
    }
    let pair = match settings.hosts.iter().position(|own| *own == role.address) {
        Some(place) => Pair::with(home, settings, Key::read(&settings.key_file), place)?,
        None => Pair::listen(home, settings, true)?.0,
    };
    // As a standby of no term, so that asking changes nothing there.
    let asking = Role {
        is_standby: true,
        ..Role::default()
    };
    let ask = || pair.greet(&asking).ok().map(|(_, theirs)| theirs);
    let mut theirs = ask();
    let newest = theirs.map_or(0, |theirs| theirs.term);
    // A primary that runs is always ahead, which is no reason not to replace it.
    let is_ahead = theirs.is_some_and(|theirs| theirs.is_standby && theirs.is_ahead);
    if (newest, is_ahead) > (role.term, role.is_ahead) {
        let cause = format!("{} has a newer store than this host", pair.other());
        return Err(Fault::new(
            cause,
            "promote that host; or, to lose what only it has, stop it and empty its home",
        ));
    }
    if !other_is_off && theirs.is_none_or(|theirs| !theirs.is_standby) {
        pair.fence()?;
        theirs = ask();
    }
    if theirs.is_some_and(|theirs| !theirs.is_standby) {
        let cause = format!("{} still answers as the primary", pair.other());
        return Err(Fault::new(
            cause,
            "run `hpcsite down` there, or switch it off",
        ));
    }
    let term = (role.term + 1).to_string();
    belongings::replace(&home.promotion_mark(), term.as_bytes())
        .map_err(unusable(home.promotion_mark()))
}

/// Whether the home is a standby's, and has not been promoted.
pub fn is_standby(home: &Home) -> Result<bool> {
    Ok(Role::load(home)?.is_standby && !home.promotion_mark().exists())
}

/// Makes a promoted home a primary's. Each step can be repeated. The caller has its lock.
pub fn take_over(home: &Home) -> Result<()> {
    let Ok(term) = std::fs::read_to_string(home.promotion_mark()) else {
        return Ok(());
    };
    let role = Role::load(home)?;
    if role.is_standby {
        Replica::open(home)
            .and_then(Replica::finish)
            .map_err(unusable(home.standby_journal()))?;
        let text = Store::open_to_read(&home.store()).and_then(|store| store.site_text());
        if let Some(text) = text
            .map_err(io::Error::other)
            .map_err(unusable(home.store()))?
        {
            home.take_site_file(&text)
                .map_err(unusable(home.site_file()))?;
        }
    }
    let promoted = Role {
        is_standby: false,
        term: term.trim().parse().unwrap_or(role.term + 1),
        is_followed: false,
        ..role
    };
    promoted.save(home)
}
