//! What needs a kernel of its own, in a QEMU guest: the engine under cgroup v2, and XFS's quotas.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::scratch::Scratch;
use crate::shell::{Shell, tool};
use crate::{install, workspace};

/// Software emulation, so that the lab needs no KVM.
const QEMU: &str = "qemu-system-x86_64 -accel tcg -m 1024 -smp 2 -nographic -no-reboot -nic none \
                    -kernel \"$KERNEL\" -initrd initrd -append 'console=ttyS0 loglevel=1 panic=-1'";

pub fn cgroup(binary: &Path) -> Result<()> {
    let build_tests = ["test", "--no-run", "--test", "engine"];
    let scratch = Scratch::new()?;
    let shell = (scratch.shell())
        .with("TESTS", workspace::build(&build_tests, "engine")?)
        .with(
            "SUPERVISOR",
            workspace::build(&build_tests, "engine-supervisor")?,
        );
    // The tests know the supervisor by its full path.
    shell.ok("mkdir -p root/bin && cp \"$TESTS\" root/bin/engine-tests && cp --parents -t root \"$SUPERVISOR\"")?;
    boot(&shell, binary, "cgroup/init.sh")
}

pub fn quota(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let shell = scratch.shell().with("UNPACKED", kernel()?);
    shell.ok("mkdir -p root/{bin,modules} && cp /usr/sbin/{mkfs.xfs,xfs_quota} root/bin && cp \"$UNPACKED\"/*.ko root/modules")?;
    boot(&shell, binary, "storage/quota-init.sh")
}

/// Runs the script `init` on what is in the folder `root`.
fn boot(shell: &Shell, binary: &Path, init: &str) -> Result<()> {
    let shell = shell
        .with("PACK", workspace::file("cgroup/pack.sh"))
        .with("INIT", workspace::file(init))
        .with("KERNEL", kernel()?.join("vmlinuz"))
        .with("HPCSITE", binary);
    shell.ok("\"$PACK\" > initrd")?;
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

/// A folder with Debian's kernel for virtual machines and a few modules, unpacked but not installed.
fn kernel() -> Result<PathBuf> {
    let kernel = workspace::cache().join("guest");
    if !kernel.exists() {
        let folder = tempfile::tempdir()?;
        let shell = Shell::new(folder.path());
        let mut apt = install::apt()?;
        let package =
            shell.ok("apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ { print $2 }'")?;
        let download = ["-o", "APT::Sandbox::User=root", "download", &package];
        tool(apt.args(download).current_dir(folder.path()))?;
        shell.with("KERNEL", &kernel).ok(
            "dpkg-deb -x *.deb all && mkdir kept && cp all/boot/vmlinuz* kept/vmlinuz && \
             find all -regex '.*/\\(crc32c_generic\\|libcrc32c\\|xfs\\|loop\\).ko' -exec cp -t kept {} + && \
             mkdir -p \"${KERNEL%/*}\" && mv kept \"$KERNEL\"",
        )?;
    }
    Ok(kernel)
}
