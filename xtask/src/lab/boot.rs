//! From an unknown machine to a node that takes jobs, in a QEMU guest.
//!
//! The centre, its dnsmasq, Slurm and the guest are all in namespaces that one thread makes for
//! itself, so the host's network and mounts see none of it.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sched::{CloneFlags, unshare};

use super::check;
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::{Shell, fill};
use crate::slurm::Slurm;
use crate::workspace;

pub const PACKAGES: &[&str] = &[
    "binutils",
    "busybox-static",
    "dnsmasq-base",
    "iproute2",
    "ipxe",
    "ipxe-qemu",
    "jq",
    "mmdebstrap",
    "ovmf",
    "qemu-system-x86",
];
/// For an emulated machine to boot, on a busy host.
const BOOT: Duration = Duration::from_secs(600);
const QEMU: &str = "exec qemu-system-x86_64 -accel tcg -cpu max -m 1536 -nographic -boot n \
                    -smbios type=1,serial=SN-0001 -netdev tap,id=net,ifname=guest0,script=no,downscript=no \
                    -device virtio-net-pci,netdev=net,mac=52:54:00:77:00:01";
/// With the firmware's own PXE, which must fetch iPXE by TFTP.
const UEFI: &str =
    ",romfile= -drive if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE.fd";

struct Lab<'a> {
    scratch: &'a Scratch,
    centre: Centre<'a>,
    shell: Shell,
}

/// By BIOS.
pub fn boot(binary: &Path) -> Result<()> {
    with_head_node(binary, &|lab| {
        lab.discover()?;
        lab.join()?;
        lab.overlay()
    })
}

/// By UEFI.
pub fn upgrade(binary: &Path) -> Result<()> {
    with_head_node(binary, &|lab| {
        lab.shell
            .ok("hpcsite node adopt 52:54:00:77:00:01 n1 && hpcsite overlay apply --yes")?;
        lab.switch_on(UEFI)?;
        lab.join()?;
        lab.confinement()?;
        lab.upgrade()
    })
}

fn with_head_node(binary: &Path, story: &(dyn Fn(&Lab) -> Result<()> + Sync)) -> Result<()> {
    let scratch = Scratch::new()?;
    let files = workspace::file("boot");
    let centre = Centre::new(&scratch, scratch.shell().with("FILES", &files), binary)?;
    let site = fill(
        include_str!("../../files/boot/site.toml"),
        &[("files", &files.display())],
    );
    centre.write_site(&fill(
        &site,
        &[("root", &scratch.path().display()), ("database_port", &1)],
    ))?;
    // Packages come from outside, so this is done first.
    check("mmdebstrap builds an image that passes its check", || {
        let build = "strip ../bin/hpcsite && hpcsite image build";
        centre.shell.with_proxies().ok(build)?;
        centre.shell.ok("hpcsite image check compute:1")?;
        centre.shell.prints(
            "hpcsite image export compute:1 | tar -tz | grep -c munge.key || true",
            "0",
        )
    })?;
    let inside = || {
        unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_FS)?;
        centre
            .shell
            .ok("mkdir ../etc && \"$FILES/head.sh\" \"$(realpath ..)\"")?;
        let mut slurm = Slurm::prepare(&scratch)?;
        slurm.host = "head";
        centre.write_site(&slurm.fill(&site))?;
        let shell = centre.shell.with("SLURM_CONF", "/etc/slurm/slurm.conf");
        shell.write("motd", "Welcome to {{node}}.\n")?;
        shell.ok("hpcsite slurm render /etc/slurm")?;
        slurm.start_slurmdbd()?;
        let centre = Centre::existing(&scratch, shell.clone());
        // Slurm looks its nodes up as it starts.
        shell.ok("printf 'node\\nn1\\n' | hpcsite node import - && hpcsite node render files && cat files/hosts >> /etc/hosts")?;
        slurm.start_slurmctld()?;
        centre.up()?;
        shell.ok(
            "hpcsite project add p1 --member nobody,root --grant 100000 && hpcsite slurm sync",
        )?;
        story(&Lab {
            scratch: &scratch,
            shell,
            centre,
        })
    };
    let outcome = std::thread::scope(|scope| scope.spawn(inside).join());
    outcome
        .map_err(|_| anyhow!("it panicked"))?
        .map_err(|error| {
            let console = scratch
                .shell()
                .ok("tail -n 40 ../log/guest | tr -d '\\033'")
                .unwrap_or_default();
            scratch.with_logs(anyhow!("{error:#}\n\n{console}"))
        })
}

