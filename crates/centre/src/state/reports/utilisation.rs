//! How much of the machine was allocated, by day and by type of node.

use jiff::tz::TimeZone;
use protocol::{DayOfUse, Hardware, UNDERUSED_PERCENT, Utilisation};
use site::{Role, Site, Time};
use store::Store;
use store::reports::{Load, Span};

/// The part of `span` from the day of the centre's first run, and up to the present.
pub fn measured(store: &Store, span: Span, zone: &TimeZone, now: Time) -> store::Result<Span> {
    let first = store.first_start()?.map_or(now, |first| first.max(Time(0)));
    let since = span
        .since
        .max(midnights(first, zone).next().unwrap_or(first));
    let since = since.min(span.until);
    Ok(Span {
        since,
        until: span.until.min(now).max(since),
    })
}

/// The start of the day that has `time`, and of each day after it.
fn midnights(time: Time, zone: &TimeZone) -> impl Iterator<Item = Time> {
    let first = time.civil(zone).map(|civil| civil.date());
    std::iter::successors(first, |date| date.tomorrow().ok())
        .map_while(|date| Some(Time(zone.to_timestamp(date.into()).ok()?.as_second())))
}

/// The whole machine, and each type of node that runs jobs.
pub fn hardware(
    store: &Store,
    site: &Site,
    span: Span,
) -> store::Result<(Hardware, Vec<Hardware>)> {
    let days = Days::of(span, &site.timezone);
    let mut loads = store.load(&days.bounds)?;
    let idle = vec![Load::default(); days.bounds.len() - 1];
    let mut machine = Pool {
        nodes: 0,
        cores: 0,
        gpus: 0,
        days: idle.clone(),
    };
    let mut pools = Vec::new();
    for (index, kind) in site.node_types.iter().enumerate() {
        if kind.role == Role::Compute {
            let nodes = site
                .nodes
                .iter()
                .filter(|node| node.node_type == index)
                .count() as u64;
            let pool = Pool {
                nodes,
                cores: nodes * u64::from(kind.cores()),
                gpus: nodes * u64::from(kind.gpus()),
                days: loads.remove(&kind.name).unwrap_or_else(|| idle.clone()),
            };
            machine.take_in(&pool);
            pools.push((&kind.name, pool));
        }
    }
    let peak = days.peak(&machine);
    let types = pools
        .iter()
        .map(|(name, pool)| days.describe(name, pool, peak));
    Ok((
        days.describe(site.name.as_str(), &machine, peak),
        types.collect(),
    ))
}

/// Some nodes, and what was allocated of them on each day.
struct Pool {
    nodes: u64,
    cores: u64,
    gpus: u64,
    days: Vec<Load>,
}

impl Pool {
    fn take_in(&mut self, other: &Pool) {
        self.nodes += other.nodes;
        self.cores += other.cores;
        self.gpus += other.gpus;
        for (own, other) in self.days.iter_mut().zip(&other.days) {
            own.core_s = own.core_s.saturating_add(other.core_s);
            own.gpu_s = own.gpu_s.saturating_add(other.gpu_s);
        }
    }
}

struct Days {
    span: Span,
    /// The span's ends, and the midnights between them.
    bounds: Vec<Time>,
    /// The days that may be a peak: the whole ones, if there are any.
    candidates: std::ops::Range<usize>,
}

impl Days {
    fn of(span: Span, zone: &TimeZone) -> Days {
        let inner = midnights(span.since, zone).skip(1);
        let mut bounds = vec![span.since];
        bounds.extend(inner.take_while(|&midnight| midnight < span.until));
        bounds.extend((span.since < span.until).then_some(span.until));
        let is_ragged = |end| usize::from(midnights(end, zone).next() != Some(end));
        let count = bounds.len() - 1;
        let whole = is_ragged(span.since)..count.saturating_sub(is_ragged(span.until));
        Days {
            span,
            bounds,
            candidates: if whole.is_empty() { 0..count } else { whole },
        }
    }

    fn day(&self, pool: &Pool, index: usize) -> DayOfUse {
        let (since, until) = (self.bounds[index], self.bounds[index + 1]);
        DayOfUse {
            since,
            core_use: utilisation(pool.days[index].core_s, pool.cores, Span { since, until }),
        }
    }

    /// The earliest of equals. An idle pool has none.
    fn peak(&self, pool: &Pool) -> Option<usize> {
        let percent = |index| self.day(pool, index).core_use.percent;
        let busy = self
            .candidates
            .clone()
            .rev()
            .filter(|&index| percent(index) > 0.0);
        busy.max_by(|&a, &b| percent(a).total_cmp(&percent(b)))
    }

    fn describe(&self, name: &str, pool: &Pool, machine_peak: Option<usize>) -> Hardware {
        let over_span = |count, seconds: fn(&Load) -> u64| {
            let allocated = pool.days.iter().map(seconds).fold(0, u64::saturating_add);
            utilisation(allocated, count, self.span)
        };
        let core_use = over_span(pool.cores, |load| load.core_s);
        let gpu_use = (pool.gpus > 0).then(|| over_span(pool.gpus, |load| load.gpu_s));
        let is_low = |used: Utilisation| used.capacity_s > 0 && used.percent < UNDERUSED_PERCENT;
        Hardware {
            name: name.to_owned(),
            nodes: pool.nodes,
            cores: pool.cores,
            gpus: pool.gpus,
            core_use,
            gpu_use,
            peak_day: self.peak(pool).map(|index| self.day(pool, index)),
            on_machine_peak_day: machine_peak.map(|index| self.day(pool, index).core_use),
            underused: is_low(core_use) && gpu_use.is_none_or(is_low),
            days: (0..pool.days.len())
                .map(|index| self.day(pool, index))
                .collect(),
        }
    }
}

fn utilisation(allocated_s: u64, count: u64, span: Span) -> Utilisation {
    let capacity_s = count.saturating_mul(span.length().0);
    Utilisation {
        allocated_s,
        capacity_s,
        percent: (allocated_s as f64 / capacity_s.max(1) as f64 * 1e4).round() / 100.0,
    }
}
