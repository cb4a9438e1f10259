//! The nodes' tickets, regression tests and samples.

use desk::TicketId;
use protocol::BenchRun;
use rusqlite::params;
use site::{NodeName, Time};

use crate::column::{Columns, Json, Unsigned};
use crate::{Result, Store};

impl Store {
    /// The latest ticket on a matter, such as one node's health.
    pub fn ticket_on(&self, matter: &str) -> Result<Option<TicketId>> {
        let sql = "SELECT ticket FROM node_tickets WHERE matter = ?1";
        Ok(self
            .all(sql, [matter], |row| row.unsigned(0))?
            .pop()
            .map(TicketId))
    }

    pub fn put_ticket_on(&self, matter: &str, ticket: TicketId) -> Result<()> {
        self.write(
            "REPLACE INTO node_tickets VALUES (?1, ?2)",
            params![matter, Unsigned(ticket.0)],
        )
    }

    /// The newest first.
    pub fn benches(&self, node: &NodeName, most: usize) -> Result<Vec<BenchRun>> {
        let sql = "SELECT run FROM node_benches WHERE node = ?1 ORDER BY id DESC LIMIT ?2";
        self.all(sql, params![node.as_str(), Unsigned(most as u64)], |row| {
            row.json(0)
        })
    }

    /// Keeps it, and at most `earlier` of the node's others.
    pub fn add_bench(&self, node: &NodeName, run: &BenchRun, earlier: usize) -> Result<()> {
        let node = node.as_str();
        self.write(
            include_str!("../sql/thin_benches.sql"),
            params![node, Unsigned(earlier as u64)],
        )?;
        self.write(
            "INSERT INTO node_benches (node, run) VALUES (?1, ?2)",
            params![node, Json(run)],
        )
    }

    pub fn each_history(&self, mut visit: impl FnMut(NodeName, &[u8])) -> Result<()> {
        self.each("SELECT node, history FROM node_histories", [], |row| {
            visit(row.text(0)?, row.get_ref(1)?.as_blob()?);
            Ok(())
        })
    }

    pub fn put_history(&self, node: &NodeName, packed: &[u8]) -> Result<()> {
        self.write(
            "REPLACE INTO node_histories VALUES (?1, ?2)",
            params![node.as_str(), packed],
        )
    }

    /// The pieces of a job's track that end after `since`, each with its number.
    pub fn track_pieces(&self, job: u64, uid: u32, since: Time) -> Result<Vec<(i64, Vec<u8>)>> {
        let sql = "SELECT piece, track FROM job_tracks WHERE job = ?1 AND uid = ?2 AND last > ?3";
        self.all(sql, params![Unsigned(job), uid, since.0], |row| {
            row.try_into()
        })
    }

    pub fn put_track_piece(
        &self,
        job: u64,
        uid: u32,
        piece: i64,
        last: Time,
        packed: &[u8],
    ) -> Result<()> {
        let sql = "REPLACE INTO job_tracks VALUES (?1, ?2, ?3, ?4, ?5)";
        self.write(sql, params![Unsigned(job), uid, piece, last.0, packed])
    }

    pub fn forget_tracks_before(&self, time: Time) -> Result<()> {
        self.write("DELETE FROM job_tracks WHERE last < ?1", [time.0])
    }
}
