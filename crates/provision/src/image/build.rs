//! Installing a recipe's packages, by the distribution's own tool.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use site::Site;
use site::provision::{Builder, Recipe};

use super::check::{AGENT, service_users};
use super::tree::{Entry, Kind, Tree};
use super::{Outcome, scratch, source};
use crate::{Depot, Fault, Result, cannot};

const UNIT: &str = "etc/systemd/system/hpcsite-agent.service";
/// A package would otherwise choose these accounts' numbers for itself.
const ADD_ACCOUNTS: &str =
    r#"cat "$HPCSITE_WORK/passwd" >> "$1/etc/passwd"; cat "$HPCSITE_WORK/group" >> "$1/etc/group""#;
const RUN_SCRIPTS: &str = include_str!("run-scripts.sh");
/// What differs from one build to the next, or belongs to the host that built it.
const LEFTOVERS: [&str; 9] = [
    "boot/initrd.img",
    "boot/initramfs-",
    "initrd.img",
    "etc/hostname",
    "etc/resolv.conf",
    "var/cache/",
    "var/lib/apt/lists/",
    "var/lib/dbus/machine-id",
    "var/log/",
];

/// Whatever becomes of it, the revisions that there are stay as they are.
pub fn build(depot: &Depot, site: &Site, recipe: &Recipe, agent: &Path) -> Result<Outcome> {
    let name = &recipe.name;
    let release = recipe.release.as_deref().ok_or_else(|| {
        Fault::new(
            format!("[images.{name}] has no release"),
            "give it one, such as \"bookworm\", or import the image",
        )
    })?;
    let _lock = depot.lock(&format!("build-{name}"))?;
    let (scratch, work) = (
        scratch(depot)?,
        depot.join(&format!("scratch/build-{name}")),
    );
    prepare(&work, site, recipe)?;
    let made = match recipe.builder {
        Builder::Mmdebstrap => mmdebstrap(recipe, release, &work),
        Builder::Dnf => dnf(recipe, release, &work),
    };
    let read = made.and_then(|()| {
        source::read(&work.join("root"), &scratch).map_err(cannot("read what was built in", &work))
    });
    let _ = fs::remove_dir_all(&work);
    let (mut tree, notes) = read?;
    tree.entries.retain(|name, entry| {
        entry.kind == Kind::Folder
            || !LEFTOVERS
                .iter()
                .any(|start| name.starts_with(start.as_bytes()))
    });
    let finished = tree
        .add_file("etc/machine-id", io::empty(), 0o444)
        .and_then(|()| add_agent(&mut tree, agent));
    finished.map_err(cannot("add", agent))?;
    super::store(depot, name, tree, "build".to_owned(), notes)
}

/// A build that was killed has left its folder.
fn prepare(work: &Path, site: &Site, recipe: &Recipe) -> Result<()> {
    let _ = fs::remove_dir_all(work);
    let (mut passwd, mut group) = (String::new(), String::new());
    for user in service_users(site) {
        let (name, uid, gid) = (&user.name, user.uid, user.gid);
        passwd += &format!("{name}:*:{uid}:{gid}::/nonexistent:/usr/sbin/nologin\n");
        group += &format!("{name}:*:{gid}:\n");
    }
    let files = [
        ("passwd", passwd.as_str()),
        ("group", &group),
        ("run-scripts", RUN_SCRIPTS),
    ];
    let written = fs::create_dir_all(work.join("scripts")).and_then(|()| {
        files
            .iter()
            .try_for_each(|(name, text)| fs::write(work.join(name), text))
    });
    written.map_err(cannot("write in", work))?;
    for (number, script) in recipe.scripts.iter().enumerate() {
        let text = fs::read(script).map_err(cannot("read the script", script))?;
        let text = site::text::decode(&text).map_or(text, String::into_bytes);
        let name = format!(
            "scripts/{number:04}-{}",
            script.file_name().unwrap_or_default().display()
        );
        fs::write(work.join(name), text).map_err(cannot("write in", work))?;
    }
    Ok(())
}

fn run(command: &mut Command, work: &Path) -> Result<()> {
    let name = command.get_program().display().to_string();
    // The node starts from an initramfs of ours, so the kernel's package need make none.
    command
        .env("HPCSITE_WORK", work)
        .env("TMPDIR", work)
        .env("INITRD", "No");
    let _ = io::stdout().flush();
    match command.stdout(io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Fault::new(
            format!("{name} failed, with {status}"),
            "its last lines above say why; no revision was made",
        )),
        Err(error) => Err(Fault::new(
            format!("cannot run {name}: {error}"),
            "install it",
        )),
    }
}

