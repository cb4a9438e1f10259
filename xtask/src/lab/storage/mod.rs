//! Storage with real users, ACLs and mounts, and staging on both engines.

pub mod darshan;
mod staging;

use std::path::Path;

use anyhow::Result;

use super::check;
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::{Shell, fill};

pub const PACKAGES: &[&str] = &["acl", "jq", "python3-pip"];

const FOLDERS: &str = "cd .. && mkdir -p disk/{home,project,scratch,group,software} tape darshan && mkdir -m 1777 local burst";
const PROJECT: &str = "hpcsite project add rice --member games,daemon --grant 1000000";

fn site(scratch: &Scratch, engine: &str) -> String {
    let template = include_str!("../../../files/storage/site.toml");
    fill(
        template,
        &[("engine", &engine), ("root", &scratch.path().display())],
    )
}

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    scratch.shell().ok(FOLDERS)?;
    let centre = Centre::embedded(&scratch, binary, &site(&scratch, "embedded"))?;
    let root = centre.shell.with("D", scratch.join("disk"));
    root.ok(PROJECT)?;
    folders(&root)?;
    purge(&root)?;
    staging::run(&root, "embedded")?;
    darshan::run(&root)?;
    archive(&root)?;
    drop(scratch);
    staging::on_slurm(binary)
}

fn people(root: &Shell) -> [Shell; 3] {
    ["games", "daemon", "bin"].map(|user| root.as_user(user))
}

fn folders(root: &Shell) -> Result<()> {
    const DENIED: &str = "Permission denied";
    let [ann, bob, outsider] = people(root);
    check(
        "members share their project's folders, and a home is its owner's",
        || {
            root.ok("hpcsite storage apply")?;
            root.prints("hpcsite storage plan", "Nothing to change.")?;
            root.ok("getfacl -p $D/project/rice | grep -x default:user:daemon:rwx")?;
            for area in ["project", "scratch", "group"] {
                ann.ok(&format!(
                    "umask 077; mkdir $D/{area}/rice/d; echo 1 > $D/{area}/rice/d/f"
                ))?;
                bob.ok(&format!("echo 2 >> $D/{area}/rice/d/f"))?;
                outsider.refused(&format!("ls $D/{area}/rice"), DENIED)?;
            }
            ann.ok("touch $D/home/games/f && ls $D/software")?;
            bob.refused("ls $D/home/games", DENIED)?;
            ann.refused("touch $D/software/f", DENIED)?;
            ann.refused("hpcsite storage apply", "only an administrator")
        },
    )?;
    check(
        "the centre follows a project's members, and gives no group of the system's",
        || {
            root.ok("hpcsite project add nogroup --member nobody && hpcsite project add shadow --member bin")?;
            root.awaits(
                "stat -c '%G %a' $D/project/{nogroup,shadow} | xargs",
                "nogroup 2770 root 2770",
            )?;
            root.ok("hpcsite project member remove shadow bin")?;
            outsider.awaits("ls $D/project/shadow 2>&1 | grep -c denied || true", "1")
        },
    )?;
    check(
        "scan agrees with find, and people see only their own quotas",
        || {
            ann.ok("head -c 2M /dev/urandom > $D/project/rice/big; ln $D/project/rice/big $D/project/rice/d/")?;
            let sum = "find $D -type f -printf '%i %s\\n' | sort -u | awk '{ sum += $2 } END { print NR, sum }'";
            root.prints(
                "hpcsite storage scan $D --json | jq -r '\"\\(.files) \\(.bytes)\"'",
                &root.ok(sum)?,
            )?;
            root.ok("hpcsite storage measure")?;
            bob.ok("hpcsite storage quota project | grep 'rice .* 200% .* now '")?;
            bob.prints(
                "hpcsite storage quota --json | jq -r '.areas[].folders[].name' | sort -u | xargs",
                "daemon rice",
            )
        },
    )
}

