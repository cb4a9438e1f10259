//! Hosts files, DHCP and DNS, as they follow from the inventory.

use std::fmt::Write;
use std::path::Path;

use site::Site;
use site::provision::{Boot, NetworkKind};

use crate::inventory::Inventory;
use crate::{Fault, Result};

pub const CONFIGURATION: &str = "dnsmasq.conf";
/// Where distributions keep iPXE.
const FIRMWARE_FOLDERS: [&str; 2] = ["/usr/lib/ipxe", "/usr/share/ipxe"];
/// For each kind of firmware, by its DHCP architecture: what iPXE is called, by preference.
const LOADERS: [(&str, &[&str]); 3] = [
    ("0", &["undionly.kpxe"]),
    (
        "7",
        &[
            "snponly.efi",
            "ipxe-snponly-x86_64.efi",
            "ipxe.efi",
            "ipxe-x86_64.efi",
        ],
    ),
    (
        "9",
        &[
            "snponly.efi",
            "ipxe-snponly-x86_64.efi",
            "ipxe.efi",
            "ipxe-x86_64.efi",
        ],
    ),
];

pub fn settings(site: &Site) -> Result<&Boot> {
    let missing = || {
        Fault::new(
            "the site file does not say how nodes boot",
            "add [networks.service] and [boot]",
        )
    };
    site.provisioning.boot.as_ref().ok_or_else(missing)
}

/// Each file's name and text, for dnsmasq to read from `folder`.
pub fn render(
    site: &Site,
    inventory: &Inventory,
    folder: &Path,
) -> Result<[(&'static str, String); 3]> {
    let (boot, (mut hosts, mut leases)) = (settings(site)?, (String::new(), String::new()));
    let names = |name: &str| match &boot.domain {
        Some(domain) => format!("{name}.{domain} {name}"),
        None => name.to_owned(),
    };
    let head = site
        .slurm
        .controller
        .clone()
        .or_else(|| nix::unistd::gethostname().ok()?.into_string().ok());
    if let Some(head) = head
        .as_ref()
        .and_then(|head| head.split(['.', '(']).next())
        .filter(|&head| head != "localhost")
    {
        let _ = writeln!(hosts, "{} {}", boot.address, names(head));
    }
    for (_, machine) in inventory.of_site(site) {
        for network in &site.provisioning.networks {
            let Some(address) = machine.address(network.kind) else {
                continue;
            };
            let _ = writeln!(
                hosts,
                "{address} {}",
                names(&format!("{}{}", machine.name, network.suffix))
            );
            let macs = String::from_iter(machine.macs().map(|mac| format!("{mac},")));
            if network.kind == NetworkKind::Service && !macs.is_empty() {
                let _ = writeln!(leases, "{macs}{address},{},infinite", machine.name);
            }
        }
    }
    Ok([
        (CONFIGURATION, configuration(site, boot, folder)),
        ("hosts", hosts),
        ("dhcp-hosts", leases),
    ])
}

fn configuration(site: &Site, boot: &Boot, folder: &Path) -> String {
    let mut lines = vec!["# Written by hpcsite, from the site file.".to_owned()];
    let (Some(interface), Some(network)) = (
        &boot.interface,
        site.provisioning.network(NetworkKind::Service),
    ) else {
        lines.push(
            "# There is no interface under [boot], so nothing is served.\nport=0\n".to_owned(),
        );
        return lines.join("\n");
    };
    let (folder, mask) = (folder.display(), network.subnet.mask());
    lines.push(format!(
        include_str!("dnsmasq.conf.in"),
        interface = interface,
        folder = folder,
        subnet = network.subnet.first(),
        mask = mask,
        address = boot.address,
        port = boot.port
    ));
    lines.extend(
        boot.discovery
            .map(|lent| format!("dhcp-range={},{},{mask},10m", lent.0, lent.1)),
    );
    // Without a value, no router is offered. The default would be this host.
    lines.push(format!(
        "dhcp-option=option:router{}",
        network
            .gateway
            .map_or(String::new(), |gateway| format!(",{gateway}"))
    ));
    lines.extend(
        boot.domain
            .iter()
            .map(|domain| format!("domain={domain}\nlocal=/{domain}/")),
    );
    if let Some(firmware) = FIRMWARE_FOLDERS
        .into_iter()
        .find(|folder| Path::new(folder).is_dir())
    {
        lines.push(format!("enable-tftp\ntftp-root={firmware}"));
        for (architecture, names) in LOADERS {
            let Some(name) = names
                .iter()
                .find(|name| Path::new(firmware).join(name).exists())
            else {
                continue;
            };
            lines.push(format!("dhcp-match=set:arch{architecture},option:client-arch,{architecture}\ndhcp-boot=tag:arch{architecture},tag:!ipxe,{name}"));
        }
    }
    lines.join("\n") + "\n"
}

/// What this host lacks for booting nodes, each with its remedy.
pub fn lacking() -> Vec<&'static str> {
    let has_ipxe = FIRMWARE_FOLDERS
        .iter()
        .any(|folder| Path::new(folder).is_dir());
    let lacks = [
        (
            has_ipxe,
            "iPXE is not installed, so only cards that have it built in can boot; install ipxe",
        ),
        (
            super::server::busybox().is_some(),
            "there is no static BusyBox, which a node starts with; install busybox-static",
        ),
    ];
    lacks
        .into_iter()
        .filter(|(has, _)| !has)
        .map(|(_, remedy)| remedy)
        .collect()
}