/// It writes an archive, which keeps every owner even when it does not run as root.
fn mmdebstrap(recipe: &Recipe, release: &str, work: &Path) -> Result<()> {
    let mut command = Command::new("mmdebstrap");
    command.args(["--variant=minbase", "--format=tar", "--skip=check/empty"]);
    let (packages, keys) = (recipe.packages.iter(), recipe.keys.iter());
    command.args(packages.map(|package| format!("--include={package}")));
    command.args(keys.map(|key| format!("--keyring={}", key.display())));
    command.arg(format!("--essential-hook={ADD_ACCOUNTS}"));
    command.arg(r#"--customize-hook=sh "$HPCSITE_WORK/run-scripts" "$1""#);
    run(
        command
            .arg("--")
            .arg(release)
            .arg(work.join("root"))
            .args(&recipe.mirrors),
        work,
    )
}

/// Left to the host's dnf.conf, signatures may go unchecked, and a dead mirror unnoticed.
fn repositories(mirrors: &[String], keys: &[PathBuf]) -> Vec<String> {
    let mut options = Vec::new();
    for (number, mirror) in mirrors.iter().enumerate() {
        options.extend([
            format!("--repofrompath=hpcsite{number},{mirror}"),
            format!("--repo=hpcsite{number}"),
            format!("--setopt=hpcsite{number}.skip_if_unavailable=False"),
        ]);
    }
    if !keys.is_empty() {
        let keys = Vec::from_iter(keys.iter().map(|key| format!("file://{}", key.display())));
        options.push(format!("--setopt=*.gpgkey={}", keys.join(",")));
        options.push("--setopt=*.gpgcheck=True".to_owned());
    }
    options
}

fn dnf(recipe: &Recipe, release: &str, work: &Path) -> Result<()> {
    let root = work.join("root");
    // Debian's rpm would keep the image's list of packages in the home of whoever builds it.
    if Path::new("/etc/debian_version").exists() {
        fs::write(work.join(".rpmmacros"), "%_dbpath /var/lib/rpm\n")
            .map_err(cannot("write in", work))?;
    }
    let install = |packages: &[String]| {
        let mut command = Command::new("dnf");
        command
            .env("HOME", work)
            .args([
                "--assumeyes",
                "--setopt=install_weak_deps=False",
                "--releasever",
                release,
                "--installroot",
            ])
            .arg(&root);
        command.args(repositories(&recipe.mirrors, &recipe.keys));
        run(command.arg("install").args(packages), work)
    };
    // This package has the first /etc/passwd.
    install(&["setup".to_owned()])?;
    run(
        Command::new("sh")
            .args(["-ec", ADD_ACCOUNTS, "sh"])
            .arg(&root),
        work,
    )?;
    install(&recipe.packages)?;
    run(
        Command::new("sh").arg(work.join("run-scripts")).arg(&root),
        work,
    )
}

/// Puts `program` in as the agent, which systemd starts.
pub(super) fn add_agent(tree: &mut Tree, program: &Path) -> io::Result<()> {
    tree.add_file(AGENT, File::open(program)?, 0o755)?;
    let unit = include_str!("../../../../packaging/systemd/hpcsite-agent.service");
    let unit = unit.replace("usr/bin/hpcsite", AGENT);
    tree.add_file(UNIT, unit.as_bytes(), 0o644)?;
    let link = Entry::new(Kind::Link(format!("/{UNIT}").into_bytes()), 0o777);
    tree.insert(
        b"etc/systemd/system/multi-user.target.wants/hpcsite-agent.service",
        link,
    )
}

#[test]
fn dnf_must_reach_each_mirror_and_check_by_the_keys() {
    let by_keys = ["--setopt=*.gpgkey=file:///k", "--setopt=*.gpgcheck=True"];
    assert_eq!(repositories(&[], &["/k".into()]), by_keys);
    let options = repositories(&["file:///m".to_owned()], &[]);
    assert_eq!(
        options.last().unwrap(),
        "--setopt=hpcsite0.skip_if_unavailable=False"
    );
}
