//! Links, sign-ins and tokens, and the answers given under idempotency keys.

use protocol::{Digest, KeyKind, KeyView, Person, Reply, Scope};
use rusqlite::{Row, params};
use site::{Time, UserName};

use crate::column::{Columns, Json, Unsigned, Word};
use crate::{Result, Store};

const SELECT: &str = "SELECT id, kind, user, uid, gid, name, scopes, created, expires FROM keys";

#[derive(Clone, Debug)]
pub struct Key {
    pub kind: KeyKind,
    pub person: Person,
    pub view: KeyView,
}

#[derive(Clone, Debug)]
pub struct NewKey {
    pub digest: Digest,
    pub kind: KeyKind,
    pub person: Person,
    pub name: String,
    pub scopes: Vec<Scope>,
    pub expires: Time,
}

fn read(row: &Row) -> rusqlite::Result<Key> {
    Ok(Key {
        kind: row.word(1)?,
        person: Person {
            name: row.text(2)?,
            uid: row.get(3)?,
            gid: row.get(4)?,
        },
        view: KeyView {
            id: row.unsigned(0)?,
            user: row.text(2)?,
            name: row.get(5)?,
            scopes: row.json(6)?,
            created: Time(row.get(7)?),
            expires: Time(row.get(8)?),
        },
    })
}

impl Store {
    /// Also forgets the keys that have expired.
    pub fn add_key(&self, key: NewKey, now: Time) -> Result<KeyView> {
        let NewKey {
            digest,
            kind,
            person,
            name,
            scopes,
            expires,
        } = key;
        self.write("DELETE FROM keys WHERE expires <= ?1", [now.0])?;
        self.write(
            "INSERT INTO keys VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
            params![
                digest.0,
                Word(kind),
                person.name.as_str(),
                person.uid,
                person.gid,
                name,
                Json(&scopes),
                now.0,
                expires.0
            ],
        )?;
        let id = self.db.last_insert_rowid().unsigned_abs();
        Ok(KeyView {
            id,
            user: person.name,
            name,
            scopes,
            created: now,
            expires,
        })
    }

    /// Unless it has expired.
    pub fn key(&self, digest: Digest, now: Time) -> Result<Option<Key>> {
        let sql = format!("{SELECT} WHERE digest = ?1 AND expires > ?2");
        Ok(self.all(&sql, params![digest.0, now.0], read)?.pop())
    }

    /// The keys of one user or of everyone that have not expired, oldest first.
    pub fn keys(&self, user: Option<&UserName>, now: Time) -> Result<Vec<Key>> {
        let whose = crate::equal_if_given("user", "?1", user.is_some());
        let sql = format!("{SELECT} WHERE {whose} AND expires > ?2 ORDER BY id");
        self.all(&sql, params![user.map(UserName::as_str), now.0], read)
    }

    pub fn delete_key(&self, id: u64) -> Result<()> {
        self.write("DELETE FROM keys WHERE id = ?1", [Unsigned(id)])
    }

    /// What was asked under a key, and the reply unless an older version wrote it another way.
    pub fn answer(&self, user: &UserName, key: &str) -> Result<Option<(Digest, Option<Reply>)>> {
        let sql = "SELECT fingerprint, reply FROM answers WHERE user = ?1 AND key = ?2";
        let found = self.all(sql, [user.as_str(), key], |row| {
            Ok((Digest(row.get(0)?), row.json(1).ok()))
        })?;
        Ok(found.into_iter().next())
    }

    pub fn put_answer(
        &self,
        user: &UserName,
        key: &str,
        fingerprint: Digest,
        reply: &Reply,
        now: Time,
    ) -> Result<()> {
        self.write(
            "INSERT INTO answers VALUES (?1, ?2, ?3, ?4, ?5)",
            params![user.as_str(), key, fingerprint.0, now.0, Json(reply)],
        )
    }

    pub fn forget_answers_before(&self, time: Time) -> Result<()> {
        self.write("DELETE FROM answers WHERE at < ?1", [time.0])
    }
}
