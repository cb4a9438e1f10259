//! The standby's side: taking in what the primary sends, until it is promoted.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use site::{Site, Time};
use store::Store;
use tempfile::NamedTempFile;

use super::line::{self, Down, Greeting, Holdings, Line};
use super::replica::Replica;
use super::{Fault, Pair, Result, Role, unusable};
use crate::daemon::{Lock, log};
use crate::{Home, backup, belongings};

const TICK: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_millis(300);

/// What a running standby knows, for `hpcsite status`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct News {
    pub pid: u32,
    pub primary: String,
    /// It is connected, and has caught up.
    pub following: bool,
    /// How far behind it was when it last heard, and when that was.
    pub lag_ms: Option<u64>,
    pub heard: Option<Time>,
    /// Of two standbys, the one with the higher term has the newer store, or else the one that
    /// was the primary.
    pub term: u64,
    pub was_primary: bool,
    /// Why it is not following.
    pub trouble: Option<String>,
    /// Why it could not take over, however well it follows.
    pub unfit: Option<String>,
}

impl News {
    /// `None` unless a standby is running in the home.
    pub fn of(home: &Home) -> Option<News> {
        let news: News = serde_json::from_slice(&fs::read(home.standby_news()).ok()?).ok()?;
        (home.holder().ok()?? == news.pid.cast_signed()).then_some(news)
    }
}

/// Returns once the home has been promoted. Its threads go on, so the process must then be
/// replaced, which loses nothing at any moment. `stepped_down` is called once it is a standby.
pub fn follow(_: &Lock, home: &Home, site: &Site, stepped_down: impl FnOnce()) -> Result<()> {
    let (pair, listener) = Pair::listen(home, super::settings(site)?, true)?;
    step_down(home)?;
    stepped_down();
    let news = Arc::new(Mutex::new(News {
        pid: std::process::id(),
        primary: pair.other().to_owned(),
        ..News::default()
    }));
    let (for_callers, shared) = (pair.clone(), news.clone());
    let started = thread::Builder::new().spawn(move || for_callers.tell_role(&listener));
    (started.and_then(|_| thread::Builder::new().spawn(move || pair.keep_following(&shared))))
        .map_err(|error| {
            Fault::new(
                format!("cannot start a thread: {error}"),
                "free some memory",
            )
        })?;
    let (mut written, mut at) = (News::default(), Instant::now());
    while !home.promotion_mark().exists() {
        let mut now = news.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let role = Role::load(home).unwrap_or_default();
        (now.term, now.was_primary) = (role.term, role.was_primary);
        now.unfit = Store::check_header(&home.store())
            .err()
            .map(|why| why.to_string());
        if now != written
            && (at.elapsed() > TICK * 10 || now.following != written.following || written.pid == 0)
        {
            let draft = home.standby_news().with_extension("new");
            let _ = fs::write(&draft, serde_json::to_vec(&now).unwrap_or_default())
                .and_then(|()| fs::rename(draft, home.standby_news()));
            (written, at) = (now, Instant::now());
        }
        thread::sleep(TICK);
    }
    let _ = fs::remove_file(home.standby_news());
    Ok(())
}

/// What a former primary has may never have reached the other host, so it is kept.
fn step_down(home: &Home) -> Result<()> {
    let role = Role::load(home)?;
    if role.is_standby {
        return Ok(());
    }
    let files = home.store_files();
    match backup::examine(home) {
        Ok(0) => {}
        Ok(_) => {
            let file = backup::precaution(home, "before-standby")?;
            log(format_args!("what this host had is in {}", file.display()));
            // As it closes, SQLite moves its log into the file.
            Store::open(&home.store())
                .map_err(io::Error::other)
                .map_err(unusable(home.store()))?;
        }
        Err(error) if error.is_damage() => {
            drop(home.set_aside(&files).map_err(unusable(home.store()))?)
        }
        Err(error) => return Err(unusable(home.store())(io::Error::other(error))),
    }
    home.set_aside(&files[1..])
        .map_err(unusable(home.store()))?;
    for mark in [
        home.promotion_mark(),
        home.restore_mark(),
        home.damage_mark(),
    ] {
        let _ = fs::remove_file(mark);
    }
    let (is_standby, was_primary) = (true, home.store().exists());
    Role {
        is_standby,
        was_primary,
        ..role
    }
    .save(home)
}

