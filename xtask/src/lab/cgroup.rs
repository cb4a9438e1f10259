//! The engine under cgroup v2. The host's cgroups are left alone: it runs in a QEMU guest.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::scratch::Scratch;
use crate::shell::{Shell, tool};
use crate::{install, workspace};

/// Software emulation, so that the lab needs no KVM.
const QEMU: &str = "qemu-system-x86_64 -accel tcg -m 1024 -smp 2 -nographic -no-reboot -nic none \
                    -kernel \"$KERNEL\" -initrd initrd -append 'console=ttyS0 loglevel=1 panic=-1'";

pub fn run(binary: &Path) -> Result<()> {
    let build_tests = ["test", "--no-run", "--test", "engine"];
    let scratch = Scratch::new()?;
    let shell = scratch
        .shell()
        .with("FILES", workspace::file("cgroup"))
        .with("KERNEL", kernel()?)
        .with("HPCSITE", binary)
        .with("TESTS", workspace::build(&build_tests, "engine")?)
        .with(
            "SUPERVISOR",
            workspace::build(&build_tests, "engine-supervisor")?,
        );
    shell.ok("\"$FILES/pack.sh\" > initrd")?;
    let console = shell.ok(QEMU)?;

    for (_, claim) in console
        .lines()
        .filter_map(|line| line.split_once("PASSED "))
    {
        println!("  ok  {}", claim.trim());
    }
    ensure!(console.contains("THE END"), "in the guest:\n{console}");
    Ok(())
}

/// Debian's kernel for virtual machines, unpacked but not installed.
fn kernel() -> Result<PathBuf> {
    let kernel = workspace::cache().join("vmlinuz");
    if !kernel.exists() {
        let folder = tempfile::tempdir()?;
        let shell = Shell::new(folder.path());
        let mut apt = install::apt()?;
        let package =
            shell.ok("apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ { print $2 }'")?;
        let download = ["-o", "APT::Sandbox::User=root", "download", &package];
        tool(apt.args(download).current_dir(folder.path()))?;
        shell
            .ok("dpkg-deb --fsys-tarfile *.deb | tar -xO --wildcards './boot/vmlinuz*' > kernel")?;
        fs::copy(folder.path().join("kernel"), &kernel)?;
    }
    Ok(kernel)
}
