//! Checks of memory errors, the PCI tree and the GPUs.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;

use protocol::GpuReading;
use protocol::words::counted;

use super::{Exam, Finding};
use crate::Root;
use crate::gpu::Unread;
use crate::topology::sysfs::{PCI, Port, gpus_on_bus, path_of};

/// In an hour or two, for one memory controller or one GPU.
const MOST_CORRECTED: u64 = 1000;
/// A busy processor may touch its limit now and then.
const MOST_HOT_MS: u64 = 60_000;
/// A GPU slows its link when it is less busy than this, to save power.
const BUSY_PERCENT: u32 = 50;
/// The Xid by which the driver says what a GPU now needs, which may be nothing any more.
const RECOVERY_XID: u32 = 154;

pub fn ecc(exam: &Exam) -> Finding {
    const EDAC: &str = "sys/devices/system/edac/mc";
    let root = exam.root();
    let controllers = root.numbered(EDAC, "mc").into_iter().map(|number| {
        let count = |name| root.value(&format!("{EDAC}/mc{number}/{name}"));
        (
            format!("memory controller {number}"),
            count("ce_count"),
            count("ue_count"),
        )
    });
    let gpus = (exam.gpus().iter())
        .map(|(gpu, _)| (gpu.id.clone(), gpu.ecc_corrected, gpu.ecc_uncorrected));
    let (mut faults, mut watched) = (Vec::new(), 0_u32);
    for (name, corrected, uncorrected) in controllers.chain(gpus) {
        let Some((corrected, uncorrected)) = corrected.zip(uncorrected) else {
            continue;
        };
        watched += 1;
        let forgiven = exam.counters.forgiven(&format!("{name} ue"), uncorrected);
        let corrected = exam.counters.lately(&format!("{name} ce"), corrected);
        if uncorrected > forgiven {
            let errors = counted(uncorrected - forgiven, "uncorrected error");
            faults.push(format!("{name} has {errors}"));
        } else if corrected > MOST_CORRECTED {
            faults.push(format!("{name} has corrected {corrected} errors of late"));
        }
    }
    match watched {
        0 => Finding::unknown("no driver counts memory errors"),
        _ => Finding::of(faults, format!("{} watched", counted(watched, "device"))),
    }
}

/// Every link between a root port and a GPU or a fabric card must run as both its ends can.
pub fn pcie(exam: &Exam) -> Finding {
    let root = exam.root();
    let is_busy = |address: &str| {
        let mut gpus = exam.gpus().iter().map(|(gpu, _)| gpu);
        gpus.any(|gpu| gpu.address == address && gpu.busy_percent >= Some(BUSY_PERCENT))
    };
    let gpus = gpus_on_bus(root).unwrap_or_default().into_iter();
    let gpus = gpus.map(|address| (format!("{PCI}/{address}"), is_busy(&address)));
    let cards = Port::all(root).into_iter();
    let cards = cards.map(|port| (format!("sys/class/infiniband/{}", port.card), true));
    // For each link, whether anything below it is sure to want its full speed.
    let mut links = BTreeMap::new();
    for (device, wants_speed) in gpus.chain(cards) {
        // A path is pairs of a port and what is plugged into it.
        for [port, device] in path_of(root, &device).as_rchunks().1 {
            *links.entry([port.clone(), device.clone()]).or_insert(false) |= wants_speed;
        }
    }
    let (mut faults, mut read) = (Vec::new(), 0_u32);
    for ([port, device], wants_speed) in &links {
        let short_of = |what: &str| {
            let value = |address, when| {
                let value = root.value::<f32>(&format!("{PCI}/{address}/{when}_link_{what}"));
                value.filter(|value| (1.0..255.0).contains(value))
            };
            let best = value(device, "max")?.min(value(port, "max")?);
            Some((value(device, "current")?, best))
        };
        let (width, speed) = (short_of("width"), short_of("speed"));
        read += u32::from(width.is_some());
        if let Some((now, best)) = width.filter(|(now, best)| now < best) {
            faults.push(format!(
                "the link to {device} is x{now} and should be x{best}"
            ));
        } else if let Some((now, best)) = speed.filter(|(now, best)| *wants_speed && now < best) {
            faults.push(format!("the link to {device} runs at {now} of {best} GT/s"));
        }
    }
    match read {
        _ if links.is_empty() => Finding::Needless,
        0 => Finding::unknown("the kernel does not tell the links' widths"),
        _ => Finding::of(faults, format!("{} at full width", counted(read, "link"))),
    }
}

pub fn gpus(exam: &Exam) -> Finding {
    let wanted = exam
        .patient
        .kind
        .as_ref()
        .map_or(0, |kind| kind.gpus() as usize);
    let Some(on_bus) = gpus_on_bus(exam.root()).map(|gpus| gpus.len()) else {
        return match wanted {
            0 => Finding::Needless,
            _ => Finding::unknown("the PCI bus cannot be seen"),
        };
    };
    let driven = exam.gpus();
    let lost = driven.iter().filter(|(_, read)| *read == Err(Unread::Lost));
    let lost = lost.map(|(gpu, _)| format!("{} has fallen off the bus", gpu.id));
    match driven.len() {
        _ if on_bus < wanted => Finding::Fail(format!("{on_bus} of {wanted} GPUs are on the bus")),
        0 if on_bus == 0 => Finding::Needless,
        0 => Finding::Unknown(format!("{on_bus} on the bus, and no driver")),
        count if count < wanted => {
            Finding::Fail(format!("the driver has {count} of {wanted} GPUs"))
        }
        count => Finding::of(lost.collect(), counted(count as u32, "GPU")),
    }
}

