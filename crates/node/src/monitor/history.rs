//! One node's past, in rings of a fixed size: the further back, the coarser.

use protocol::{Gauge, GpuReading, Window};
use serde::{Deserialize, Serialize};
use site::{Bytes, Seconds, Time};

use crate::agent::Sample;

const GAUGES: usize = Gauge::ALL.len();

/// The length of each of a window's cells, and how many it has.
pub fn shape(window: Window) -> (Seconds, usize) {
    [
        (Seconds(60), 60),
        (Seconds(900), 96),
        (Seconds(6 * 3600), 120),
    ][window as usize]
}

/// What a sample says of one gauge, in that one's unit.
pub fn reading(sample: &Sample, gauge: Gauge) -> Option<f32> {
    let percent = |[part, all]: [u64; 2]| (all > 0).then(|| 100.0 * part as f32 / all as f32);
    let flow = |[a, b]: [Bytes; 2]| (sample.rate(a.0.saturating_add(b.0)) / 1e6) as f32;
    let each = |value: fn(&GpuReading) -> Option<u32>| {
        sample
            .gpus
            .iter()
            .filter_map(value)
            .map(|value| value as f32)
    };
    let sum = |value| each(value).reduce(|a, b| a + b);
    let mean = |value| Some(sum(value)? / each(value).count() as f32);
    match gauge {
        Gauge::Cpu => percent(sample.cpu?),
        Gauge::Memory => percent(sample.memory?.map(|bytes| bytes.0)),
        Gauge::Network => sample.network.map(flow),
        Gauge::Fabric => sample.fabric.map(flow),
        Gauge::Disk => sample.disk.map(flow),
        Gauge::GpuBusy => mean(|gpu| gpu.busy_percent),
        Gauge::GpuTemperature => each(|gpu| gpu.temperature_c).reduce(f32::max),
        Gauge::GpuPower => sum(|gpu| gpu.power_w),
        Gauge::GpuClock => mean(|gpu| gpu.clock_mhz),
    }
}

/// The mean of each gauge over a stretch of time, but the highest temperature.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cell {
    /// Each is a float's exponent and first eight bits, plus one; 0 is unknown.
    values: [u16; GAUGES],
    pub throttled: bool,
}

impl Cell {
    pub fn value(&self, gauge: Gauge) -> Option<f32> {
        let bits = self.values[gauge as usize].checked_sub(1)?;
        Some(f32::from_bits(u32::from(bits) << 15))
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Ring {
    cells: Vec<Cell>,
    /// The number of the newest cell, counted from 1970, and the exact means and counts behind it.
    newest: i64,
    means: [f32; GAUGES],
    counts: [u32; GAUGES],
}

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    rings: [Ring; Window::ALL.len()],
    pub newest: Time,
    /// When a GPU was last throttled by a fault.
    pub throttled: Option<Time>,
}

/// A sample is of the time that leads up to it.
fn number(at: Time, step: Seconds) -> i64 {
    (at.0 - 1).div_euclid(step.0.cast_signed())
}

impl History {
    pub fn unpack(packed: &[u8]) -> Option<History> {
        let is_whole = |history: &History| {
            let mut rings = history.rings.iter().zip(Window::ALL);
            rings.all(|(ring, window)| ring.cells.len() == shape(window).1)
        };
        super::unpack(packed).filter(is_whole)
    }

    /// Returns whether the sample is new.
    pub fn add(&mut self, sample: &Sample) -> bool {
        if sample.at <= self.newest {
            return false;
        }
        let throttled = sample.gpus.iter().any(|gpu| gpu.faults().next().is_some());
        self.newest = sample.at;
        self.throttled = throttled.then_some(sample.at).or(self.throttled);
        let readings = Gauge::ALL.map(|gauge| reading(sample, gauge));
        for (ring, (step, length)) in self.rings.iter_mut().zip(Window::ALL.map(shape)) {
            ring.advance(number(sample.at, step), length);
            let cell = &mut ring.cells[ring.newest as usize % length];
            cell.throttled |= throttled;
            for (at, value) in readings
                .iter()
                .enumerate()
                .filter_map(|(at, &v)| Some((at, v?)))
            {
                let mean = &mut ring.means[at];
                ring.counts[at] += 1;
                *mean = match Gauge::ALL[at] {
                    Gauge::GpuTemperature => mean.max(value),
                    _ => *mean + (value - *mean) / ring.counts[at] as f32,
                };
                cell.values[at] = ((mean.clamp(0.0, 1e30).to_bits() + (1 << 14)) >> 15) as u16 + 1;
            }
        }
        true
    }

    /// When the window that ends now begins.
    pub fn start(window: Window, now: Time) -> Time {
        let (step, length) = shape(window);
        Time((number(now, step) + 1 - length as i64) * step.0.cast_signed())
    }

    /// That window's cells, the oldest first.
    pub fn cells(&self, window: Window, now: Time) -> impl Iterator<Item = Cell> {
        let (ring, (step, length)) = (&self.rings[window as usize], shape(window));
        let last = number(now, step);
        (last + 1 - length as i64..=last).map(move |number| {
            let is_held = (0..length as i64).contains(&(ring.newest - number));
            let cell = ring.cells.get(number as usize % length).filter(|_| is_held);
            cell.copied().unwrap_or_default()
        })
    }
}

impl Ring {
    fn advance(&mut self, to: i64, length: usize) {
        self.cells.resize(length, Cell::default());
        if to > self.newest {
            for number in (self.newest + 1..=to).take(length) {
                self.cells[number as usize % length] = Cell::default();
            }
            (self.newest, self.means, self.counts) = (to, [0.0; GAUGES], [0; GAUGES]);
        }
    }
}
