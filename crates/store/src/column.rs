//! How values of other crates go into columns and come out of them.

use std::str::FromStr;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Row, ToSql};
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};

pub struct Json<T>(pub T);

/// A variant without data, under its serde name.
pub struct Word<T>(pub T);

/// Text that is parsed, and so checked, as it is read.
pub struct Text<T>(pub T);

/// An id or a count, which SQLite keeps signed.
pub struct Unsigned(pub u64);

fn unstorable(error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::ToSqlConversionFailure(error.into())
}

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        serde_json::to_string(&self.0)
            .map(Into::into)
            .map_err(unstorable)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?)
            .map(Json)
            .map_err(FromSqlError::other)
    }
}

impl<T: Serialize> ToSql for Word<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let quoted = serde_json::to_string(&self.0).map_err(unstorable)?;
        Ok(quoted.trim_matches('"').to_owned().into())
    }
}

impl<T: DeserializeOwned> FromSql for Word<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let word = T::deserialize(value.as_str()?.into_deserializer());
        word.map(Word)
            .map_err(|error: serde::de::value::Error| FromSqlError::other(error))
    }
}

impl<T: FromStr<Err: std::error::Error + Send + Sync + 'static>> FromSql for Text<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value
            .as_str()?
            .parse()
            .map(Text)
            .map_err(FromSqlError::other)
    }
}

/// Values past `i64::MAX` can only be ids that someone typed, and match no row.
impl ToSql for Unsigned {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(i64::try_from(self.0).unwrap_or(i64::MAX).into())
    }
}

/// Shorthands for reading the wrappers above.
pub trait Columns {
    fn json<T: DeserializeOwned>(&self, index: usize) -> rusqlite::Result<T>;
    fn word<T: DeserializeOwned>(&self, index: usize) -> rusqlite::Result<T>;
    fn text<T>(&self, index: usize) -> rusqlite::Result<T>
    where
        Text<T>: FromSql;
    fn text_or_null<T>(&self, index: usize) -> rusqlite::Result<Option<T>>
    where
        Text<T>: FromSql;
    fn unsigned(&self, index: usize) -> rusqlite::Result<u64>;
    fn unsigned_or_null(&self, index: usize) -> rusqlite::Result<Option<u64>>;
}

impl Columns for Row<'_> {
    fn json<T: DeserializeOwned>(&self, index: usize) -> rusqlite::Result<T> {
        self.get(index).map(|Json(value)| value)
    }

    fn word<T: DeserializeOwned>(&self, index: usize) -> rusqlite::Result<T> {
        self.get(index).map(|Word(value)| value)
    }

    fn text<T>(&self, index: usize) -> rusqlite::Result<T>
    where
        Text<T>: FromSql,
    {
        self.get(index).map(|Text(value)| value)
    }

    fn text_or_null<T>(&self, index: usize) -> rusqlite::Result<Option<T>>
    where
        Text<T>: FromSql,
    {
        Ok(self
            .get::<_, Option<Text<T>>>(index)?
            .map(|Text(value)| value))
    }

    fn unsigned_or_null(&self, index: usize) -> rusqlite::Result<Option<u64>> {
        self.get::<_, Option<i64>>(index)?
            .map(|_| self.unsigned(index))
            .transpose()
    }

    fn unsigned(&self, index: usize) -> rusqlite::Result<u64> {
        let value: i64 = self.get(index)?;
        u64::try_from(value).map_err(|_| rusqlite::Error::IntegralValueOutOfRange(index, value))
    }
}
