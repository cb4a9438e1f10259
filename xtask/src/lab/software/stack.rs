//! A declared stack, from its plan to its retirement, on both engines.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Lab, modules_of};
use crate::install;
use crate::lab::check;
use crate::scratch::Scratch;

pub const PACKAGES: &[&str] = &[
    "clang",
    "g++",
    "gfortran",
    "jq",
    "libmpich-dev",
    "libopenmpi-dev",
    "lmod",
    "python3-venv",
];

/// Prints each step of a plan, or what has come of it.
const STEPS: &str = "--json | jq -r '.steps[] | [.module, .node_type // empty, .builds[], .needs[], .follows[]] | join(\" \")'";
const STATES: &str = "jq -r '.[] | .module + \" \" + .state' applied.json | sort";

pub fn run(binary: &Path) -> Result<()> {
    let (python, scratch) = (install::python_for_users()?, Scratch::new()?);
    let stack = include_str!("../../../files/software/stack.toml");
    let stack = stack.replace("{python}", &python.to_string_lossy());
    let mut lab = Lab::start(&scratch, binary, stack)?;
    lab.root
        .ok("bash $FILES/recipes.sh && bash $FILES/hierarchy.sh")?;
    let mut story = || {
        publishing(&lab)?;
        environments(&lab)?;
        finding(&lab)?;
        failing(&lab)?;
        retiring(&lab)?;
        check(
            "Open OnDemand's calls work through its cluster file",
            || {
                lab.root.ok("hpcsite software ondemand ood")?;
                let script = "python $FILES/ondemand.py ood/clusters.d/lab.yml";
                lab.member.with_programs(&python).ok(script)
            },
        )?;
        on_slurm(&mut lab)
    };
    story().map_err(|error| scratch.with_logs(error))
}

fn publishing(lab: &Lab) -> Result<()> {
    let Lab {
        root,
        owner,
        member,
        ..
    } = lab;
    check(
        "the plan has each package once, after what it needs",
        || {
            let steps =
                "by-hand/3\nhello/1.0 greet/1.0\nhello/2.0 fast 1\nPrgEnv-gnu 1\nPrgEnv-llvm";
            owner.prints(&format!("hpcsite software plan {STEPS}"), steps)
        },
    )?;
    check(
        "EasyBuild builds them in jobs that staff pay for, and then nothing is left to do",
        || {
            owner.ok("hpcsite software apply")?;
            root.prints(
                "sacct -anXP -o Account,NodeList,State | sort | uniq -c | xargs",
                "1 staff|f1|COMPLETED 2 staff|p1|COMPLETED",
            )?;
            owner.prints(
                "hpcsite software plan",
                "0 modules to publish, and 5 modules there already.",
            )
        },
    )?;
    check(
        "a job gets its type of node's build and default, and its record lists them",
        || {
            lab.job_prints("-w p1", "module load hello && hello", "Hello 1.0")?;
            let job = lab.job_prints("-w f1", "module load hello && hello", "Hello 2.0")?;
            member.prints(&modules_of(&job), "greet/1.0 hello/2.0 target/fast")
        },
    )?;
    check(
        "a description stays text, and the site's own SitePackage.lua still runs",
        || {
            root.write("SitePackage.lua", "require('Hook').register('load', function(t) io.stderr:write('saw ', t.modFullName, '\\n') end)")?;
            let shell = member.with("LMOD_PACKAGE_PATH", member.folder());
            shell.prints(
                "module load by-hand 2>&1 && handy",
                "saw by-hand/3\nmade by hand",
            )?;
            member.ok("module whatis by-hand 2>&1 | grep -F '\") os.execute(\"touch owned\") -- ]] $(touch owned)' && test ! -e owned").map(drop)
        },
    )
}

fn environments(lab: &Lab) -> Result<()> {
    check(
        "PrgEnv swaps the compiler, MPI and libraries behind cc, CC and ftn, with the target's flags",
        || {
            let script = "set -e; module load PrgEnv-gnu; cc -o which $FILES/which.c; ./which
            echo 'char *greeting(); int main() { return !greeting(); }' | cc -o linked -x c -
            echo 'use mpi; print *, MPI_VERSION > 0; end' > f.f90; ftn -o f f.f90; ./f | xargs
            module -q load PrgEnv-llvm target/fast; CC -o which -x c++ $FILES/which.c; ./which
            command -v ftn || echo $PE_ENV $LOADEDMODULES";
            let expected = "gcc Open plain\nT\nclang MPIC fast\nLLVM PrgEnv-llvm:target/fast";
            lab.member.prints(script, expected)
        },
    )
}

