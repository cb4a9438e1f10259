//! Whether an image can boot and take jobs, asked before any node depends on it.

use std::collections::BTreeMap;

use site::{Bytes, NodeType, Site};

use super::Revision;
use super::tree::{Kind, Name, Tree, show};
use crate::Depot;

pub const AGENT: &str = "usr/local/bin/hpcsite";
/// The share of a node's memory, in hundredths, that an image may take as it is unpacked.
const MOST_OF_MEMORY: u64 = 80;

/// The newest kernel that has its modules, by its release and its file.
pub fn kernel(tree: &Tree) -> Option<(String, String)> {
    let folder = tree.resolve(b"lib/modules", true)?;
    let releases = tree
        .within(&folder)
        .filter_map(|(name, _)| str::from_utf8(name.get(folder.len() + 1..)?).ok());
    let with_file = releases
        .filter(|release| !release.contains('/'))
        .filter_map(|release| {
            let files = [
                format!("boot/vmlinuz-{release}"),
                format!("lib/modules/{release}/vmlinuz"),
            ];
            Some((
                release.to_owned(),
                files.into_iter().find(|file| tree.file(file).is_some())?,
            ))
        });
    with_file.max_by_key(|(release, _)| {
        Vec::from_iter(
            release
                .split(|c: char| !c.is_ascii_digit())
                .filter_map(|digits| digits.parse::<u64>().ok()),
        )
    })
}

/// What is wrong with the files themselves.
pub fn faults(tree: &Tree) -> Vec<String> {
    let mut faults = Vec::new();
    match kernel(tree) {
        None => faults.push(
            "it has no kernel with its modules; install one, such as linux-image-amd64 or kernel"
                .to_owned(),
        ),
        Some((release, _)) => {
            let listed = tree.text(&format!("lib/modules/{release}/modules.dep"));
            let mut modules = listed
                .iter()
                .flat_map(|listed| listed.lines())
                .filter_map(|line| line.split(':').next());
            let lost = modules.find(|module| {
                tree.file(&format!("lib/modules/{release}/{module}"))
                    .is_none()
            });
            if listed.is_none() || lost.is_some() {
                let what = site::text::printable(lost.unwrap_or("modules.dep"));
                faults.push(format!(
                    "the modules of kernel {release} lack {what}; run depmod in it"
                ));
            }
        }
    }
    if tree.file("sbin/init").is_none() {
        faults.push("it has no /sbin/init; install systemd-sysv or systemd".to_owned());
    }
    match tree.bytes(AGENT) {
        None => faults.push(format!(
            "it has no agent at /{AGENT}; import it with --add-agent"
        )),
        Some(agent) => faults.extend(cannot_run(tree, &agent)),
    }
    faults
}

/// The program that loads an ELF file of 64 bits. `None` if it is static, or no such file.
pub fn loader(program: &[u8]) -> Option<&str> {
    let number = |at: usize, width: usize| {
        let bytes = program.get(at..at.checked_add(width)?)?;
        Some(
            bytes
                .iter()
                .rev()
                .fold(0, |sum, &byte| sum << 8 | usize::from(byte)),
        )
    };
    program.starts_with(b"\x7fELF\x02\x01").then_some(())?;
    let (first, size, count) = (number(32, 8)?, number(54, 2)?, number(56, 2)?);
    let header = (0..count)
        .filter_map(|index| first.checked_add(index * size))
        .find(|&at| number(at, 4) == Some(3))?;
    let name = program
        .get(number(header + 8, 8)?..)?
        .split(|&byte| byte == 0)
        .next()?;
    str::from_utf8(name).ok()
}

/// The newest `GLIBC_2.N` that a file names.
fn newest_glibc(bytes: &[u8]) -> Option<u32> {
    let words = bytes
        .split(|&byte| byte == 0)
        .filter_map(|word| word.strip_prefix(b"GLIBC_2."));
    words
        .filter_map(|minor| str::from_utf8(minor).ok()?.parse().ok())
        .max()
}

fn cannot_run(tree: &Tree, agent: &[u8]) -> Option<String> {
    let loader = loader(agent)?;
    if tree.file(loader).is_none() {
        return Some(format!(
            "its agent needs {}, which it lacks; install glibc",
            site::text::printable(loader)
        ));
    }
    let mut names = tree
        .entries
        .keys()
        .filter_map(|name| str::from_utf8(name).ok());
    let libc = tree.bytes(
        names.find(|name| name.ends_with("64/libc.so.6") || name.ends_with("-gnu/libc.so.6"))?,
    )?;
    // A program names the versions that it needs near its start.
    let (needed, has) = (
        newest_glibc(&agent[..agent.len().min(1 << 20)])?,
        newest_glibc(&libc)?,
    );
    (needed > has).then(|| format!("its agent needs glibc 2.{needed}, and it has 2.{has}; give --agent a hpcsite that was built on that system"))
}

