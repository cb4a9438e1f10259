//! Images from other tools: umoci's OCI archives, and dnf.

use std::path::Path;

use anyhow::Result;

use super::check;
use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::Scratch;
use crate::workspace;

pub const PACKAGES: &[&str] = &[
    "binutils",
    "busybox-static",
    "createrepo-c",
    "dnf",
    "gpg",
    "gpg-agent",
    "jq",
    "rpm",
    "umoci",
];

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let centre = Centre::new(&scratch, scratch.shell(), binary)?;
    let shell = centre.shell.with("FILES", workspace::file("images"));
    let folder = shell.folder().display();
    centre.write_site(&format!(
        "{SMALL_SITE}[images.el]\nbuilder = 'dnf'\nrelease = '9'\nmirrors = ['file://{folder}/rpms']\nkeys = ['{folder}/key.asc']\npackages = ['shell']\nscripts = ['{folder}/script']\n"
    ))?;
    check(
        "an OCI archive of two layers is imported as umoci unpacks it",
        || {
            shell.ok(
            "umoci init --layout oci && umoci new --image oci:a && umoci unpack --image oci:a one && \
             cp -a /usr/share/doc/a* one/rootfs/ && ln one/rootfs/apt/copyright one/rootfs/again && umoci repack --image oci:a one && \
             umoci unpack --image oci:a two && rm -r two/rootfs/adduser && echo new > two/rootfs/apt/NEWS && umoci repack --image oci:a two && \
             umoci gc --layout oci && tar -cf oci.tar -C oci . && hpcsite image import box oci.tar",
        )?;
            shell.ok("mkdir ours && hpcsite image export box | tar -xz -C ours && diff -r --no-dereference ours two/rootfs").map(drop)
        },
    )?;
    check(
        "dnf builds an image, its script runs inside, and a diff names the package",
        || {
            shell.write("script", "#!/bin/sh\r\necho done > /etc/scripted\r\n")?;
            let build = "hpcsite image build --agent /usr/bin/busybox";
            shell.ok(&format!(
                "\"$FILES/repository.sh\" 1 && {build} && \"$FILES/repository.sh\" 2 && {build}"
            ))?;
            shell.prints("hpcsite image export el | tar -xzO etc/scripted", "done")?;
            shell.prints(
                "hpcsite image diff el:1 el:2 --json | jq -c .packages",
                r#"[{"name":"shell","from":"1-1","to":"2-1"}]"#,
            )
        },
    )?;
    check(
        "a build that fails, or a disk that fills, leaves the last revision whole",
        || {
            shell.write("script", "#!/bin/sh\nexit 3\n")?;
            shell.refused("hpcsite image build", "no revision was made")?;
            // The mount is this one command's own.
            let small = "mkdir small && mount -t tmpfs -o size=12m small small && export HPCSITE_HOME=$PWD/small && \
                     hpcsite image import box oci.tar && head -c 7M /dev/urandom > ours/large && \
                     ! hpcsite image import box ours 2> said && hpcsite image export box:1 | tar -tz > /dev/null && hpcsite image list --json";
            shell.prints(&format!("unshare --mount sh -c '{small}' | tail -n +2 | jq length && grep -c 'No space' said"), "1\n1")?;
            shell.prints(
                "hpcsite image list --json | jq -c 'map(.revision)'",
                r#"["box:1","el:1","el:2"]"#,
            )
        },
    )
}
