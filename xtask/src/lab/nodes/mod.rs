//! The node side on a real Slurm, which runs the task prolog and the health check.

mod stacks;
mod watching;

use std::path::Path;

use anyhow::{Result, ensure};

use super::check;
use crate::centre::Centre;
use crate::scratch::{Scratch, free_ports};
use crate::shell::{Shell, fill};
use crate::slurm::Slurm;
use crate::workspace;

pub const PACKAGES: &[&str] = &[
    "curl",
    "elfutils",
    "gdb",
    "jq",
    "libmpich-dev",
    "libopenmpi-dev",
    "mpich",
    "openmpi-bin",
    "prometheus",
];

const STATES: &str = "sinfo -hN -o '%N %E' | sed 's/storm-//; s/ none$//' | paste -sd ';'";
const FAN: &str = "hpcsite (fan): fan 2 has stopped";

fn site(scratch: &Scratch, engine: &str) -> Result<String> {
    let (root, port) = (scratch.path().display(), free_ports(1)?.start);
    let values: [(_, &dyn std::fmt::Display); 3] =
        [("engine", &engine), ("agents_port", &port), ("root", &root)];
    Ok(fill(
        include_str!("../../../files/nodes/site.toml"),
        &values,
    ))
}

pub fn run(binary: &Path) -> Result<()> {
    stacks::embedded(binary)?;
    let scratch = Scratch::new()?;
    let slurm = Slurm::prepare(&scratch)?;
    let centre = Centre::new(&scratch, slurm.shell.clone(), binary)?;
    let private = slurm.fill(include_str!("../../../files/slurm/private.toml"));
    let hooks = slurm.fill("hooks = \"{root}/hooks\"\n");
    centre.write_site(&[site(&scratch, "slurm")?, private, hooks].concat())?;
    centre
        .shell
        .write("fan.sh", include_str!("../../../files/nodes/fan.sh"))?;
    centre
        .shell
        .ok("hpcsite node hooks && hpcsite slurm render ../etc")?;
    slurm.start()?;
    centre.up()?;
    centre.shell.ok(
        "hpcsite project add p1 --member games,daemon --grant 10000000 && hpcsite slurm sync",
    )?;
    let xml = workspace::root().join("examples/cs-storm-node.xml");
    std::fs::copy(xml, scratch.join("work/node.xml"))?;
    let member = centre.shell.as_user("games");
    let story = || {
        member.awaits("srun -Q echo in", "in")?;
        prolog(&centre.shell, &member)?;
        // Slurm samples memory too seldom for a shorter job.
        let idle =
            member.ok("sbatch --parsable -w storm-c03 -n4 --mem=8G --wrap 'srun sleep 61'")?;
        stacks::on_slurm(&centre.shell, slurm.has_pmix()?)?;
        watching::run(&scratch, &centre)?;
        check(
            "with no samples of a job, its report rests on Slurm's accounting",
            || {
                let gist = "jq -r '[.problems[].kind] + .sbatch | join(\" \")'";
                member.ok(&format!(
                    "while squeue -h -o %i | grep -qx {idle}; do sleep 1; done"
                ))?;
                member.awaits(
                    &format!("hpcsite job report {idle} --json | {gist}"),
                    "idle_cores memory #SBATCH --ntasks=1 #SBATCH --cpus-per-task=1 #SBATCH --mem=256M",
                )
            },
        )?;
        health(&centre)
    };
    story().map_err(|error| scratch.with_logs(error))
}

