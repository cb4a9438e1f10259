//! TARA's fabric under ibsim and OpenSM, and what `fabric` writes for Open MPI and Slurm.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::check;
use crate::centre::Centre;
use crate::infiniband::{self, Subnet};
use crate::scratch::Scratch;
use crate::shell::Shell;
use crate::slurm::Slurm;
use crate::workspace;

pub const PACKAGES: &[&str] = &["iproute2", "jq", "libopenmpi-dev", "openmpi-bin"];

const JOBS: &str = "--job 24:stencil --job 20:permutation --job 16:all-reduce --scatter";

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let shell = infiniband::shell(&scratch, binary)?.with("FILES", workspace::file("fabric"));
    let story = || {
        shell
            .ok("hpcsite init --example tara && hpcsite fabric export --format ibsim > planned")?;
        let subnet = Subnet::start(&scratch, &shell, "planned")?;
        discovery(&subnet)?;
        rerouting(&subnet)?;
        drop(subnet);
        faults(&scratch, &shell)?;
        credit_loop(&scratch, &shell)?;
        open_mpi(&shell)?;
        slurm(&scratch, &shell, binary)
    };
    story().map_err(|error| scratch.with_logs(error))
}

fn discovery(subnet: &Subnet) -> Result<()> {
    let shell = &subnet.shell;
    check(
        "OpenSM's ftree routes TARA, and ibnetdiscover finds what was planned",
        || {
            subnet.route("ftree", "")?;
            shell.ok("ibsim-run ibnetdiscover > found")?;
            let facts = "--json | jq -c '[.nodes, .node_links, .switches, .links, .diameter, .bisection_links]'";
            shell.prints(
                &format!("hpcsite fabric describe found {facts}"),
                "[75,92,9,108,2,46]",
            )?;
            shell.prints("ibsim-run ibnetdiscover --grouping | hpcsite fabric check - --json | jq -c '[.cables, .findings]'", "[200,[]]")
        },
    )?;
    check("dump_fts and OpenSM's own dump give the same loads", || {
        let simulate = format!("hpcsite fabric simulate found {JOBS}");
        shell.ok(&format!(
            "ibsim-run dump_fts > present && {simulate} --tables present --links one && \
             {simulate} --tables opensm-lfts.dump --links other && cmp one other"
        ))
    })?;
    Ok(())
}

fn rerouting(subnet: &Subnet) -> Result<()> {
    let shell = &subnet.shell;
    let report = shell.json(&format!(
        "hpcsite fabric reroute found --tables present {JOBS} --write new"
    ))?;
    let changes = report["changes"].as_array().context("no changes")?;
    let seconds = |when: &str| report[when]["seconds"].as_f64().context("no hottest link");
    ensure!(
        seconds("after")? < seconds("before")?,
        "nothing was relieved: {report}"
    );
    let trace = |port: &str| {
        changes.iter().try_for_each(|change| {
            let (switch, lid) = (&change["switch"], &change["lid"]);
            let from = format!(
                "$(sed -n 's/^Switch.*{switch} base port 0 lid \\([0-9]*\\).*/\\1/p' found)"
            );
            let path = shell.ok(&format!("ibsim-run ibtracert {from} {lid}"))?;
            let arrives = path.lines().last().is_some_and(|line| {
                line.starts_with("To ca") && line.contains(&format!("lid {lid}-{lid} "))
            });
            let leaves = path
                .lines()
                .nth(1)
                .is_some_and(|hop| hop.starts_with(&format!("[{}] ", change[port])));
            ensure!(leaves && arrives, "{change}, but ibtracert says\n{path}");
            Ok(())
        })
    };
    trace("from_port")?;
    let opensm = subnet.follow("new")?;
    check(
        &format!(
            "OpenSM loads our tables, and ibtracert confirms all {} changes",
            changes.len()
        ),
        || trace("to_port"),
    )?;
    check(
        "the switches' own tables now give the lighter load, and pass the proof",
        || {
            shell.ok("ibsim-run dump_fts > loaded")?;
            let again = shell.json(&format!(
                "hpcsite fabric reroute found --tables loaded {JOBS}"
            ))?;
            ensure!(again["before"] == report["after"], "{again}");
            Ok(())
        },
    )?;
    check("the kept tables and SIGHUP bring every entry back", || {
        shell.ok(&format!(
            "! cmp -s loaded present && cp new.old.1 new && kill -HUP {opensm}"
        ))?;
        shell.awaits("ibsim-run dump_fts | diff - present", "")
    })
}

fn faults(scratch: &Scratch, shell: &Shell) -> Result<()> {
    check(
        "a missing, a slow and two swapped cables are found among nameless switches",
        || {
            shell.ok("sed -E -f \"$FILES/faults.sed\" planned > faulty")?;
            let subnet = Subnet::start(scratch, shell, "faulty")?;
            let ran = subnet.shell.run("ibsim-run ibnetdiscover | hpcsite fabric check - | sed 's/S-0*1000000/S/g; s/  */ /g' | head -n -2")?;
            ensure!(
                ran.status == 1 && ran.stdout == include_str!("../../files/fabric/faults.txt"),
                "{}{}",
                ran.stdout,
                ran.stderr
            );
            Ok(())
        },
    )
}