impl Pair {
    fn tell_role(&self, listener: &TcpListener) {
        for stream in listener.incoming().flatten() {
            let _ = Line::over(stream, &self.key, false).and_then(|mut line| {
                line.input.receive::<Greeting>()?;
                // One that has been promoted is about to say so itself.
                let role = Role::load(&self.home)
                    .ok()
                    .filter(|_| !self.home.promotion_mark().exists());
                role.map_or(Ok(()), |role| line.out.send(&role.greeting()))
            });
        }
    }

    fn keep_following(&self, news: &Mutex<News>) {
        let news = || news.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let Err(error) = self.take_in(&mut |lag_ms| {
                let mut news = news();
                if !std::mem::replace(&mut news.following, true) {
                    log(format_args!("following {}", self.other()));
                }
                (news.lag_ms, news.heard, news.trouble) = (Some(lag_ms), Some(Time::now()), None);
            });
            let trouble = Some(error.to_string());
            if news().trouble != trouble {
                log(format_args!("cannot follow {}: {error}", self.other()));
            }
            let mut known = news();
            (known.following, known.trouble) = (false, trouble);
            drop(known);
            thread::sleep(RETRY);
        }
    }

    /// For as long as one connection lasts.
    fn take_in(&self, heard: &mut dyn FnMut(u64)) -> io::Result<std::convert::Infallible> {
        let (home, role) = (
            self.home.path(),
            Role::load(&self.home).map_err(io::Error::other)?,
        );
        let (
            mut line,
            Greeting {
                term, is_standby, ..
            },
        ) = self.greet(&role)?;
        if is_standby {
            return Err(io::Error::other(
                "it is a standby too; promote one of the two",
            ));
        }
        if term < role.term {
            return Err(io::Error::other("its store is older than this host's"));
        }
        let mut replica = Replica::open(&self.home)?;
        let store = File::open(self.home.store()).ok();
        let pieces = store
            .iter()
            .flat_map(line::pieces)
            .map(|piece| Ok(piece?.2));
        let stamped =
            |(name, found): (String, fs::Metadata)| Ok((name, (found.len(), found.modified()?)));
        line.out.send(&Holdings {
            pieces: pieces.collect::<io::Result<_>>()?,
            files: (belongings::list(home)?.into_iter().map(stamped)).collect::<io::Result<_>>()?,
        })?;
        line.input.set_patience(line::LONG_PATIENCE)?;
        let (mut file, mut stored, draft) = (None, role, || NamedTempFile::new_in(home));
        loop {
            match line.input.receive()? {
                Down::Write { offset, bytes } => replica.write(offset, &bytes.0)?,
                Down::Commit {
                    number,
                    length,
                    lag_ms,
                } => {
                    // Only now is its store that of this term.
                    replica.commit(length, || {
                        if (stored.term, stored.was_primary) != (term, false) {
                            (stored.term, stored.was_primary, stored.is_ahead) =
                                (term, false, false);
                            stored.save(&self.home).map_err(io::Error::other)?;
                        }
                        line.out.send(&number)
                    })?;
                    line.input.set_patience(line::PATIENCE)?;
                    heard(lag_ms);
                }
                Down::Piece(bytes) => {
                    let so_far = file.take().map_or_else(draft, Ok)?;
                    file.insert(so_far).write_all(&bytes.0)?;
                }
                Down::File(name, (_, modified)) => {
                    let whole = file.take().map_or_else(draft, Ok)?;
                    whole.as_file().set_modified(modified)?;
                    whole.as_file().sync_all()?;
                    whole.persist(belongings::place(home, &name)?)?;
                }
                Down::Removed(name) => drop(fs::remove_file(belongings::place(home, &name)?)),
            }
        }
    }
}
