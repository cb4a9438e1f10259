//! Images that are made here, through a real Apptainer and a registry on loopback.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Lab, modules_of};
use crate::install;
use crate::lab::check;
use crate::scratch::{Scratch, free_ports};
use crate::shell::fill;

pub const PACKAGES: &[&str] = &[
    "busybox-static",
    "curl",
    "docker-registry",
    "jq",
    "lmod",
    "skopeo",
    "umoci",
];

pub fn run(binary: &Path) -> Result<()> {
    let (apptainer, scratch) = (install::conda("apptainer=1.4.5")?, Scratch::new()?);
    let address = format!("127.0.0.1:{}", free_ports(1)?.start);
    // Not under /tmp, which Apptainer binds of itself.
    let data = tempfile::tempdir_in(install::SHARED)?;
    let software = format!(
        "apptainer = '{}/apptainer --silent'\nbinds = '/nowhere'\n\
         [storage.areas.data]\nkind = 'project'\npath = '{}'\n",
        apptainer.display(),
        data.path().display()
    );
    let mut lab = Lab::start(&scratch, binary, software)?;
    for shell in [&mut lab.owner, &mut lab.member] {
        // Users need no /dev/fuse for this, which containers and small guests often lack.
        *shell = (shell
            .with("APPTAINER_UNSQUASH", "1")
            .with("APPTAINER_NOHTTPS", "1"))
        .with("DATA", data.path())
        .with("REGISTRY", &address);
    }
    let settings = include_str!("../../../files/software/registry.yml");
    let settings = fill(
        settings,
        &[("root", &scratch.path().display()), ("address", &address)],
    );
    lab.root.write("registry.yml", &settings)?;
    scratch.start(
        "registry",
        lab.root
            .command("docker-registry")
            .args(["serve", "registry.yml"]),
    )?;
    lab.root
        .awaits(&format!("curl -fsS http://{address}/v2/"), "{}")?;
    let maker = lab.root.with_programs(&apptainer).with("DATA", data.path());
    maker.ok(&format!(
        "chmod 755 $DATA && install -d -o nobody $DATA/p1 && echo shared > $DATA/file && bash $FILES/images.sh {address}"
    ))?;
    story(&mut lab).map_err(|error| scratch.with_logs(error))
}

fn story(lab: &mut Lab) -> Result<()> {
    let Lab {
        root,
        owner,
        member,
        ..
    } = &*lab;
    let digest = format!("sha256:{}", root.ok("sha256sum tool_1.0.sif | cut -c-64")?);
    let (script, printed) = (
        "module load tool && inside 'a  b' && cat $DATA/file /etc/passwd | cut -d: -f1",
        "inside a  b\nshared\nnobody",
    );
    check(
        "a SIF file becomes a module whose commands run inside it, with the storage areas",
        || {
            owner.ok("hpcsite software add tool_1.0.sif --command inside,cat")?;
            let job = lab.job_prints("", script, printed)?;
            member.prints(&modules_of(&job), &format!("tool/1.0 {digest}"))
        },
    )?;
    check(
        "so do an OCI archive and a registry's reference, and a wrong digest is refused",
        || {
            owner.ok("hpcsite software add tool.tar --name unpacked/2")?;
            let pull = "hpcsite software add docker://$REGISTRY/pulled:1.0 --digest";
            owner.refused(&format!("{pull} {digest}"), "manifest unknown")?;
            owner.ok(&format!("{pull} $(cat digest)"))?;
            member.prints(
                "module load unpacked pulled && unpacked it && pulled it",
                "inside it\ninside it",
            )
        },
    )?;
    check("an image that lacks its command publishes nothing", || {
        owner.refused(
            "hpcsite software add tool_1.0.sif --name lacking/1 -c outside",
            "outside: command not found",
        )?;
        member.refused("module load lacking", "unknown")
    })?;
    check("a job with a GPU has Apptainer pass it through", || {
        // With none here, what shows is that Apptainer looks for the driver.
        lab.root
            .ok("sed 's/--silent/--debug/' ../apps/lmod/contain > loud")?;
        let line = "sh loud exec tool_1.0.sif inside 2>&1 | grep -ci 'for nv GPU' || true";
        let counts = [
            member.ok(line)?,
            member.with("CUDA_VISIBLE_DEVICES", "0").ok(line)?,
        ];
        ensure!(counts[0] == "0" && counts[1] != "0", "{counts:?}");
        Ok(())
    })?;
    check(
        "a lead publishes for their project without root, and hides nothing from others",
        || {
            let add = "hpcsite software add tool.tar --project p1 --name";
            owner.refused(&format!("{add} tool/9"), "only a lead")?;
            member.refused(&format!("{add} tool/1.0"), "may not hide")?;
            member.ok(&format!("{add} tool/9"))?;
            member.prints(
                "ls $DATA/p1/images/*.sif >&2 && module load project/p1 tool/9 && tool ours",
                "inside ours",
            )?;
            owner.prints(
                ". ../apps/init.sh && module load tool && echo $LOADEDMODULES",
                "tool/1.0",
            )
        },
    )?;
    lab.move_to_slurm(
        "[software.containers.\"declared/1\"]\nimage = '{root}/work/tool.tar'\ntypes = ['fast']\n",
    )?;
    check(
        "Slurm publishes a declared container, and runs both",
        || {
            lab.owner.ok("hpcsite software apply")?;
            lab.job_prints("-w f1", "module load declared && declared it", "inside it")?;
            let job = lab.job_prints("-w p1", script, printed)?;
            lab.member.awaits(
                &modules_of(&job),
                &format!("target/plain tool/1.0 {digest}"),
            )
        },
    )?;
    check("an image that has been changed is found", || {
        lab.root.ok("hpcsite software check")?;
        lab.root.ok(&format!(
            "echo >> ../apps/images/{}.sif",
            digest.replace(':', "-")
        ))?;
        lab.root
            .ok("! hpcsite software check > said && grep 'the image of tool/1.0 is now' said")
            .map(drop)
    })
}