fn prolog(root: &Shell, member: &Shell) -> Result<()> {
    let storm = member.with("HPCSITE_TOPOLOGY", member.folder().join("node.xml"));
    let each = |g2g, options: &str, line: &str| {
        format!("G2G={g2g} srun -Q -N1 {options} sh -c 'echo $SLURM_LOCALID {line}' | sort -n")
    };
    check(
        "G2G=1: the TaskProlog gives each of 16 tasks its own GPU, and that one's card",
        || {
            let expected = (0..16).map(|task| format!("{task} {task} mlx5_{}:1", task / 8));
            let line = each(
                1,
                "-n16 --gres=gpu:16",
                "$CUDA_VISIBLE_DEVICES $UCX_NET_DEVICES",
            );
            storm.prints(&line, &Vec::from_iter(expected).join("\n"))
        },
    )?;
    check(
        "G2G=2: on a shared node, a task sees the job's GPUs with its own at its rank",
        || {
            let other =
                member.ok("sbatch --parsable -w storm-c01 --gres=gpu:6 --wrap 'sleep 300'")?;
            member.awaits(&format!("squeue -hj {other} -o %T"), "RUNNING")?;
            let line = each(
                2,
                "-n2 -w storm-c01 --gres=gpu:4",
                "$CUDA_VISIBLE_DEVICES $LOCAL_RANK $MV2_IBA_HCA",
            );
            storm.prints(&line, "0 6,8,7,9 0 mlx5_0\n1 6,8,7,9 1 mlx5_1")?;
            member.ok(&format!("scancel {other}"))
        },
    )?;
    check(
        "a batch script keeps all its GPUs, and without G2G so does a task",
        || {
            storm.ok("G2G=1 sbatch -Q --wait -o out --gres=gpu:2 --wrap 'echo $CUDA_VISIBLE_DEVICES; G2G=0 srun printenv CUDA_VISIBLE_DEVICES'")?;
            storm.prints("cat out", "0,1\n0,1")
        },
    )?;
    check("tasks are bound to cores of their own", || {
        let expected = member.ok(
            "hpcsite node affinity -n2 --json | jq -r '.tasks[] | \"\\(.local_rank) \\(.cpus)\"'",
        )?;
        member.prints(
            &each(
                1,
                "-n2",
                "$(sed -n s/Cpus_allowed_list://p /proc/self/status)",
            ),
            &expected,
        )
    })?;
    check("a prolog that fails says why, and its task runs", || {
        let said = member
            .with("HPCSITE_TOPOLOGY", "/nowhere.xml")
            .ok("G2G=1 srun -Q echo ran")?;
        ensure!(
            said.starts_with("hpcsite: this task is not placed: /nowhere.xml")
                && said.ends_with("\nran"),
            "{said}"
        );
        root.ok("sed -i 's|bin/hpcsite|bin/gone|' ../hooks/task-prolog")?;
        member.prints("G2G=1 srun -Q echo ran", "ran")?;
        root.ok("hpcsite node hooks")
    })?;
    check(
        "slurmd takes the gres.conf that is made from the topology",
        || {
            let shell = root.with("SCRIPT", workspace::file("nodes/gres.sh"));
            let said = shell.ok("unshare --mount bash $SCRIPT $PWD/node.xml")?;
            let has = |part| {
                said.lines()
                    .any(|line| line.contains("Count=8") && line.contains(part))
            };
            ensure!(
                has("Cores=0-11 ") && has("Cores=12-23 ") && !said.contains("error"),
                "{said}"
            );
            Ok(())
        },
    )
}

fn health(centre: &Centre) -> Result<()> {
    let shell = &centre.shell;
    let tickets = "hpcsite desk list --json | jq -r '.[].subject' | sort";
    check(
        "Slurm's health check drains a node with its reason, and one ticket is opened",
        || {
            shell.ok("touch broken-storm-c01")?;
            shell.awaits(STATES, &format!("c01 {FAN};c02;c03"))?;
            shell.awaits(tickets, "storm-c01: fan 2 has stopped")
        },
    )?;
    check(
        "at the cap, a second failure raises an alarm and drains nothing",
        || {
            shell.ok("touch broken-storm-c02 broken-storm-c03")?;
            shell.awaits(
                "hpcsite node status --json | jq -c 'map(.over_cap)'",
                "[false,true,true]",
            )?;
            shell.prints(STATES, &format!("c01 {FAN};c02;c03"))?;
            shell.prints(tickets, "More compute nodes fail their checks than may be drained\nstorm-c01: fan 2 has stopped")
        },
    )?;
    check(
        "recovery resumes that node, and not one that a person drained",
        || {
            shell.ok("scontrol update NodeName=storm-c02 State=DRAIN Reason='new fans on Monday' && rm broken-*")?;
            shell.awaits(
                "hpcsite node status --json | jq -c 'map(.faults) | flatten'",
                "[]",
            )?;
            shell.awaits(STATES, "c01;c02 new fans on Monday;c03")?;
            shell.ok("scontrol update NodeName=storm-c02 State=UNDRAIN")
        },
    )?;
    check(
        "a process that outlives its job drains its node until it is gone",
        || {
            let escape = "srun -Q -w storm-c03 sh -c 'setsid sleep 200 >/dev/null 2>&1 </dev/null & sleep 1; echo $!'";
            let pid = shell.as_user("games").ok(escape)?;
            let drained = shell.awaits(&format!("{STATES} | grep -c 'c03 hpcsite (leftovers): job [0-9]* left sleep (pid {pid})'"), "1");
            shell.ok(&format!("kill {pid}")).and(drained)?;
            shell.awaits(STATES, "c01;c02;c03")
        },
    )?;
    check(
        "a mount that never answers is unknown, and the other checks finish",
        || {
            let shell = shell.with("SCRIPT", workspace::file("nodes/dead-mount.sh"));
            let states = "jq -r '.state, (.checks[] | select(.hung or .name == \"fan\") | .name + \" \" + .state)'";
            shell.prints(
                &format!("unshare --mount bash $SCRIPT | {states}"),
                "unknown\nmounts unknown\nfan passed",
            )
        },
    )?;
    check(
        "with no centre, nodes that all fail at once keep to the cap, and resume themselves",
        || {
            shell.ok("hpcsite down && touch broken-storm-c0{1,2,3}")?;
            let drained = format!("{STATES} | tr ';' '\\n' | grep -c fan || true");
            // One that passes the cap steps back at once, so it is the lasting state that counts.
            shell.awaits(
                &format!("({drained}; sleep 1; {drained}; sleep 1; {drained}) | uniq"),
                "1",
            )?;
            shell.ok("rm broken-*")?;
            shell.awaits(STATES, "c01;c02;c03")
        },
    )
}