fn finding(lab: &Lab) -> Result<()> {
    let member = lab
        .member
        .with("MODULEPATH", lab.member.folder().join("old/core"));
    check(
        "a search forgives a slip, reports a broken file, and its line works in Lmod",
        || {
            let found = member.run("hpcsite software search gormacs | grep 'module load'")?;
            ensure!(
                found.stderr.contains("bad/1.lua:1: a string is not closed"),
                "{}",
                found.stderr
            );
            member.prints(&format!("{} && gmx", found.stdout.trim()), "gmx runs")
        },
    )?;
    check(
        "a missing module is warned of, and `job why` names the module of a command",
        || {
            let said = member.ok("sbatch --test-only --wrap 'module load helo/1.0' 2>&1")?;
            ensure!(
                said.contains("did you mean `module load hello/1.0`?"),
                "{said}"
            );
            for (script, advice) in [
                ("handy", "`module load by-hand/3`"),
                ("module load helo", "`module load hello/"),
            ] {
                let why = member.ok(&format!("hpcsite job why {}", lab.job("", script)?.0))?;
                ensure!(why.contains(advice), "{why}");
            }
            Ok(())
        },
    )
}

fn failing(lab: &Lab) -> Result<()> {
    let Lab { owner, member, .. } = lab;
    lab.declare("\"broken/1.0\" = {}\n\"needy/1.0\" = {}\n\"sickly/1.0\".test = 'sickly'\n\"slow/1.0\" = {}\n")?;
    check(
        "a build that fails, is killed or fails its test publishes nothing, and its log's line is shown",
        || {
            let kill =
                "(until [ -e started ]; do sleep 0.1; done; scancel --name='build slow/1.0')";
            let said = owner.run(&format!(
                "{kill} & hpcsite software apply --json > applied.json"
            ))?;
            let states = "broken/1.0 failed\nneedy/1.0 skipped\nsickly/1.0 failed\nslow/1.0 failed";
            owner.prints(STATES, states)?;
            let lines = [
                "broken.c:2:12: error: ",
                "sickly/1.0 has failed its smoke test",
                "CANCELLED",
            ];
            ensure!(
                said.status == 1 && lines.iter().all(|line| said.stderr.contains(line)),
                "{}",
                said.stderr
            );
            member.prints("module -t avail broken needy sickly slow 2>&1", "")
        },
    )?;
    lab.declare("\"slow/1.0\" = {}\n")?;
    check("the killed build succeeds when it is applied again", || {
        owner.ok("hpcsite software apply")?;
        member.ok("module load slow && command -v slow").map(drop)
    })
}

fn retiring(lab: &Lab) -> Result<()> {
    let Lab {
        root,
        member,
        centre,
        ..
    } = lab;
    check(
        "loads go on while the centre is down, and are counted when it is back",
        || {
            root.ok("hpcsite down")?;
            root.ok(". ../apps/init.sh && module load slow")?;
            centre.up()?;
            let users = "hpcsite software usage slow --json | jq -r '[.used[].users[].user] | sort | join(\" \")'";
            root.prints(users, "nobody root")?;
            root.ok("touch -d '2 years ago' ../apps/modules/all/{slow/1.0,PrgEnv-*}.lua && cp -p ../apps/modules/all/slow/{1.0,0.9}.lua")?;
            root.prints(
                "hpcsite software usage --json | jq -r '.unused[].module'",
                "slow/0.9",
            )
        },
    )?;
    check(
        "a deprecated module warns as it loads, and its users are known",
        || {
            root.prints(
                "hpcsite software deprecate hello/1.0 'Use 2.0.' --json | jq -r '.[]'",
                "nobody",
            )?;
            member.prints(
                "module load hello 2>&1 && hello",
                "warning: hello/1.0 is deprecated: Use 2.0.\nHello 1.0",
            )?;
            root.refused("hpcsite software remove greet/1.0", "needs greet/1.0")?;
            root.ok("hpcsite software deprecate hello/1.0 --undo")
                .map(drop)
        },
    )
}

fn on_slurm(lab: &mut Lab) -> Result<()> {
    lab.move_to_slurm("\"late/1.0\".types = ['fast']\n")?;
    let Lab { owner, member, .. } = &*lab;
    check(
        "Slurm builds a package on its type of node, and a job loads and runs it",
        || {
            owner.ok("hpcsite software apply")?;
            let job = lab.job_prints(
                "-w f1",
                "module load late hello; late || hello",
                "Hello 2.0",
            )?;
            member.awaits(
                &modules_of(&job),
                "greet/1.0 hello/2.0 late/1.0 target/fast",
            )
        },
    )?;
    check(
        "on Slurm too, inherited modules are recorded and a missing one is warned of",
        || {
            member.write("job.sh", "#!/bin/sh\nhandy\nmodule load helo\n")?;
            let ran = member
                .run("module load by-hand && hpcsite sbatch --parsable --wait -w p1 job.sh")?;
            ensure!(
                ran.stderr.contains("line 3: there is no module \"helo\""),
                "{}",
                ran.stderr
            );
            member.awaits(&modules_of(ran.stdout.trim()), "by-hand/3")
        },
    )
}
