//! The site in force, outages, reservations and fair-share usage.

use rusqlite::params;
use sched::{Outage, Owner, Reservation, Usage};
use site::{NodeName, ReservationName, Time};

use crate::column::{Columns, Json};
use crate::{Result, Store};

impl Store {
    /// The site file that the stored jobs were last accepted under.
    pub fn site_text(&self) -> Result<Option<String>> {
        Ok(self
            .all(
                "SELECT value FROM settings WHERE name = 'site'",
                [],
                |row| row.get(0),
            )?
            .pop())
    }

    pub fn put_site_text(&self, text: &str) -> Result<()> {
        self.sums.forget_site();
        self.write("REPLACE INTO settings VALUES ('site', ?1)", [text])
    }

    pub fn outages(&self) -> Result<Vec<(NodeName, Outage)>> {
        self.all("SELECT node, outage FROM outages", [], |row| {
            Ok((row.text(0)?, row.json(1)?))
        })
    }

    pub fn put_outage(&self, node: &NodeName, outage: Option<&Outage>) -> Result<()> {
        match outage {
            Some(outage) => self.write(
                "REPLACE INTO outages VALUES (?1, ?2)",
                params![node.as_str(), Json(outage)],
            ),
            None => self.write("DELETE FROM outages WHERE node = ?1", [node.as_str()]),
        }
    }

    pub fn reservations(&self) -> Result<Vec<Reservation>> {
        self.all("SELECT reservation FROM reservations", [], |row| {
            row.json(0)
        })
    }

    pub fn put_reservation(&self, reservation: &Reservation) -> Result<()> {
        self.write(
            "REPLACE INTO reservations VALUES (?1, ?2)",
            params![reservation.name.as_str(), Json(reservation)],
        )
    }

    pub fn delete_reservation(&self, name: &ReservationName) -> Result<()> {
        self.write("DELETE FROM reservations WHERE name = ?1", [name.as_str()])
    }

    pub fn fair_share(&self) -> Result<Vec<(Owner, Usage)>> {
        self.all(
            "SELECT project, user, amount, at FROM fair_share",
            [],
            |row| {
                Ok((
                    Owner {
                        project: row.text(0)?,
                        user: row.text(1)?,
                    },
                    Usage {
                        amount: row.get(2)?,
                        at: Time(row.get(3)?),
                    },
                ))
            },
        )
    }

    pub fn put_fair_share(&self, owner: &Owner, usage: Usage) -> Result<()> {
        self.write(
            "REPLACE INTO fair_share VALUES (?1, ?2, ?3, ?4)",
            params![
                owner.project.as_str(),
                owner.user.as_str(),
                usage.amount,
                usage.at.0
            ],
        )
    }
}
