//! The primary's side: sending each commit's pages to the standby.
//!
//! A standby that connects first gets the pieces of the store's file that differ from its own. The
//! file changes meanwhile, so it then gets every page that has been written since before that began,
//! and only all of this together is its first commit.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use protocol::StandbyStatus;
use store::{Pages, Store};

use super::files::Files;
use super::line::{self, Down, Greeting, Holdings, Input, Line, Output};
use super::{Fault, Pair, Role};
use crate::daemon::{Door, log};

/// A standby that is further behind is dropped, and catches up afresh.
const MOST_UNSENT_PAGES: usize = 64 << 10;
const BEAT: Duration = Duration::from_millis(500);
const ASK_EVERY: Duration = Duration::from_secs(2);
/// How long a standby may be away before that is an alarm.
const ALARM_AFTER: Duration = Duration::from_secs(60);
const MOST_CALLERS: usize = 16;

/// Counts the commits that the standby must have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u64);

pub struct Feed {
    pub pair: Pair,
    state: Mutex<State>,
    changed: Condvar,
    /// Never closed: that would drop SQLite's locks, which belong to the whole process.
    store: OnceLock<&'static File>,
}

struct State {
    role: Role,
    /// Counts connections. Only the latest is served.
    connection: u64,
    link: Link,
    unsent: Pages,
    committed: Mark,
    stored: Mark,
    /// When the commits that it lacks were made, or some of them; the first always.
    lacking: VecDeque<(Mark, Instant)>,
    away_since: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Away,
    /// Until the state's thread has started its tap.
    Asked,
    CatchingUp,
    Following,
}

impl State {
    fn lag(&self) -> Duration {
        let oldest = self.lacking.front();
        oldest.map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }

    fn set(&mut self, link: Link) {
        if std::mem::replace(&mut self.link, link) == Link::Following {
            self.away_since = Instant::now();
        }
    }
}

impl Feed {
    pub fn start(pair: Pair, listener: TcpListener, door: &Door) -> Result<Arc<Feed>, Fault> {
        let mut role = Role::load(&pair.home)?;
        if !std::mem::replace(&mut role.is_ahead, true) {
            role.save(&pair.home)?;
        }
        let state = State {
            role,
            connection: 0,
            link: Link::Away,
            unsent: Pages::default(),
            // The standby may lack what the last centre here did.
            committed: Mark(1),
            stored: Mark(0),
            lacking: [(Mark(1), Instant::now())].into(),
            away_since: Instant::now(),
        };
        let feed = Arc::new(Feed {
            pair,
            state: Mutex::new(state),
            changed: Condvar::new(),
            store: OnceLock::new(),
        });
        let [(listening, one), (watching, other)] = [(); 2].map(|()| (feed.clone(), door.clone()));
        let started = thread::Builder::new().spawn(move || listening.accept(&listener, &one));
        (started.and_then(|_| thread::Builder::new().spawn(move || watching.watch(&other))))
            .map_err(|error| {
                Fault::new(
                    format!("cannot start a thread: {error}"),
                    "free some memory",
                )
            })?;
        Ok(feed)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait(
        &self,
        most: Duration,
        mut is_ready: impl FnMut(&State) -> bool,
    ) -> MutexGuard<'_, State> {
        let waited = self
            .changed
            .wait_timeout_while(self.state(), most, |state| !is_ready(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// For the state's thread, after each commit or rollback.
    pub fn publish(&self, store: &Store) -> Mark {
        let mut state = self.state();
        if state.link == Link::Asked {
            (state.unsent, state.link) = (Pages::default(), Link::CatchingUp);
            store.stop_tap();
            store.start_tap(&self.pair.home.store()).unwrap_or_else(log);
        }
        let has_room = state.link != Link::Away && state.unsent.pages.len() < MOST_UNSENT_PAGES;
        match store.take_pages().filter(|_| has_room) {
            Some(Pages { pages, length }) => {
                state.unsent.pages.extend(pages);
                state.unsent.length = length;
            }
            None => {
                store.stop_tap();
                state.unsent = Pages::default();
                state.set(Link::Away);
            }
        }
        let mark = Mark(store.commits() + 1);
        if std::mem::replace(&mut state.committed, mark) < mark && state.lacking.len() < 4096 {
            state.lacking.push_back((mark, Instant::now()));
        }
        self.changed.notify_all();
        state.committed
    }

    /// Whether the standby has this commit, after waiting for one that is following.
    pub fn has(&self, mark: Mark, patience: Duration) -> bool {
        let is_settled = |state: &State| state.stored >= mark || state.link != Link::Following;
        self.wait(patience, is_settled).stored >= mark
    }

    /// For a centre that will write no more, and whose standby has everything.
    pub fn hand_over(&self) {
        self.amend_role(|role| role.is_ahead = false)
            .err()
            .into_iter()
            .for_each(log);
    }

    /// Until a standby has caught up once, there is none to wait for.
    pub fn is_followed(&self) -> bool {
        self.state().role.is_followed
    }

    /// For how long changes have not been reaching it.
    pub fn held_up_for(&self) -> Duration {
        let state = self.state();
        match state.link {
            Link::Following => state.lag(),
            _ => state.away_since.elapsed(),
        }
    }

    pub fn status(&self, lossless: bool) -> StandbyStatus {
        let state = self.state();
        StandbyStatus {
            host: self.pair.other().to_owned(),
            following: state.link == Link::Following,
            lag_ms: state.lag().as_millis() as u64,
            lossless: lossless && state.role.is_followed,
        }
    }

    /// While the standby is away, it may have been promoted.
    fn watch(&self, door: &Door) {
        let mut alarmed = None;
        loop {
            thread::sleep(ASK_EVERY);
            let state = self.state();
            let (role, link, since) = (state.role.clone(), state.link, state.away_since);
            drop(state);
            if link == Link::Following {
                continue;
            }
            let theirs = self.pair.greet(&role).ok();
            if let Some(fault) = theirs.and_then(|(_, theirs)| self.pair.outranked(&role, theirs)) {
                return door.halt(fault);
            }
            if since.elapsed() > ALARM_AFTER && alarmed.replace(since) != Some(since) {
                let text = format!("the standby, {}, is not following", self.pair.other());
                door.raise_unawaited(format!("standby {}", site::Time::now().0), text);
            }
        }
    }

    fn accept(self: Arc<Feed>, listener: &TcpListener, door: &Door) {
        let callers = Arc::new(());
        for stream in listener.incoming().flatten() {
            let (feed, door, caller) = (self.clone(), door.clone(), callers.clone());
            if Arc::strong_count(&callers) <= MOST_CALLERS {
                let _ = thread::Builder::new()
                    .spawn(move || (feed.answer(stream, &door), drop(caller)));
            }
        }
    }

    fn amend_role(&self, amend: impl FnOnce(&mut Role)) -> io::Result<Role> {
        let mut state = self.state();
        let mut role = state.role.clone();
        amend(&mut role);
        if role != state.role {
            role.save(&self.pair.home).map_err(io::Error::other)?;
            state.role = role.clone();
        }
        Ok(role)
    }

    fn answer(&self, stream: TcpStream, door: &Door) -> io::Result<()> {
        let Line { mut input, mut out } = Line::over(stream, &self.pair.key, false)?;
        let theirs: Greeting = input.receive()?;
        let mut role = self.state().role.clone();
        // One of the same term that is no standby is only asking whether it may start.
        if theirs.term > role.term {
            door.halt(self.pair.deposed());
        } else if theirs.is_standby {
            role = self.amend_role(|role| role.term = role.term.max(1))?;
        }
        out.send(&role.greeting())?;
        input.set_patience(line::LONG_PATIENCE)?;
        let holdings = input.receive()?;
        let mut state = self.state();
        state.connection += 1;
        state.set(Link::Asked);
        let connection = state.connection;
        drop(state);
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, || {
                let Err(error) = self.hear(&mut input, connection);
                log(format_args!("lost the standby: {error}"));
                input.hang_up();
                let mut state = self.state();
                if state.connection == connection {
                    state.set(Link::Away);
                }
                self.changed.notify_all();
            })?;
            self.send(out, holdings, connection, door)
        })
    }

