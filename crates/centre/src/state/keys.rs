//! Links, sign-ins and tokens; and changes that happen once however often they are asked for.

use protocol::{
    AddLink, AddToken, Digest, KeyKind, KeyView, Once, Person, RefusalKind, Reply, Request, Scope,
};
use site::{Seconds, Time};
use store::{Key, NewKey};

use super::submit::check_text;
use super::{Centre, Done, misrouted, refuse};

const LONGEST_LINK: Seconds = Seconds(7 * Seconds::DAY.0);
const LONGEST_TOKEN: Seconds = Seconds(2 * 365 * Seconds::DAY.0);
/// Of each kind, for one user. Beyond it the oldest link or sign-in goes, and a token is refused.
const MOST_KEYS: usize = 100;
/// How long the answer to an idempotency key is kept.
const ANSWERS_LAST: Seconds = Seconds(90 * Seconds::DAY.0);

fn check_lifetime(what: &str, lifetime: Seconds, longest: Seconds) -> Done {
    match (Seconds(1)..=longest).contains(&lifetime) {
        true => Ok(()),
        false => refuse(
            RefusalKind::Invalid,
            format!("a {what} cannot last {lifetime}"),
            format!("give from 1 s to {longest}"),
        ),
    }
}

impl Centre {
    /// `person` is whom the link signs in: the caller, or the user that it names.
    pub(super) fn add_link(&mut self, caller: &Person, link: AddLink, now: Time) -> Done<KeyView> {
        check_lifetime("link", link.lifetime, LONGEST_LINK)?;
        let other = link.user.filter(|user| *user != caller.name);
        let person = other.map_or_else(|| caller.clone(), |user| self.host.person_named(user));
        self.add_key(link.digest, KeyKind::Link, person, link.lifetime, now)
    }

    /// Signs someone in whom a link or an identity provider has vouched for.
    pub fn add_session(&mut self, digest: Digest, person: Person, now: Time) -> Done<KeyView> {
        self.add_key(
            digest,
            KeyKind::Session,
            person,
            self.site().portal.session,
            now,
        )
    }

    /// Spends a link on a sign-in.
    pub fn redeem(&mut self, link: Digest, session: Digest, now: Time) -> Done<KeyView> {
        let Some(key) = self.key(link, KeyKind::Link, now)? else {
            return refuse(
                RefusalKind::Denied,
                "this link has been used, or is too old",
                "run `hpcsite login` for another",
            );
        };
        self.store.delete_key(key.view.id)?;
        self.add_session(session, key.person, now)
    }

    pub fn sign_out(&mut self, session: Digest, now: Time) -> Done {
        let key = self.key(session, KeyKind::Session, now)?;
        Ok(key.map_or(Ok(()), |key| self.store.delete_key(key.view.id))?)
    }

    pub fn key(&self, digest: Digest, kind: KeyKind, now: Time) -> Done<Option<Key>> {
        Ok(self.store.key(digest, now)?.filter(|key| key.kind == kind))
    }

    fn add_key(
        &mut self,
        digest: Digest,
        kind: KeyKind,
        person: Person,
        lifetime: Seconds,
        now: Time,
    ) -> Done<KeyView> {
        let earlier = self.keys_before(digest, kind, &person, now)?;
        for key in earlier.iter().rev().skip(MOST_KEYS - 1) {
            self.store.delete_key(key.view.id)?;
        }
        let key = NewKey {
            digest,
            kind,
            person,
            name: String::new(),
            scopes: Scope::ALL.into(),
            expires: now + lifetime,
        };
        Ok(self.store.add_key(key, now)?)
    }

    /// Someone's keys of one kind, if `digest` is free for another.
    fn keys_before(
        &self,
        digest: Digest,
        kind: KeyKind,
        person: &Person,
        now: Time,
    ) -> Done<Vec<Key>> {
        if self.store.key(digest, now)?.is_some() {
            return refuse(
                RefusalKind::Conflict,
                "that secret is in use",
                "make another",
            );
        }
        let mut keys = self.store.keys(Some(&person.name), now)?;
        keys.retain(|key| key.kind == kind);
        Ok(keys)
    }

    pub(super) fn add_token(
        &mut self,
        caller: &Person,
        token: AddToken,
        now: Time,
    ) -> Done<KeyView> {
        let AddToken {
            digest,
            name,
            mut scopes,
            lifetime,
        } = token;
        check_lifetime("token", lifetime, LONGEST_TOKEN)?;
        check_text("name", name.len())?;
        scopes.sort();
        scopes.dedup();
        if name.trim().is_empty() || scopes.is_empty() {
            return refuse(
                RefusalKind::Invalid,
                "a token needs a name and a scope",
                "say what it is for, and choose what it may do",
            );
        }
        if self.keys_before(digest, KeyKind::Token, caller, now)?.len() >= MOST_KEYS {
            return refuse(
                RefusalKind::Limit,
                format!("you have {MOST_KEYS} tokens"),
                "revoke some",
            );
        }
        let key = NewKey {
            digest,
            kind: KeyKind::Token,
            person: caller.clone(),
            name,
            scopes,
            expires: now + lifetime,
        };
        Ok(self.store.add_key(key, now)?)
    }

    pub(super) fn tokens(&self, caller: &Person, now: Time) -> Done<Vec<KeyView>> {
        let whose = Some(&caller.name).filter(|_| !self.is_administrator(caller));
        let keys = self.store.keys(whose, now)?.into_iter();
        Ok(keys
            .filter(|key| key.kind == KeyKind::Token)
            .map(|key| key.view)
            .collect())
    }

    pub(super) fn revoke_token(&mut self, caller: &Person, id: u64, now: Time) -> Done {
        match self.tokens(caller, now)?.iter().any(|token| token.id == id) {
            true => Ok(self.store.delete_key(id)?),
            false => refuse(
                RefusalKind::Missing,
                format!("you have no token {id}"),
                "`hpcsite token list` shows them",
            ),
        }
    }

    /// The answer is stored in the commit of the change itself. A refusal is not, so the same key
    /// may be tried again.
    pub(super) fn once(&mut self, caller: &Person, once: Once, now: Time) -> Done<Reply> {
        let Once {
            key,
            fingerprint,
            request,
        } = once;
        if matches!(request, Request::Once(_) | Request::Submission(_)) {
            return misrouted();
        }
        if !(1..=255).contains(&key.len()) {
            return refuse(
                RefusalKind::Invalid,
                "an idempotency key has from 1 to 255 bytes",
                "use a random UUID",
            );
        }
        self.store.forget_answers_before(now - ANSWERS_LAST)?;
        match self.store.answer(&caller.name, &key)? {
            Some((asked, Some(reply))) if asked == fingerprint => Ok(reply),
            Some((asked, None)) if asked == fingerprint => refuse(
                RefusalKind::Conflict,
                "this was done before hpcsite was upgraded",
                "there is nothing to repeat",
            ),
            Some(_) => refuse(
                RefusalKind::Conflict,
                "this idempotency key was used for something else",
                "give each change a key of its own; in a browser, load the page again",
            ),
            None => {
                let reply = self.change(caller, request, now)?;
                self.store
                    .put_answer(&caller.name, &key, fingerprint, &reply, now)?;
                Ok(reply)
            }
        }
    }
}
