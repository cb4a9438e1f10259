//! Keeping the standby's other files in step, a piece at a time, so that no commit waits for an image.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use super::line::{self, Down, Output, Stamp};
use crate::belongings;

const LOOK_EVERY: Duration = Duration::from_secs(2);

pub struct Files {
    theirs: BTreeMap<String, Stamp>,
    ahead: VecDeque<Down>,
    sending: Option<(File, Down)>,
    looked: Option<Instant>,
}

impl Files {
    pub fn held(theirs: Vec<(String, Stamp)>) -> Files {
        Files {
            theirs: theirs.into_iter().collect(),
            ahead: VecDeque::new(),
            sending: None,
            looked: None,
        }
    }

    /// Returns whether there may be more.
    pub fn send_some(&mut self, home: &Path, out: &mut Output) -> io::Result<bool> {
        if let Some((mut file, end)) = self.sending.take() {
            let mut bytes = Vec::new();
            (&mut file)
                .take(line::PIECE as u64)
                .read_to_end(&mut bytes)?;
            if bytes.is_empty() {
                return out.put(&end).map(|()| true);
            }
            self.sending = Some((file, end));
            return out.put(&Down::Piece(bytes.into())).map(|()| true);
        }
        match self.ahead.pop_front() {
            Some(Down::File(name, stamp)) => {
                let file = File::open(home.join(&name)).ok();
                self.sending = file.map(|file| (file, Down::File(name, stamp)));
            }
            Some(other) => out.put(&other)?,
            None if self.looked.is_some_and(|at| at.elapsed() < LOOK_EVERY) => return Ok(false),
            None => self.look(home)?,
        }
        Ok(true)
    }

    fn look(&mut self, home: &Path) -> io::Result<()> {
        let mut before = std::mem::take(&mut self.theirs);
        for (name, found) in belongings::list(home)? {
            let stamp = (found.len(), found.modified()?);
            if before.remove(&name) != Some(stamp) {
                self.ahead.push_back(Down::File(name.clone(), stamp));
            }
            self.theirs.insert(name, stamp);
        }
        self.ahead.extend(before.into_keys().map(Down::Removed));
        self.looked = Some(Instant::now());
        Ok(())
    }
}
