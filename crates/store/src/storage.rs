//! The areas' use, the purge's notices and exemptions, and jobs' I/O.

use protocol::{Exemption, IoReport, Measurement, PurgeNotice, Sample};
use rusqlite::params;
use site::{Seconds, Time, UserName};

use crate::column::{Columns, Json, Unsigned};
use crate::{Result, Store};

impl Store {
    pub fn put_measurement(&self, measured: &Measurement) -> Result<()> {
        let folders = measured
            .folders
            .iter()
            .map(|(name, sample)| (&**name, sample, None));
        let whole = ("", &measured.whole, Some(Unsigned(measured.free_bytes)));
        for (folder, Sample { at, bytes, files }, free) in folders.chain([whole]) {
            let day = at.0.div_euclid(Seconds::DAY.0.cast_signed());
            self.write(
                "REPLACE INTO storage_use VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
                params![
                    measured.area,
                    folder,
                    day,
                    at.0,
                    Unsigned(*bytes),
                    Unsigned(*files),
                    free
                ],
            )?;
        }
        Ok(())
    }

    /// Each folder's measurements are kept for a shorter time than its area's.
    pub fn forget_storage_use(&self, of_areas: Time, of_folders: Time) -> Result<()> {
        let sql = "DELETE FROM storage_use WHERE at < iif(folder = '', ?1, ?2)";
        self.write(sql, [of_areas.0, of_folders.0])
    }

    /// Of a folder, or of the whole area for an empty name. The oldest first.
    pub fn storage_use(&self, area: &str, folder: &str) -> Result<Vec<Sample>> {
        let sql =
            "SELECT at, bytes, files FROM storage_use WHERE area = ?1 AND folder = ?2 ORDER BY day";
        self.all(sql, [area, folder], |row| {
            Ok(Sample {
                at: Time(row.get(0)?),
                bytes: row.unsigned(1)?,
                files: row.unsigned(2)?,
            })
        })
    }

    /// When an area was last measured, and what its file system had free.
    pub fn last_measured(&self, area: &str) -> Result<Option<(Time, u64)>> {
        let sql = "SELECT at, free FROM storage_use WHERE area = ?1 AND folder = '' ORDER BY day DESC LIMIT 1";
        Ok(self
            .all(sql, [area], |row| Ok((Time(row.get(0)?), row.unsigned(1)?)))?
            .pop())
    }

    pub fn put_purge_notice(&self, notice: &PurgeNotice) -> Result<()> {
        self.write(
            "REPLACE INTO purge_notices VALUES (?1, ?2, ?3, ?4)",
            params![notice.user.as_str(), notice.area, notice.held, Json(notice)],
        )
    }

    pub fn purge_notices(&self, user: &UserName) -> Result<Vec<PurgeNotice>> {
        let sql = "SELECT notice FROM purge_notices WHERE user = ?1";
        self.all(sql, [user.as_str()], |row| row.json(0))
    }

    pub fn put_exemption(&self, exemption: &Exemption) -> Result<()> {
        let values = params![Unsigned(exemption.id), Json(exemption)];
        self.write("REPLACE INTO purge_exemptions VALUES (?1, ?2)", values)
    }

    /// The newest first.
    pub fn exemptions(&self) -> Result<Vec<Exemption>> {
        let sql = "SELECT exemption FROM purge_exemptions ORDER BY id DESC";
        self.all(sql, [], |row| row.json(0))
    }

    pub fn put_job_io(&self, job: &str, started: Time, report: &IoReport) -> Result<()> {
        let values = params![job, started.0, Json(report)];
        self.write("REPLACE INTO job_io VALUES (?1, ?2, ?3)", values)
    }

    pub fn job_io(&self, job: &str, started: Time) -> Result<Option<IoReport>> {
        let sql = "SELECT report FROM job_io WHERE job = ?1 AND started = ?2";
        Ok(self
            .all(sql, params![job, started.0], |row| row.json(0))?
            .pop())
    }
}