fn purge(root: &Shell) -> Result<()> {
    let [ann, bob, _] = people(root);
    let held = "hpcsite storage restore --list --json | jq length";
    // The mounts exist only for the purge, which must take neither's files.
    let purge = "unshare -m sh -ec 'mount --bind $D/project/rice $D/scratch/rice/bound; mount -t tmpfs lab $D/scratch/rice/other; \
                 touch $D/scratch/rice/other/f; for run in 1 2 3; do hpcsite storage purge --apply; sleep 1.1; done; ls $D/scratch/rice/other/f'";
    check(
        "the purge takes each owner's files, and follows no link and no mount",
        || {
            ann.ok("cd $D/scratch/rice && mkdir bound other keep && ln -s $D/project/rice link && touch keep/f $'a\\nb\\xff'")?;
            bob.ok("echo his > $D/scratch/rice/his")?;
            ann.ok("hpcsite storage exempt $D/scratch/rice/keep --until $(date -d +3days +%F) --reason paper")?;
            ann.refused("hpcsite storage grant 1", "only an administrator")?;
            ann.refused("hpcsite storage purge --apply", "only an administrator")?;
            ann.awaits("hpcsite storage expiring --json | jq length", "3")?;
            root.awaits(&format!("{purge} > /dev/null && {held}"), "4")?;
            root.prints(
                "cd $D && find project/rice scratch/rice ! -type d | sort | xargs",
                "project/rice/big project/rice/d/big project/rice/d/f scratch/rice/keep/f",
            )
        },
    )?;
    check(
        "owners see and restore their own files, and can change nothing that is held",
        || {
            bob.prints(held, "1")?;
            bob.refused("ls $D/scratch/.hpcsite/held/*/5", "Permission denied")?;
            bob.refused(
                "touch $(echo $D/scratch/.hpcsite/held/*/1/rice)/planted",
                "Permission denied",
            )?;
            bob.ok("echo newer > $D/scratch/rice/his")?;
            bob.refused(
                "hpcsite storage restore $D/scratch/rice",
                "another file has its name",
            )?;
            bob.prints("cd $D/home/daemon && hpcsite storage restore $D/scratch/rice/his --to . >&2 && cat his", "his")?;
            ann.prints("hpcsite storage restore $D/scratch --json | jq .files", "3")?;
            ann.prints(held, "0")?;
            bob.prints("xargs < $D/scratch/rice/d/f", "1 2")
        },
    )?;
    check(
        "a scratch area that holds someone's home is refused",
        || {
            let in_namespace = "sed \"/^daemon:/s|:/usr/sbin:|:$D/scratch/rice:|\" /etc/passwd > passwd; \
                            unshare -m sh -c 'mount --bind passwd /etc/passwd && sleep 1 && hpcsite storage purge --apply'";
            root.refused(in_namespace, "holds the home of daemon")
        },
    )
}

fn archive(root: &Shell) -> Result<()> {
    check(
        "sha256sum and GNU tar read a closed project's archive, and recall keeps owners",
        || {
            root.refused("hpcsite storage archive rice", "has not ended")?;
            root.ok("hpcsite project close rice --report done && hpcsite storage archive rice --volume 1MiB")?;
            root.ok("cd ../tape/rice-* && sha256sum -c SHA256SUMS")?;
            root.ok(
                "mkdir by-tar && for volume in ../tape/*/*.tar; do tar -xf $volume -C by-tar; done",
            )?;
            root.ok("hpcsite storage recall ../tape/* --to recalled")?;
            let facts = |folder: &str| {
                format!(
                    "cd {folder} && find . -mindepth 1 ! -type d -printf '%p %u %m %n %Ts\\n' | sort"
                )
            };
            for copy in ["by-tar", "recalled"] {
                root.ok(&format!("diff -r {copy} $D/project/rice"))?;
                root.prints(&facts(copy), &root.ok(&facts("$D/project/rice"))?)?;
            }
            Ok(())
        },
    )
}
