//! Where lumps are of one size, every move off the hottest link may make another just as hot.
//! That link may have a way out, though, so the heat is passed on until one has.

use fastrand::Rng;

use super::{MARGIN, Search};

/// Moves to try, for each of the hottest links.
const PATIENCE: usize = 200;
const MOST_MOVES: usize = 20_000;

impl Search<'_> {
    /// Whether it cooled all the hottest links. If not, the search is of no further use.
    pub(super) fn sidestep(&mut self) -> bool {
        let limit = self.peak() * MARGIN;
        let mut hot: Vec<_> = self
            .links()
            .filter(|&link| self.seconds(link, 0) >= limit)
            .collect();
        let (mut dice, mut lumps, mut old, mut new) =
            (Rng::with_seed(0), Vec::new(), Vec::new(), Vec::new());
        let mut last = None;
        for _ in 0..MOST_MOVES.min(PATIENCE * hot.len()) {
            while hot.pop_if(|link| self.seconds(*link, 0) < limit).is_some() {}
            let Some(&link) = hot.last() else {
                return true;
            };
            self.lumps_on(link, &mut lumps);
            dice.shuffle(&mut lumps);
            // What has just come would only go back.
            lumps.sort_by_key(|lump| Some(lump.endpoint) == last);
            let Some(moved) = lumps
                .iter()
                .find(|&&lump| self.try_move(lump, link, Some(dice.usize(..)), &mut old, &mut new))
            else {
                return false;
            };
            last = Some(moved.endpoint);
            hot.extend(new.iter().filter(|&&link| self.seconds(link, 0) >= limit));
        }
        false
    }
}