/// The kernel's messages since the boot, as far as it still has them.
fn kernel_log(root: &Root) -> std::io::Result<String> {
    let mut options = std::fs::File::options();
    let mut log =
        (options.read(true).custom_flags(libc::O_NONBLOCK)).open(root.path("dev/kmsg"))?;
    let (mut all, mut record) = (Vec::new(), [0; 8192]);
    loop {
        match log.read(&mut record) {
            Ok(0) => break,
            Ok(length) => all.extend(&record[..length]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            // Records were overwritten while we read.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            Err(error) => return Err(error),
        }
    }
    Ok(String::from_utf8_lossy(&all).into_owned())
}

/// Whether NVIDIA's catalogue says to ignore it, or only to start the program again. A program can
/// also cause 45 and 109.
fn is_harmless(xid: u32, text: &str) -> bool {
    let ignored = matches!(
        xid,
        14 | 37 | 38 | 43 | 44 | 63 | 66 | 67 | 92 | 93 | 106..=108 | 121 | 137 | 141
    );
    let restarted = matches!(xid, 8 | 11 | 13 | 25 | 31 | 32 | 39..=41 | 60 | 68..=72 | 75..=77 | 80 | 82..=86 | 88 | 89 | 94 | 96..=105 | 126..=135 | 139);
    ignored
        || restarted
        || matches!(xid, 45 | 109)
        || xid == RECOVERY_XID && text.ends_with("(None)")
}

/// The record's number, the device and the Xid of `3,912,5140900,-;NVRM: Xid (PCI:0000:3b:00): 79, …`,
/// unless it is harmless.
fn grave_xid_in(record: &str) -> Option<(u64, &str, u32)> {
    let (head, message) = record.split_once(';')?;
    let (device, rest) = message.strip_prefix("NVRM: Xid (")?.split_once("): ")?;
    let xid = rest.split(',').next()?.trim().parse().ok();
    Some((
        head.split(',').nth(1)?.parse().ok()?,
        device.trim_start_matches("PCI:"),
        xid.filter(|&xid| !is_harmless(xid, rest.trim_end()))?,
    ))
}

pub fn xid(exam: &Exam) -> Finding {
    let has_nvidia = |found: &crate::topology::Topology| found.gpus.iter().any(|gpu| !gpu.is_amd());
    if !exam.topology().is_some_and(has_nvidia) {
        return Finding::Needless;
    }
    let log = match kernel_log(exam.root()) {
        Ok(log) => log,
        Err(error) => return Finding::Unknown(format!("the kernel's log cannot be read: {error}")),
    };
    let xids: Vec<_> = log.lines().filter_map(grave_xid_in).collect();
    let forgiven = (exam.counters).forgiven("xid", xids.last().map_or(0, |(record, ..)| *record));
    let grave = (xids.iter())
        .filter(|(record, ..)| *record > forgiven)
        .map(|(_, device, xid)| format!("Xid {xid} on {device}"));
    Finding::of(
        Vec::from_iter(BTreeSet::from_iter(grave)),
        "none that is the hardware's",
    )
}

pub fn throttling(exam: &Exam) -> Finding {
    let throttled = |gpu: &GpuReading| {
        let heat = gpu.temperature_c.map(|heat| format!(" at {heat} C"));
        let cause = gpu.faults().next()?.cause();
        Some(format!(
            "{} is throttled by {cause}{}",
            gpu.id,
            heat.unwrap_or_default()
        ))
    };
    let gpus = exam.gpus();
    let mut faults: Vec<_> = gpus.iter().filter_map(|(gpu, _)| throttled(gpu)).collect();
    let mut watched = gpus.iter().any(|(gpu, _)| gpu.throttles.is_some());
    let cores = exam.topology().map_or(&[][..], |found| &found.cores);
    for socket in cores.chunk_by(|a, b| a.socket == b.socket) {
        let (name, cpu) = (
            format!("socket {}", socket[0].socket),
            socket[0].threads.first(),
        );
        let file = "thermal_throttle/package_throttle_total_time_ms";
        let file = format!("sys/devices/system/cpu/cpu{}/{file}", cpu.unwrap_or(0));
        if let Some(hot_ms) = exam.root().value(&file) {
            watched = true;
            let hot_ms = exam.counters.lately(&format!("{name} heat"), hot_ms);
            let fault = || format!("heat has throttled {name} for {} s of late", hot_ms / 1000);
            faults.extend((hot_ms > MOST_HOT_MS).then(fault));
        }
    }
    let blind = gpus.iter().find(|(gpu, _)| gpu.throttles.is_none());
    match blind.filter(|_| faults.is_empty()) {
        Some((gpu, Err(unread))) => Finding::Unknown(format!("{}: {unread}", gpu.id)),
        Some((gpu, Ok(()))) => Finding::Unknown(format!("{} does not tell", gpu.id)),
        None if watched => Finding::of(faults, "none"),
        None => Finding::unknown("no sensor tells"),
    }
}
