//! Sharing work among the cores.

use std::ops::Range;
use std::{panic, thread};

/// Cuts `0..count` into a range for each core, of at least `least` each, and returns what `work`
/// makes of them, in order. No result may depend on where the cuts fall.
pub fn share<T: Send>(
    count: usize,
    least: usize,
    work: impl Fn(Range<usize>) -> T + Sync,
) -> Vec<T> {
    let shares = match count / least {
        0 | 1 => return vec![work(0..count)],
        most => thread::available_parallelism().map_or(1, |cores| most.min(cores.get())),
    };
    let range = |share: usize| count * share / shares..count * (share + 1) / shares;
    thread::scope(|scope| {
        let work = &work;
        let others: Vec<_> = (1..shares)
            .map(|share| scope.spawn(move || work(range(share))))
            .collect();
        let first = work(range(0));
        let others = (others.into_iter()).map(|other| {
            other
                .join()
                .unwrap_or_else(|cause| panic::resume_unwind(cause))
        });
        [first].into_iter().chain(others).collect()
    })
}
