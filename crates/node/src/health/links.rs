//! Checks of the network's links.

use super::{Exam, Finding};
use crate::Root;
use crate::topology::sysfs::Port;

/// The most of each that a sound link has in an hour or two, and the value at which its counter
/// stops. InfiniBand's bit error rate allows 120 symbol errors an hour.
const FABRIC_ERRORS: [(&str, u64, u64); 5] = [
    ("symbol_error", 240, 0xffff),
    ("port_rcv_errors", 100, 0xffff),
    ("link_error_recovery", 10, 0xff),
    ("link_downed", 2, 0xff),
    ("local_link_integrity_errors", 10, 0xf),
];
const ETHERNET_ERRORS: [(&str, u64, u64); 2] = [
    ("rx_crc_errors", 100, u64::MAX),
    ("tx_carrier_errors", 100, u64::MAX),
];

struct Link {
    name: String,
    is_up: bool,
    /// In bits a second.
    rate: Option<u64>,
}

/// Those that are hardware.
pub fn interfaces(root: &Root) -> Vec<String> {
    let mut names = root.list("sys/class/net");
    names.retain(|name| root.path(format!("sys/class/net/{name}/device")).exists());
    names
}

/// The node's InfiniBand ports or, if it has none, its Ethernet ones.
fn fabric(root: &Root) -> Vec<Link> {
    let infiniband = |port: &Port| Link {
        name: port.name(),
        is_up: port.is_active,
        rate: (root.value::<f64>(&port.file("rate"))).map(|gigabits| (gigabits * 1e9) as u64),
    };
    let ethernet = |name: String| {
        let file = |file| format!("sys/class/net/{name}/{file}");
        Link {
            is_up: root.value(&file("carrier")) == Some(1),
            rate: (root.value::<u32>(&file("speed")))
                .map(|megabits| u64::from(megabits) * 1_000_000),
            name,
        }
    };
    match &Port::all(root)[..] {
        [] => interfaces(root).into_iter().map(ethernet).collect(),
        ports => ports.iter().map(infiniband).collect(),
    }
}

fn gigabits(rate: u64) -> String {
    format!("{} Gb/s", rate as f64 / 1e9)
}

pub fn rate(exam: &Exam) -> Finding {
    let kind = exam.patient.kind.as_ref();
    let ports = kind.map_or(0, |kind| kind.fabric_ports as usize);
    let least = kind.and_then(|kind| kind.fittings.fabric_rate);
    let links = fabric(exam.root());
    let described = |link: &Link| match (link.is_up, link.rate) {
        (false, _) => format!("{} is down", link.name),
        (true, None) => format!("{} is up", link.name),
        (true, Some(rate)) => format!("{} is at {}", link.name, gigabits(rate)),
    };
    let all = Vec::from_iter(links.iter().map(described)).join(", ");
    let up = || links.iter().filter(|link| link.is_up);
    let good = up()
        .filter(|link| least.is_none() || link.rate >= least)
        .count();
    let untold = up().filter(|link| link.rate.is_none()).count();
    let wanted = least.map_or(String::new(), |rate| format!(" at {}", gigabits(rate)));
    if links.is_empty() && least.is_none() && ports <= 1 {
        Finding::unknown("no network hardware can be seen")
    } else if good >= ports {
        Finding::Pass(all)
    } else if least.is_some() && good + untold >= ports {
        Finding::Unknown(format!("{all}, at a rate that is not told"))
    } else {
        let all = if all.is_empty() {
            all
        } else {
            format!(" ({all})")
        };
        Finding::Fail(format!(
            "{good} of {ports} fabric ports are up{wanted}{all}"
        ))
    }
}

pub fn errors(exam: &Exam) -> Finding {
    let root = exam.root();
    let fabric = (Port::all(root).into_iter())
        .map(|port| (port.name(), port.file("counters"), &FABRIC_ERRORS[..]));
    let ethernet = interfaces(root).into_iter().map(|name| {
        let folder = format!("sys/class/net/{name}/statistics");
        (name, folder, &ETHERNET_ERRORS[..])
    });
    let (mut faults, mut total, mut stuck) = (Vec::new(), None, None);
    for (link, folder, limits) in fabric.chain(ethernet) {
        for &(counter, most, full) in limits {
            let Some(count) = root.value(&format!("{folder}/{counter}")) else {
                continue;
            };
            if count == full {
                stuck = Some(format!(
                    "{counter} of {link} is full; `perfquery -R` clears it"
                ));
            }
            let lately = exam.counters.lately(&format!("{link} {counter}"), count);
            total = Some(lately.saturating_add(total.unwrap_or(0)));
            faults.extend(
                (lately > most).then(|| format!("{link} has had {lately} {counter} of late")),
            );
        }
    }
    match (stuck.filter(|_| faults.is_empty()), total) {
        (Some(stuck), _) => Finding::Unknown(stuck),
        (None, Some(total)) => Finding::of(faults, format!("{total} of late")),
        (None, None) => Finding::unknown("no link counts its errors"),
    }
}