impl Lab<'_> {
    fn switch_on(&self, firmware: &str) -> Result<()> {
        let mut qemu = self.shell.command("sh");
        self.scratch
            .start("guest", qemu.args(["-c", &format!("{QEMU}{firmware}")]))
    }

    /// As [`Shell::awaits`], for as long as a boot may take.
    fn awaits(&self, line: &str, expected: &str) -> Result<()> {
        let deadline = Instant::now() + BOOT;
        loop {
            match self.shell.prints(line, expected) {
                Err(_) if Instant::now() < deadline => std::thread::sleep(Duration::from_secs(1)),
                outcome => return outcome,
            }
        }
    }

    fn awaits_standing(&self, image: &str, differences: &str) -> Result<()> {
        let standing = "hpcsite node status n1 --json | jq -r '.[0].boot | .image + \" \" + (.differences | join(\";\"))'";
        self.awaits(standing, format!("{image} {differences}").trim())
    }

    fn on_node(&self, line: &str, expected: &str) -> Result<()> {
        self.shell
            .prints(&format!("srun -Q -A p1 -w n1 -D /tmp {line}"), expected)
    }

    fn discover(&self) -> Result<()> {
        check(
            "an unknown machine tells its serial number and hardware, and waits",
            || {
                self.switch_on("")?;
                let facts = "hpcsite node adopt --json | jq -r '.[] | [.serial, .macs[], .cores, .gpus] | join(\" \")'";
                self.awaits(facts, "SN-0001 52:54:00:77:00:01 1 0")
            },
        )?;
        check("it is adopted by rule", || {
            self.shell.ok("hpcsite overlay apply --yes")?;
            self.shell
                .refused("hpcsite node adopt --into n1", "trusts them")?;
            self.shell.ok("hpcsite node adopt --into n1 --yes")?;
            self.shell.prints(
                "hpcsite node export --format csv | cut -d, -f1-4 | grep n1",
                "n1,52:54:00:77:00:01,10.77.1.1,SN-0001",
            )
        })
    }

    fn join(&self) -> Result<()> {
        check(
            "it boots its image, gets the MUNGE key and joins Slurm",
            || {
                self.awaits_standing("compute:1", "")?;
                self.awaits("sinfo -h -n n1 -o %T", "idle")?;
                self.awaits(
                    "hpcsite node status n1 --json | jq -r '.[0].heard > 0'",
                    "true",
                )
            },
        )?;
        check("a job runs there under cgroups, and is charged", || {
            let job = "srun -Q -D /tmp sh -c 'sleep 2; hostname; grep -c job_ /proc/self/cgroup; cat /etc/motd'";
            self.shell
                .as_user("nobody")
                .prints(job, "n1\n1\nWelcome to n1.")?;
            let elapsed = "sacct -anXP -o State,ElapsedRaw | sed -n 's/^COMPLETED|//p' | grep .";
            let seconds = crate::shell::eventually(|| self.shell.ok(elapsed))?;
            self.shell.awaits(
                "hpcsite project show p1 --json | jq .balance.used_su",
                &seconds,
            )
        })
    }

    fn overlay(&self) -> Result<()> {
        let boot = self
            .shell
            .ok("srun -Q -A p1 -w n1 -D /tmp cat /proc/sys/kernel/random/boot_id")?;
        check(
            "a change reaches it after its diff, with a reload and no reboot",
            || {
                self.shell.write("motd", "{{node}} is at {{address}}.\n")?;
                self.shell.prints(
                    "hpcsite overlay diff | grep '^[+-]'",
                    "-Welcome to {{node}}.\n+{{node}} is at {{address}}.",
                )?;
                self.on_node("cat /etc/motd", "Welcome to n1.")?;
                self.shell.ok("hpcsite overlay apply --yes")?;
                self.awaits_standing("compute:1", "")?;
                self.on_node(
                    "cat /run/reloaded /proc/sys/kernel/random/boot_id",
                    &format!("n1 is at 10.77.1.1.\n{boot}"),
                )
            },
        )?;
        check(
            "a file that is changed on the node shows, and is mended",
            || {
                self.on_node("rm /etc/motd", "")?;
                self.awaits_standing("compute:1", "/etc/motd was changed on it")?;
                self.shell.ok("hpcsite overlay apply")?;
                self.awaits_standing("compute:1", "")
            },
        )
    }

    fn confinement(&self) -> Result<()> {
        check(
            "on it, under the shipped units, the embedded engine holds a job to its memory",
            || {
                let (srun, units) = (
                    "srun -Q -A p1 -w n1 -D /tmp",
                    workspace::root().join("packaging/systemd"),
                );
                let copy = format!(
                    "tar -cC {} --exclude '*agent*' . | {srun} tar -xC /etc/systemd/system",
                    units.display()
                );
                let outside = "systemd-run --quiet --wait --pipe sh -s < \"$FILES/confined.sh\"";
                self.shell
                    .ok(&format!("{copy} && {srun} {outside}"))
                    .map(drop)
            },
        )
    }

    /// Makes a revision that differs in one file.
    fn edition(&self, name: &str) -> Result<()> {
        let made = self.shell.json(&format!(
            "mkdir -p root && hpcsite image export compute:1 | tar -xz --numeric-owner -C root && echo {name} > root/etc/edition && hpcsite image import compute root"
        ))?;
        let [added, all] = ["added_bytes", "bytes"].map(|field| made[field].as_u64());
        ensure!(
            added.context("no revision")? * 100 < all.context("no size")?,
            "{made}"
        );
        Ok(())
    }

    fn upgrade(&self) -> Result<()> {
        let phase = "hpcsite image rollout --json | jq -r '.nodes[0].phase'";
        check(
            "a rollout waits for a running job, and outlives a killed centre",
            || {
                self.edition("second")?;
                self.shell.prints(
                    "hpcsite image diff compute:1 compute:2 | head -n 1",
                    "changed      /etc/edition",
                )?;
                let job = self
                    .shell
                    .ok("sbatch --parsable -A p1 -w n1 -D /tmp --wrap 'sleep 999'")?;
                self.shell
                    .awaits(&format!("squeue -h -j {job} -o %T"), "RUNNING")?;
                self.shell.ok("hpcsite image rollout compute:2 --yes")?;
                self.shell
                    .awaits("sinfo -h -n n1 -o '%T %E'", "draining image rollout")?;
                self.shell
                    .prints(&format!("sleep 3; {phase}"), "draining")?;
                self.shell.ok(&format!("scancel {job}"))?;
                self.shell.awaits(phase, "rebooting")?;
                self.shell.ok(&format!(
                    "sleep 3; kill -9 {}; sleep 1",
                    self.centre.status("pid")?
                ))?;
                self.centre.up()?;
                self.awaits(phase, "done")?;
                self.on_node("cat /etc/edition", "second")
            },
        )?;
        check(
            "a clean-up spares what a rollback needs, and one command goes back",
            || {
                self.shell.prints(
                    "hpcsite image clean --keep 1 --yes --json | jq -c .removed",
                    "[]",
                )?;
                self.shell.ok("hpcsite image rollback --yes")?;
                self.awaits(phase, "done")?;
                self.awaits_standing("compute:1", "")?;
                self.on_node("cat /etc/edition", "first")
            },
        )
    }
}
