//! The same job script on each engine.

use std::path::Path;

use anyhow::Result;

use super::{FOLDERS, PROJECT, check, site};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::Shell;
use crate::slurm::Slurm;

const LEFT: &str = "find ../local ../burst -mindepth 1 | wc -l";

pub fn run(root: &Shell, engine: &str) -> Result<()> {
    let ann = root.as_user("games");
    let script = include_str!("../../../files/storage/job.sh");
    root.write("job.sh", script)?;
    root.write(
        "shared.sh",
        &script.replace(
            "#HPCSITE stage-in",
            "#HPCSITE stage-on shared\n#HPCSITE stage-in",
        ),
    )?;
    ann.ok("echo data > input")?;
    let ended = |job: &str, runs: &str| {
        ann.awaits(&format!("squeue -h -o %i | grep -cx {job} || true"), "0")?;
        ann.prints(
            &format!("cat results-{job}/node-{{0,1}} | xargs; wc -l < state"),
            &format!("data data\n{runs}"),
        )?;
        ann.prints(&format!("stat -c %U results-{job}/node-0"), "games")?;
        root.awaits(LEFT, "0")
    };
    check(
        &format!("{engine}: a job that fails has its results and its checkpoint copied back"),
        || {
            ended(&ann.ok("sbatch --parsable job.sh 'exit 3'")?, "1")?;
            ended(
                &ann.ok("sbatch --parsable shared.sh 'pwd | grep burst'")?,
                "2",
            )?;
            ann.ok("grep -l '/burst/' slurm-*.out")
        },
    )?;
    check(
        &format!("{engine}: so has one that is preempted, and ignores TERM"),
        || {
            let job = ann.ok("sbatch --parsable -p cheap job.sh 'trap \"\" TERM; sleep 300'")?;
            ann.awaits(&format!("ls began-{job}"), &format!("began-{job}"))?;
            root.as_user("daemon")
                .refused("ls ../local/*", "Permission denied")?;
            let urgent = ann.ok("sbatch --parsable -N2 --exclusive --wrap 'sleep 300'")?;
            ann.awaits("wc -l < state", "3")?;
            ann.ok(&format!("scancel {job} {urgent}"))?;
            ended(&job, "3")
        },
    )?;
    check(
        &format!(
            "{engine}: a job whose input is missing fails before its script, and drains no node"
        ),
        || {
            ann.refused(
                "rm input; sbatch --wait -o said job.sh true || { cat said >&2; false; }",
                "to stage in",
            )?;
            ann.prints("wc -l < state", "3")?;
            ann.prints(
                "srun -Q -N2 sh -c 'stat -c %a $TMPDIR; touch $TMPDIR/f' | xargs",
                "700 700",
            )?;
            root.awaits(LEFT, "0")
        },
    )
}

pub fn on_slurm(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    scratch.shell().ok(FOLDERS)?;
    let slurm = Slurm::prepare(&scratch)?;
    let centre = Centre::new(&scratch, slurm.shell.clone(), binary)?;
    let private = slurm.fill(include_str!("../../../files/slurm/private.toml"));
    centre.write_site(
        &[
            site(&scratch, "slurm"),
            private,
            slurm.fill("hooks = \"{root}/hooks\"\n"),
        ]
        .concat(),
    )?;
    let root = centre.shell.with("D", scratch.join("disk"));
    root.ok("hpcsite node hooks && hpcsite slurm render ../etc")?;
    slurm.start()?;
    centre.up()?;
    root.ok(&format!(
        "{PROJECT} && hpcsite slurm sync && hpcsite storage apply"
    ))?;
    let ann = root.as_user("games");
    let story = || {
        ann.awaits("srun -Q --immediate=5 echo in", "in")?;
        run(&root, "Slurm")?;
        check(
            "Slurm: the purge spares the folder of a running job",
            || {
                ann.ok("cd $D/scratch/rice && mkdir $'a\\njob' && touch idle $'a\\njob/f' && cd a?job && sbatch -o /dev/null --wrap 'sleep 300'")?;
                root.awaits("hpcsite storage purge --apply --json | jq -r '.[] | \"\\(.all.files) \\(.in_use.files)\"'", "1 1")
            },
        )
    };
    story().map_err(|error| scratch.with_logs(error))
}
