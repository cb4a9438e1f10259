//! What is submitted to each partition, how often, and how it ends.

use std::f64::consts::TAU;

use engine::{Ending, StoppedBy};
use fastrand::Rng;
use sched::{Ask, GpuAsk};
use site::{Seconds, Time};

/// Which hardware a project likes best.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Appetite {
    Cores,
    Memory,
    Gpus,
    /// It is the group that owns two DGX nodes.
    OwnGpus,
}

/// The jobs that come to one partition.
pub struct Stream {
    pub partition: &'static str,
    /// The cores that they would keep busy, if nobody were ever put off by the queue.
    pub demand: f64,
    /// How long the queue may be before people stop adding to it.
    pub patience: usize,
    appetite: Appetite,
    gpus: Option<u32>,
    shapes: &'static [Shape],
}

/// How common it is, the cores that it may ask for, and its shortest and longest run in hours.
struct Shape(u32, &'static [u32], f64, f64);

pub const STREAMS: [Stream; 8] = [
    Stream::new(
        "compute",
        2370.0,
        12,
        Appetite::Cores,
        None,
        &[
            Shape(15, &[1], 0.5, 24.0),
            Shape(15, &[4, 8], 1.0, 48.0),
            Shape(40, &[20, 40, 40], 2.0, 90.0),
            Shape(25, &[80, 120, 160], 3.0, 72.0),
            Shape(5, &[320, 400], 2.0, 36.0),
        ],
    ),
    Stream::new(
        "devel",
        2.0,
        4,
        Appetite::Cores,
        None,
        &[Shape(1, &[1, 4, 20, 40], 0.1, 1.5)],
    ),
    Stream::new(
        "memory",
        610.0,
        4,
        Appetite::Memory,
        None,
        &[Shape(1, &[24, 48, 96, 192, 192], 4.0, 96.0)],
    ),
    Stream::new(
        "memory-preempt",
        130.0,
        3,
        Appetite::Cores,
        None,
        &[Shape(1, &[48, 96], 4.0, 48.0)],
    ),
    Stream::new(
        "gpu",
        62.0,
        3,
        Appetite::Gpus,
        Some(2),
        &[Shape(1, &[40], 1.0, 48.0)],
    ),
    Stream::new(
        "dgx",
        34.0,
        2,
        Appetite::Gpus,
        Some(8),
        &[Shape(1, &[40], 2.0, 48.0)],
    ),
    Stream::new(
        "dgx-owner",
        32.0,
        2,
        Appetite::OwnGpus,
        Some(8),
        &[Shape(1, &[40], 4.0, 72.0)],
    ),
    Stream::new(
        "dgx-preempt",
        28.0,
        2,
        Appetite::Gpus,
        Some(8),
        &[Shape(1, &[40], 2.0, 36.0)],
    ),
];

/// The time limits that people ask for, in hours.
const LIMITS: [u64; 8] = [1, 2, 6, 12, 24, 48, 72, 120];

/// The most that [`activity`] can be.
pub const BUSIEST: f64 = 2.5;

/// What a job will do when it runs.
#[derive(Clone)]
pub struct Plan {
    pub cores: u32,
    pub length: Seconds,
    pub ending: Ending,
    pub stopped_by: Option<StoppedBy>,
}

impl Stream {
    const fn new(
        partition: &'static str,
        demand: f64,
        patience: usize,
        appetite: Appetite,
        gpus: Option<u32>,
        shapes: &'static [Shape],
    ) -> Stream {
        Stream {
            partition,
            demand,
            patience,
            appetite,
            gpus,
            shapes,
        }
    }

    /// How much a project with this appetite submits here, beside one whose favourite it is.
    pub fn appeal(&self, appetite: Appetite) -> f64 {
        match self.appetite {
            own if own == appetite => 1.0,
            Appetite::Cores => 0.4,
            Appetite::Memory => 0.08,
            Appetite::Gpus => 0.02,
            Appetite::OwnGpus => 0.0,
        }
    }

    pub fn ask(&self, cores: u32, hours: u64) -> Ask {
        Ask {
            partitions: vec![self.partition.to_owned()],
            tasks: Some(cores),
            gpus: self.gpus.map(GpuAsk::PerNode),
            time_limit: Some(Seconds(hours * Seconds::HOUR.0)),
            ..Ask::default()
        }
    }

    pub fn draw(&self, random: &mut Rng) -> (Ask, Plan) {
        let shape = weighted(self.shapes, |shape| shape.0.into(), random);
        let &Shape(_, sizes, shortest, longest) = shape.unwrap_or(&self.shapes[0]);
        let cores = sizes[random.usize(..sizes.len())];
        let hours = shortest * (longest / shortest).powf(random.f64());
        let limit = LIMITS
            .into_iter()
            .find(|&limit| limit as f64 >= hours * 1.2)
            .unwrap_or(120);
        let (hours, ending, stopped_by) = match random.u32(..100) {
            0..6 => (hours * random.f64().powi(4), Ending::Exited(1), None),
            6..9 => (
                limit as f64,
                Ending::Signalled(15),
                Some(StoppedBy::TimeLimit),
            ),
            9 => (
                hours * random.f64(),
                Ending::Signalled(9),
                Some(StoppedBy::Memory),
            ),
            _ => (hours, Ending::Exited(0), None),
        };
        let length = Seconds((hours * 3600.0) as u64 + u64::from(stopped_by.is_none()));
        (
            self.ask(cores, limit),
            Plan {
                cores,
                length,
                ending,
                stopped_by,
            },
        )
    }

    /// The mean time between submissions that makes up its demand, in seconds.
    pub fn interval(&self, random: &mut Rng) -> f64 {
        const SAMPLES: u32 = 5000;
        let plans = (0..SAMPLES).map(|_| self.draw(random).1);
        let work: f64 = plans
            .map(|plan| f64::from(plan.cores) * plan.length.0 as f64)
            .sum();
        work / f64::from(SAMPLES) / self.demand
    }
}

/// How busy people are, beside their mean: more by day, on weekdays, in some months, and as the
/// centre becomes known. `progress` is the fraction of the history that has passed.
pub fn activity(now: Time, progress: f64) -> f64 {
    const BANGKOK: i64 = 7 * 3600;
    let days = (now.0 + BANGKOK) as f64 / 86_400.0;
    let hour = 1.0 + 0.5 * (TAU * (days - 14.0 / 24.0)).cos();
    // The epoch was a Thursday.
    let weekday = if (2.0..4.0).contains(&(days % 7.0)) {
        0.7
    } else {
        1.12
    };
    let season = 0.8 + 0.4 * progress + 0.2 * (TAU * 3.2 * progress).sin();
    hour * weekday * season
}

/// `None` if nothing weighs anything.
pub fn weighted<'a, T>(
    items: &'a [T],
    weight: impl Fn(&T) -> f64,
    random: &mut Rng,
) -> Option<&'a T> {
    let mut left = random.f64() * items.iter().map(&weight).sum::<f64>();
    items.iter().find(|item| {
        left -= weight(item);
        left < 0.0
    })
}