fn credit_loop(scratch: &Scratch, shell: &Shell) -> Result<()> {
    check(
        "on a torus, minhop's tables are refused for a credit loop, and updn's are changed safely",
        || {
            shell.ok("hpcsite fabric export torus:5x5,nodes=2 --format ibsim > ring && echo 0x10000000 > roots")?;
            let subnet = Subnet::start(scratch, shell, "ring")?;
            let reroute = "ibsim-run ibnetdiscover | hpcsite fabric reroute - --tables opensm-lfts.dump --pattern permutation --write safe";
            subnet.route("minhop", "")?;
            subnet.shell.refused(reroute, "credit loop")?;
            shell.ok("test ! -e safe && test ! -e safe.old.1")?;
            subnet.route("updn", "--root_guid_file roots --lmc 1")?;
            subnet.shell.prints(
                &format!(
                    "{reroute} --json | jq '.after.bytes <= .before.bytes and .changes != []'"
                ),
                "true",
            )
        },
    )
}

/// Ranks 0 to 3 each talk with the one four further on, and eight ranks have four nodes.
fn open_mpi(shell: &Shell) -> Result<()> {
    let nodes = "tara-c-[017-020]";
    if !shell.ok("mpirun.openmpi --version")?.contains(") 4.") {
        println!("  --  mpirun.sh is written for Open MPI 4, so mpirun's checks are left out");
        let map = "hpcsite fabric map found --pattern shift:4 --ranks-per-node 2 --write mapped";
        return shell.ok(&format!("{map} --nodes {nodes}")).map(drop);
    }
    let mpirun = "unshare --net \"$FILES/mpirun.sh\" -np 8 --host tara-c-017:2,tara-c-018:2,tara-c-019:2,tara-c-020:2";
    shell.ok("mpicc.openmpi -Wall -Werror -o partners \"$FILES/partners.c\" && mkdir recorded")?;
    check(
        "Open MPI's monitoring records a matrix, which only its own allocation fits",
        || {
            shell.ok(&format!(
                "{mpirun} --mca pml_monitoring_enable 2 --mca pml_monitoring_enable_output 3 \
             --mca pml_monitoring_filename recorded/run ./partners"
            ))?;
            let map = "hpcsite fabric map found --tables present --matrix recorded --write mapped --nodes";
            shell.refused(&format!("{map} tara-c-[017-019]"), "8 ranks do not match")?;
            // Each megabyte crosses four links by default. Only MPI's own few bytes remain.
            shell.prints(&format!("{map} {nodes} --json | jq -c '[.before, .after] | map(.hop_bytes / 1e6 | round)'"), "[32,0]")
        },
    )?;
    check(
        "mpirun takes the rankfile, and partners share a node",
        || {
            let placed =
                format!("{mpirun} --rankfile mapped/rankfile ./partners | sort -n | cut -d' ' -f2");
            shell.ok(&format!("{placed} > placed && cmp placed mapped/hostfile && cmp <(head -4 placed) <(tail -4 placed)"))
        },
    )?;
    Ok(())
}

/// Seven of TARA's nodes: two on the first leaf, three on the second and two on the third.
fn slurm(scratch: &Scratch, shell: &Shell, binary: &Path) -> Result<()> {
    let slurm = Slurm::prepare(scratch)?;
    let centre = Centre::new(
        scratch,
        shell.with("SLURM_CONF", scratch.join("etc/slurm.conf")),
        binary,
    )?;
    let shell = &centre.shell;
    let render = |placement: &str| {
        let site = [
            include_str!("../../files/fabric/site.toml"),
            include_str!("../../files/slurm/private.toml"),
        ]
        .concat();
        // The usual lines would replace the scheduler's parameters, which are to be tested.
        let site = site
            .replace("SchedulerParameters=", "# ")
            .replace("{placement}", placement);
        centre.write_site(&slurm.fill(&site))?;
        shell.ok("hpcsite slurm render ../etc")
    };
    let nodes_of = |options: &str| format!("salloc -Q -A p1 {options} printenv SLURM_JOB_NODELIST");
    render("isolated")?;
    slurm.start()?;
    slurm.add_account("p1")?;
    check(
        "Slurm takes the discovered fabric's topology.conf, and keeps a job on one leaf",
        || {
            shell.prints(
                "scontrol show topology | grep -c 'leaf[0-2] Level=0\\|fabric Level=1'",
                "4",
            )?;
            shell.ok("scontrol show config | grep max_switch_wait=3600")?;
            shell.prints(&nodes_of("-N3"), "tara-c-[019-021]")?;
            // Nodes that are still completing are passed over.
            shell.awaits("squeue -h; sinfo -h -o %T | sort -u", "idle")?;
            shell.ok(&format!("{} | grep -v '017.*037'", nodes_of("-N4")))
        },
    )?;
    check("srun places the ranks as SLURM_HOSTFILE says", || {
        let srun = "SLURM_HOSTFILE=mapped/hostfile srun --mpi=none -n8 --label --distribution=arbitrary printenv SLURMD_NODENAME";
        shell.ok(&format!("salloc -Q -A p1 -n8 --exclusive -w 'tara-c-[017-020]' env {srun} | sort -n | cut -d' ' -f2 | cmp - mapped/hostfile"))
    })?;
    check(
        "with placement = spread, a job of four is on all three leaves",
        || {
            render("spread")?;
            scratch.stop("slurmctld");
            slurm.start_slurmctld()?;
            shell.awaits(
                &format!("{} | grep -c '017.*019.*037'", nodes_of("-N4")),
                "1",
            )
        },
    )
}
