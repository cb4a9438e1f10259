//! How any other thread reaches the state: a client's, the follower's or the portal's.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use node::monitor::Monitor;
use protocol::wire::WireError;
use protocol::{
    Digest, KeyKind, KeyView, Me, Operation, Person, Refusal, RefusalKind, Reply, Request,
};
use site::{Site, Time, UserName};
use store::Store;

use super::errands::{Errand, Recent};
use super::readers::Readers;
use super::stewards::Worries;
use super::{Call, Error, Input};
use crate::state::is_errand;
use crate::{Answer, Centre, Fault, Host};

const LOOK_FOR_HANG_UP: Duration = Duration::from_millis(250);
const FIRST_HUMAN_UID: u32 = 1000;

pub type Response = Result<Reply, Refusal>;

#[derive(Clone)]
pub struct Door {
    inputs: Sender<Input>,
    pub(super) readers: Arc<Readers>,
    host: Host,
    pub(super) recent: Arc<Recent>,
    pub(super) monitor: Arc<Mutex<Monitor>>,
    pub(super) loads: super::loads::Collector,
    pub(super) worries: Arc<Worries>,
}

/// Someone who has shown a sign-in or a token.
#[derive(Clone, Debug)]
pub struct Bearer {
    pub person: Person,
    pub me: Me,
    pub key: KeyView,
}

fn stopping() -> Refusal {
    Refusal::new(
        RefusalKind::Unavailable,
        "the centre is stopping",
        "try again when it is up",
    )
}

/// No identity provider may name one. Some have high numbers, as Debian's `slurm` and `nobody` do.
fn is_system_account(account: &nix::unistd::User) -> bool {
    let shuts_out = |name| account.shell.ends_with(name);
    account.uid.as_raw() < FIRST_HUMAN_UID || shuts_out("nologin") || shuts_out("false")
}

impl Door {
    pub(super) fn new(inputs: Sender<Input>, store: PathBuf, host: Host) -> Door {
        Door {
            inputs,
            readers: Arc::new(Readers::new(store)),
            host,
            recent: Arc::default(),
            monitor: Arc::default(),
            loads: Default::default(),
            worries: Arc::default(),
        }
    }

    /// Performs an operation for someone whose identity has been proved.
    pub fn call<O: Operation>(&self, caller: &Person, operation: O) -> Result<O::Reply, Refusal> {
        let reply = self
            .respond(caller, operation.into(), || false)
            .map_err(|_| stopping())??;
        O::reply(reply).ok_or_else(stopping)
    }