/// Whether its init would load a policy of SELinux, and enforce it.
pub fn enforces_selinux(tree: &Tree) -> bool {
    let settings = tree.text("etc/selinux/config").unwrap_or_default();
    let mut modes = (settings.lines()).filter_map(|line| line.trim().strip_prefix("SELINUX="));
    (modes.next()).is_some_and(|mode| mode.trim().eq_ignore_ascii_case("enforcing"))
}

/// The uid of each of its system accounts.
pub fn accounts(tree: &Tree) -> BTreeMap<String, u32> {
    let passwd = tree.text("etc/passwd").unwrap_or_default();
    let account = |line: &str| {
        let mut fields = line.split(':');
        Some((fields.next()?.to_owned(), fields.nth(1)?.parse().ok()?))
    };
    passwd.lines().filter_map(account).take(1000).collect()
}

/// The accounts that must be the same on every host.
pub fn service_users(site: &Site) -> impl Iterator<Item = nix::unistd::User> {
    let names = [site.slurm.user.as_str(), "munge"]
        .into_iter()
        .filter(|&name| name != "root");
    names.filter_map(|name| nix::unistd::User::from_name(name).ok().flatten())
}

/// Takes out the keys that installing packages leaves behind, since anyone on the service network
/// can fetch an image. Returns their paths.
pub fn remove_secrets(tree: &mut Tree) -> Vec<String> {
    let is_secret = |name: &Name| {
        let is_host_key = name.starts_with(b"etc/ssh/ssh_host_");
        let is_roots = name.starts_with(b"root/.ssh/id_") && !name.ends_with(b".pub");
        let own: [&[u8]; 5] = [
            b"munge.key",
            b"slurm.key",
            b"node.key",
            b"krb5.keytab",
            b"slurmdbd.conf",
        ];
        is_host_key
            || is_roots
            || name.starts_with(b"etc/") && own.iter().any(|own| name.ends_with(own))
    };
    let files = tree
        .entries
        .iter()
        .filter(|(_, entry)| matches!(entry.kind, Kind::File(_)));
    let secrets = Vec::from_iter(
        files
            .map(|(name, _)| name)
            .filter(|name| is_secret(name))
            .cloned(),
    );
    secrets.iter().for_each(|name| tree.remove(name));
    secrets.iter().map(|name| show(name)).collect()
}

impl Revision {
    /// Everything that keeps nodes of these types from booting it.
    pub fn check(&self, depot: &Depot, site: &Site, types: &[&NodeType]) -> Vec<String> {
        let mut faults = self.faults.clone();
        if !self.blobs().all(|blob| blob.is_intact(depot)) {
            faults.push(
                "what is stored of it does not match its digest; build or import it again"
                    .to_owned(),
            );
        }
        for user in service_users(site) {
            if let Some(uid) = self
                .accounts
                .get(&user.name)
                .filter(|&&uid| uid != user.uid.as_raw())
            {
                faults.push(format!(
                    "{} has uid {uid} in it, and {} on this host; make them the same",
                    user.name, user.uid
                ));
            }
        }
        let mut arguments = (site.provisioning.boot.iter())
            .flat_map(|boot| boot.kernel_arguments.split_whitespace());
        if self.enforces_selinux && !arguments.any(|it| ["selinux=0", "enforcing=0"].contains(&it))
        {
            faults.push(
                "it enforces SELinux, and its files have no labels; set SELINUX=permissive in its \
                 /etc/selinux/config, or add selinux=0 to kernel_arguments under [boot]"
                    .to_owned(),
            );
        }
        let needs = Bytes(self.unpacked + self.root.size);
        for kind in types
            .iter()
            .filter(|kind| kind.memory.0 > 0 && needs.0 > kind.memory.0 / 100 * MOST_OF_MEMORY)
        {
            faults.push(format!(
                "it takes {} MiB of memory as it boots, and type {} has {}; install less",
                needs.mib(),
                kind.name,
                kind.memory.mib()
            ));
        }
        faults
    }
}
