//! Samples on their way to the centre. They wait here while it cannot be reached.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::{io, iter};

use site::{NodeName, Time};

use super::Sample;
use crate::health::ruling::CLOCK_TOLERANCE;
use crate::link::{Down, Key, Link, Up};

/// Packed, a day of a node with a few jobs. Beyond it the oldest go.
const MOST_WAITING_BYTES: usize = 8 << 20;
/// Small, since after an outage every node sends at once.
const BATCH_BYTES: usize = 16 << 10;

/// How to reach the centre, and as whom.
#[derive(Clone)]
pub struct Uplink {
    /// Each host that the centre may be on.
    pub addresses: Vec<String>,
    pub node: NodeName,
    pub key: Key,
}

impl Uplink {
    pub fn connect(&self) -> io::Result<Link> {
        let nowhere = Err(io::ErrorKind::AddrNotAvailable.into());
        self.addresses.iter().fold(nowhere, |link, address| {
            link.or_else(|_| Link::connect(address, &self.node, &self.key))
        })
    }

    pub fn address(&self) -> String {
        self.addresses.join(" or ")
    }
}

/// Packed samples, each with its number.
#[derive(Default)]
struct Waiting {
    samples: VecDeque<(u64, Vec<u8>)>,
    bytes: usize,
    posted: u64,
}

impl Waiting {
    fn drop_while(&mut self, is_due: impl Fn(u64, usize) -> bool) {
        let bytes = &mut self.bytes;
        while let Some((_, gone)) = self
            .samples
            .pop_front_if(|(number, _)| is_due(*number, *bytes))
        {
            *bytes -= gone.len();
        }
    }

    /// The oldest that fit in a message, and the number of the last of them.
    fn batch(&self) -> Option<(Vec<Sample>, u64)> {
        let (mut samples, mut bytes, mut last) = (Vec::new(), 0, None);
        for (number, packed) in &self.samples {
            if bytes >= BATCH_BYTES {
                break;
            }
            samples.extend(postcard::from_bytes::<Sample>(packed));
            (bytes, last) = (bytes + packed.len(), Some(*number));
        }
        Some((samples, last?))
    }
}

pub struct Outbox {
    waiting: Arc<Mutex<Waiting>>,
    sender: Thread,
}

fn lock(waiting: &Mutex<Waiting>) -> MutexGuard<'_, Waiting> {
    waiting.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Outbox {
    pub fn start(centre: Uplink, log: fn(&str)) -> io::Result<Outbox> {
        let waiting = Arc::<Mutex<Waiting>>::default();
        let shared = waiting.clone();
        let sender = thread::Builder::new().spawn(move || deliver(&shared, &centre, log))?;
        Ok(Outbox {
            waiting,
            sender: sender.thread().clone(),
        })
    }

    /// Never waits for the network.
    pub fn post(&self, sample: &Sample) {
        let Ok(packed) = postcard::to_stdvec(sample) else {
            return;
        };
        let mut waiting = lock(&self.waiting);
        waiting.posted += 1;
        waiting.bytes += packed.len();
        let number = waiting.posted;
        waiting.samples.push_back((number, packed));
        waiting.drop_while(|_, bytes| bytes > MOST_WAITING_BYTES);
        drop(waiting);
        self.sender.unpark();
    }
}

/// Tries once for each sample, and says only when something changes.
fn deliver(waiting: &Mutex<Waiting>, centre: &Uplink, log: fn(&str)) {
    let (mut link, mut said, address) = (None, String::new(), centre.address());
    for () in iter::repeat_with(thread::park) {
        let news = match send_all(waiting, centre, &mut link) {
            Ok(None) => continue,
            Ok(Some(theirs)) if theirs.0.abs_diff(Time::now().0) > CLOCK_TOLERANCE.0 => {
                format!(
                    "this node's clock and that of {address} differ; the centre keeps no sample from its future"
                )
            }
            Ok(Some(_)) => format!("reporting to {address} as {}", centre.node),
            Err(error) => format!("cannot report to {address}: {error}; samples wait here"),
        };
        if said != news {
            log(&news);
            said = news;
        }
    }
}

/// Returns the centre's time, if there was anything to send.
fn send_all(
    waiting: &Mutex<Waiting>,
    centre: &Uplink,
    slot: &mut Option<Link>,
) -> io::Result<Option<Time>> {
    let mut theirs = None;
    loop {
        let Some((samples, last)) = lock(waiting).batch() else {
            return Ok(theirs);
        };
        let mut link = slot.take().map_or_else(|| centre.connect(), Ok)?;
        match link.ask(&Up::Samples(samples))? {
            Down::Taken(now) => theirs = Some(now),
            _ => return Err(io::Error::other("it did not take them")),
        }
        *slot = Some(link);
        lock(waiting).drop_while(|number, _| number <= last);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_outage_loses_the_oldest_and_the_rest_go_in_order() {
        let outbox = Outbox {
            waiting: Arc::default(),
            sender: thread::current(),
        };
        let gpu = protocol::GpuReading {
            id: "x".repeat(10_000),
            ..Default::default()
        };
        for at in 0..1000 {
            outbox.post(&Sample {
                at: Time(at),
                gpus: vec![gpu.clone()],
                ..Sample::default()
            });
        }
        let (mut waiting, mut sent) = (lock(&outbox.waiting), Vec::new());
        assert!(waiting.bytes <= MOST_WAITING_BYTES);
        while let Some((samples, last)) = waiting.batch() {
            assert!(samples.len() < 10);
            sent.extend(samples.iter().map(|sample| sample.at.0));
            waiting.drop_while(|number, _| number <= last);
        }
        assert!(sent[0] > 100 && sent == Vec::from_iter(sent[0]..1000));
    }
}
