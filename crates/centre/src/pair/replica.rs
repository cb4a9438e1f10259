//! A standby's copy of the store.
//!
//! Writes go to a journal, and reach the store only once their commit is there too. So whenever this
//! host is cut off, even while it catches up, it has a whole store of some moment.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use flate2::Crc;

use super::line::PIECE;
use crate::Home;

/// A record is two numbers and some bytes: a write's offset and length and then what is written, or
/// this, the store's length, and the CRC-32 of all since the commit before.
const COMMIT: u64 = u64::MAX;
const LONGEST_JOURNAL: u64 = 16 << 20;

pub struct Replica {
    home: Home,
    journal: BufWriter<File>,
    /// Of the journal, how much is in the store.
    applied: u64,
    sum: Crc,
}

enum Record {
    Write(u64, Vec<u8>),
    Commit(u64),
}

fn private(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)
}

/// Each with where it ends, up to the first that is torn.
fn records(home: &Home, mut end: u64) -> io::Result<impl Iterator<Item = (Record, u64)>> {
    let (mut journal, mut sum) = (
        BufReader::new(File::open(home.standby_journal())?),
        Crc::new(),
    );
    journal.seek(SeekFrom::Start(end))?;
    Ok(std::iter::from_fn(move || {
        let mut head = [[0; 8]; 2];
        journal.read_exact(head.as_flattened_mut()).ok()?;
        sum.update(head.as_flattened());
        let [offset, length] = head.map(u64::from_le_bytes);
        let size = Some(if offset == COMMIT { 4 } else { length });
        let mut bytes = vec![0; size.filter(|size| (1..=PIECE as u64).contains(size))? as usize];
        journal.read_exact(&mut bytes).ok()?;
        end += 16 + bytes.len() as u64;
        if offset == COMMIT {
            let is_whole = bytes == std::mem::take(&mut sum).sum().to_le_bytes();
            return is_whole.then_some((Record::Commit(length), end));
        }
        sum.update(&bytes);
        Some((Record::Write(offset, bytes), end))
    }))
}

fn commits(home: &Home) -> io::Result<impl Iterator<Item = u64>> {
    let records = records(home, 0)?;
    Ok(records.filter_map(|(record, end)| matches!(record, Record::Commit(_)).then_some(end)))
}

impl Replica {
    pub fn has_commits(home: &Home) -> bool {
        commits(home).is_ok_and(|mut commits| commits.next().is_some())
    }

    /// Finishes the commits that an earlier process took in, and forgets the rest.
    pub fn open(home: &Home) -> io::Result<Replica> {
        let mut replica = Replica {
            journal: BufWriter::with_capacity(1 << 16, private(&home.standby_journal())?),
            home: home.clone(),
            applied: 0,
            sum: Crc::new(),
        };
        if let Some(end) = commits(home)?.last() {
            replica.apply_until(end)?;
        }
        replica.empty().map(|()| replica)
    }

    pub fn write(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.append(&offset.to_le_bytes())?;
        self.append(&(bytes.len() as u64).to_le_bytes())?;
        self.append(bytes)
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.sum.update(bytes);
        self.journal.write_all(bytes)
    }

    /// Makes the writes last. `stored` is called as soon as they would outlive a crash.
    pub fn commit(
        &mut self,
        length: u64,
        stored: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        if self.journal.buffer().is_empty() && self.journal.stream_position()? == self.applied {
            return stored();
        }
        self.append(&[COMMIT, length].map(u64::to_le_bytes).concat())?;
        let sum = std::mem::take(&mut self.sum).sum();
        self.journal.write_all(&sum.to_le_bytes())?;
        self.journal.flush()?;
        self.journal.get_ref().sync_data()?;
        stored()?;
        let end = self.journal.stream_position()?;
        self.apply_until(end)?;
        if end > LONGEST_JOURNAL {
            self.empty()
        } else {
            Ok(())
        }
    }

    fn apply_until(&mut self, end: u64) -> io::Result<()> {
        let store = private(&self.home.store())?;
        let mut records = records(&self.home, self.applied)?;
        while self.applied < end {
            let (record, reached) = records.next().ok_or(io::ErrorKind::InvalidData)?;
            match record {
                Record::Write(offset, bytes) => store.write_all_at(&bytes, offset)?,
                Record::Commit(length) => store.set_len(length)?,
            }
            self.applied = reached;
        }
        Ok(())
    }

    fn empty(&mut self) -> io::Result<()> {
        if self.applied > 0 {
            File::open(self.home.store())?.sync_all()?;
        }
        File::open(self.home.path())?.sync_all()?;
        self.journal.rewind()?;
        self.applied = 0;
        let journal = self.journal.get_ref();
        journal.set_len(0).and_then(|()| journal.sync_all())
    }

    /// Leaves the store to SQLite.
    pub fn finish(self) -> io::Result<()> {
        fs::remove_file(self.home.standby_journal())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_that_is_cut_or_spoilt_anywhere_gives_the_store_of_some_commit() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path()).unwrap();
        let mut replica = Replica::open(&home).unwrap();
        let mut ends = Vec::new();
        for (writes, length) in [([(0, "aaaa"), (4, "bb")], 6), ([(1, "c"), (3, "dd")], 5)] {
            for (offset, text) in writes {
                replica.write(offset, text.as_bytes()).unwrap();
            }
            replica.commit(length, || Ok(())).unwrap();
            ends.push(replica.applied as usize);
        }
        let journal = fs::read(home.standby_journal()).unwrap();
        for place in 0..=journal.len() {
            let mut spoilt = journal.clone();
            spoilt
                .get_mut(place)
                .into_iter()
                .for_each(|byte| *byte ^= 1);
            for left in [&journal[..place], &spoilt] {
                fs::write(home.store(), "").unwrap();
                fs::write(home.standby_journal(), left).unwrap();
                Replica::open(&home).unwrap();
                let expected = ["", "aaaabb", "acadd"][ends.partition_point(|&end| end <= place)];
                assert_eq!(fs::read_to_string(home.store()).unwrap(), expected);
            }
        }
    }
}