    fn hear(&self, input: &mut Input, connection: u64) -> io::Result<std::convert::Infallible> {
        loop {
            let stored = Mark(input.receive()?);
            let mut state = self.current(self.state(), connection)?;
            if state.link == Link::CatchingUp {
                log(format_args!("{} has caught up", self.pair.other()));
                state.set(Link::Following);
            } else {
                // Its first commit may be a whole store, which it has written by now.
                input.set_patience(line::PATIENCE)?;
            }
            state.stored = stored;
            state.lacking.retain(|&(mark, _)| mark > stored);
            self.changed.notify_all();
        }
    }

    fn current<'a>(
        &self,
        state: MutexGuard<'a, State>,
        connection: u64,
    ) -> io::Result<MutexGuard<'a, State>> {
        let is_current = state.connection == connection && state.link != Link::Away;
        (is_current.then_some(state))
            .ok_or_else(|| io::Error::other("it fell too far behind, or connected again"))
    }

    fn send(
        &self,
        mut out: Output,
        holdings: Holdings,
        connection: u64,
        door: &Door,
    ) -> io::Result<()> {
        // Looks are answered after the turn's commit has been published.
        let await_turn = || door.look(|_, _| ()).map_err(io::Error::other);
        await_turn()?;
        let store = match self.store.get() {
            Some(&store) => store,
            None => {
                let store = Box::leak(Box::new(File::open(self.pair.home.store())?));
                *self.store.get_or_init(|| store)
            }
        };
        let mut replaces_some = false;
        for (index, piece) in line::pieces(store).enumerate() {
            let (offset, bytes, digest) = piece?;
            if holdings.pieces.get(index) != Some(&digest) {
                replaces_some |= index < holdings.pieces.len();
                let bytes = bytes.into();
                out.put(&Down::Write { offset, bytes })?;
            }
        }
        // What differs may be damage, and the standby's may be the only good copy.
        if replaces_some && let Err(error) = Store::examine(&self.pair.home.store(), true) {
            let why = io::Error::other(error.to_string());
            if error.is_damage() {
                door.halt(error);
            }
            return Err(why);
        }
        let mut files = Files::held(holdings.files);
        while files.send_some(self.pair.home.path(), &mut out)? {}
        await_turn()?;
        self.amend_role(|role| role.is_followed = true)?;
        let (mut is_busy, mut sent) = (true, Mark::default());
        loop {
            let pause = if is_busy { Duration::ZERO } else { BEAT };
            let state = self.wait(pause, |state| state.committed > sent);
            let mut state = self.current(state, connection)?;
            let pages = std::mem::take(&mut state.unsent.pages);
            sent = state.committed;
            let commit = Down::Commit {
                number: sent.0,
                length: state.unsent.length,
                lag_ms: state.lag().as_millis() as u64,
            };
            drop(state);
            for (offset, page) in pages {
                let bytes = page.into();
                out.put(&Down::Write { offset, bytes })?;
            }
            out.send(&commit)?;
            is_busy = files.send_some(self.pair.home.path(), &mut out)?;
        }
    }
}