    pub(super) fn respond(
        &self,
        caller: &Person,
        request: Request,
        has_hung_up: impl Fn() -> bool,
    ) -> Result<Response, WireError> {
        let awaited = match &request {
            Request::Await(wait) => Some(wait.job),
            _ => None,
        };
        if matches!(request, Request::GetReceipt(_)) {
            self.loads.catch_up();
        }
        let errand = is_errand(&request).then(|| request.clone());
        let (answer, answered) = mpsc::channel();
        let call = Call {
            caller: caller.clone(),
            request,
            answer,
        };
        self.inputs
            .send(Input::Call(call))
            .map_err(|_| WireError::Closed)?;
        loop {
            match answered.recv_timeout(LOOK_FOR_HANG_UP) {
                Ok(Ok(Answer::Now(reply))) => return Ok(Ok(reply)),
                Ok(Ok(Answer::Deferred(read))) => {
                    return Ok(self.readers.with(read).map_err(Refusal::from));
                }
                Ok(Ok(Answer::Errand(viewer, site))) => {
                    return Ok(Errand {
                        door: self,
                        caller,
                        viewer,
                        site,
                    }
                    .run(errand.ok_or(WireError::Closed)?));
                }
                Ok(Err(refusal)) => return Ok(Err(refusal)),
                Err(RecvTimeoutError::Disconnected) => return Err(WireError::Closed),
                Ok(Ok(Answer::NotYet(_))) | Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(job) = awaited.filter(|_| has_hung_up()) {
                let _ = self.inputs.send(Input::HungUp(caller.clone(), job));
                return Err(WireError::Closed);
            }
        }
    }

    /// Does something on the state's thread, and returns its result once that is committed.
    pub(super) fn change<T: Send + 'static>(
        &self,
        task: impl FnOnce(&mut Centre, Time) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Refusal> {
        let ((give, result), (done, committed)) = (mpsc::channel(), mpsc::channel());
        let task = Box::new(move |centre: &mut Centre, now| {
            task(centre, now).map(|value| drop(give.send(value)))
        });
        self.inputs
            .send(Input::Task(task, done))
            .map_err(|_| stopping())?;
        committed.recv().map_err(|_| stopping())??;
        result.recv().map_err(|_| stopping())
    }

    /// Reads what has been committed, on the state's thread.
    pub(crate) fn look<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Centre, Time) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let (give, result) = mpsc::channel();
        let look = Box::new(move |centre: &Centre, now| drop(give.send(look(centre, now))));
        self.inputs
            .send(Input::Look(look))
            .map_err(|_| stopping())?;
        result.recv().map_err(|_| stopping())
    }

    /// Raises an alarm, and does not wait for its commit.
    pub(crate) fn raise_unawaited(&self, matter: String, text: String) {
        let task =
            Box::new(move |centre: &mut Centre, now| Ok(centre.sound_alarm(matter, text, now)?));
        let _ = self.inputs.send(Input::Task(task, mpsc::channel().0));
    }

    /// Ends the daemon before its next commit.
    pub(crate) fn halt(&self, why: impl Into<Error>) {
        let _ = self.inputs.send(Input::Halt(why.into()));
    }

    /// Reads the store on this thread.
    pub(super) fn read<T>(
        &self,
        read: impl FnOnce(&Store) -> store::Result<T>,
    ) -> Result<T, Refusal> {
        Ok(self.readers.with(read).map_err(Fault::from)?)
    }

    pub(super) fn monitor(&self) -> MutexGuard<'_, Monitor> {
        self.monitor.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn home(&self) -> &std::path::Path {
        let store = &self.readers.path;
        store.parent().unwrap_or(store)
    }

    pub(super) fn owner(&self) -> &Person {
        &self.host.owner
    }

    /// The site as it is now, and who holds this key, if anyone does.
    pub fn identify(
        &self,
        key: Option<(KeyKind, Digest)>,
    ) -> Result<(Arc<Site>, Option<Bearer>), Refusal> {
        let (site, bearer) = self.look(move |centre, now| {
            let found = key.map_or(Ok(None), |(kind, digest)| centre.key(digest, kind, now));
            let bearer = |key: store::Key| Bearer {
                me: centre.me(&key.person),
                person: key.person,
                key: key.view,
            };
            found.map(|key| (centre.site().clone(), key.map(bearer)))
        })??;
        // A key dies with its account, so that it is no key to whoever gets that number next.
        let is_current = |Bearer { person, .. }: &Bearer| {
            person.is_guest()
                || super::person(person.uid, person.gid).is_ok_and(|now| now == *person)
        };
        Ok((site, bearer.filter(is_current)))
    }

    pub(super) fn person_named(&self, name: UserName) -> Person {
        self.host.person_named(name)
    }

    /// Signs in someone whom an identity provider has named.
    pub fn admit(&self, name: UserName, session: Digest) -> Result<KeyView, Refusal> {
        let account = nix::unistd::User::from_name(name.as_str()).ok().flatten();
        if account.as_ref().is_some_and(is_system_account) {
            let cause = format!("{name} is a system account, which cannot sign in this way");
            return Err(Refusal::new(
                RefusalKind::Denied,
                cause,
                "run `hpcsite login` as that user",
            ));
        }
        let person = self.person_named(name);
        self.change(move |centre, now| centre.add_session(session, person, now))
    }

    pub fn redeem(&self, link: Digest, session: Digest) -> Result<KeyView, Refusal> {
        self.change(move |centre, now| centre.redeem(link, session, now))
    }

    pub fn sign_out(&self, session: Digest) -> Result<(), Refusal> {
        self.change(move |centre, now| centre.sign_out(session, now))
    }
}
