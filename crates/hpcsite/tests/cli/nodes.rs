//! The node side, on the embedded engine. The lab has it on Slurm, and with `eu-stack`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::harness::*;
use crate::portal::browser::Browser;

const STORM: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../examples/cs-storm-node.xml"
);

/// Two nodes with sixteen GPUs. Each fails its one check while there is a file `broken-NODE`.
fn site(centre: &Centre) -> String {
    let fan = centre.work().join("fan");
    let line = format!(
        "! test -e {}/broken-$HPCSITE_NODE || {{ echo fan 2 has stopped; exit 1; }}",
        centre.work().display()
    );
    centre.write("fan", format!("#!/bin/sh\n{line}\n"));
    fs::set_permissions(&fan, fs::Permissions::from_mode(0o755)).unwrap();
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let skipped = Vec::from_iter(
        site::CHECKS
            .into_iter()
            .filter(|&check| check != "leftovers"),
    );
    let nodes = SMALL_SITE.replace(
        "sockets = 1, cores = 4 }",
        "sockets = 2, cores = 12 }\ngpu = { model = 'k80', count = 16 }",
    );
    format!(
        "{nodes}[monitoring]\nlisten = '{address}'\ninterval = '1s'\n[health]\nskip = {skipped:?}\nscripts.fan = {fan:?}\n"
    )
}

fn start() -> Centre {
    let centre = Centre::empty();
    fs::write(centre.home().join("site.toml"), site(&centre)).unwrap();
    centre.ok(&["up"]);
    centre.ok(&[
        "project",
        "add",
        "p1",
        "--member",
        &me(),
        "--grant",
        "1000000",
    ]);
    centre
}

struct Agent(Child);

impl Agent {
    fn start(centre: &Centre, node: &str) -> Agent {
        let mut command = centre.command(&["node", "agent", "--node", node]);
        Agent(command.stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// What was done, and its ticket.
fn check(centre: &Centre, node: &str, options: &[&str]) -> Value {
    let ran = centre.run(
        &[
            &["node", "check", "--act", "--json", "--node", node],
            options,
        ]
        .concat(),
    );
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(
        ran.status,
        i32::from(report["state"] == "failed"),
        "{ran:?}"
    );
    json!([report["action"], report["ticket"]])
}

#[test]
fn a_failure_drains_once_within_the_cap_and_only_our_drain_is_lifted() {
    let centre = start();
    let reasons = || centre.ok(&words("sinfo -hN -o %E"));
    assert_eq!(check(&centre, "n1", &[]), json!([null, null]));
    ["broken-n1", "broken-n2"]
        .into_iter()
        .for_each(|name| centre.write(name, ""));
    assert_has(
        &centre.run(&words("node check --node n1")).stdout,
        "fan 2 has stopped",
    );
    assert_eq!(reasons(), "none\nnone\n");

    assert_eq!(check(&centre, "n1", &[]), json!(["drained", 1]));
    assert_eq!(check(&centre, "n1", &[]), json!(["stays drained", null]));
    assert_eq!(
        check(&centre, "n2", &[]),
        json!(["not drained: of its type, 1 out already and 1 allowed", 2])
    );
    assert_eq!(reasons(), "hpcsite (fan): fan 2 has stopped\nnone\n");
    let mut browser = Browser::of(&centre, &me());
    browser
        .get("/admin")
        .has("n2: failing, and not drained because too many are out");
    browser.get("/admin/nodes/n1").has("fan 2 has stopped");

    fs::remove_file(centre.work().join("broken-n1")).unwrap();
    assert_eq!(check(&centre, "n1", &[]), json!(["resumed", 1]));
    // It fails again while its ticket is open.
    centre.write("broken-n1", "");
    assert_eq!(check(&centre, "n1", &[]), json!(["drained", 1]));
    centre.ok(&words(
        "scontrol update NodeName=n1 State=DRAIN Reason=mine",
    ));
    fs::remove_file(centre.work().join("broken-n1")).unwrap();
    assert_eq!(check(&centre, "n1", &[])[0], Value::Null);
    assert_eq!(reasons(), "mine\nnone\n");
    assert_eq!(centre.json(&["desk", "list"]).as_array().unwrap().len(), 2);
}

#[test]
fn a_nodes_key_drains_that_node_and_no_other() {
    let centre = start();
    centre.ok(&words("node key n1 keys"));
    ["broken-n1", "broken-n2"]
        .into_iter()
        .for_each(|name| centre.write(name, ""));
    assert_has(
        &centre.refused(&words("node check --act --node n2 --key keys/n1.key")),
        "the key is not this node's",
    );
    assert_eq!(
        check(&centre, "n1", &["--key", "keys/n1.key"]),
        json!(["drained", 1])
    );
    fs::set_permissions(
        centre.work().join("keys/n1.key"),
        fs::Permissions::from_mode(0o644),
    )
    .unwrap();
    assert_has(
        &centre.refused(&words("node agent --node n1 --key keys/n1.key")),
        "give it mode 0600",
    );
    assert_has(
        &centre.refused(&words("node key n[2-4] keys")),
        "has no node n[3-4]",
    );
    assert_has(
        &centre.refused(&words("node check --node m1")),
        "the site file has no node m1",
    );
}

#[test]
fn exec_gives_each_task_of_a_step_its_own_gpu() {
    let centre = start();
    let show = "echo $SLURM_PROCID $CUDA_VISIBLE_DEVICES $MV2_IBA_HCA";
    let task = [
        BINARY,
        "node",
        "exec",
        "--topology",
        STORM,
        "sh",
        "-c",
        show,
    ];
    let said = centre.ok(&[&words("srun -N1 -n4 --gres=gpu:16"), &task[..]].concat());
    let mut lines = Vec::from_iter(said.lines());
    lines.sort_unstable();
    assert_eq!(
        lines,
        ["0 0 mlx5_0", "1 4 mlx5_0", "2 8 mlx5_1", "3 12 mlx5_1"]
    );

    // Nothing that goes wrong in placing a task keeps it from running.
    let ran = centre.run(&words("node exec --topology fan echo ran"));
    assert_eq!((ran.status, &*ran.stdout), (0, "ran\n"));
    assert_has(&ran.stderr, "this task is not placed: fan: it is not XML");
    assert_eq!(centre.run(&words("node exec /nowhere")).status, 127);
    assert_has(
        &centre.refused(&["node", "affinity", "--topology", STORM, "--gpus", "16"]),
        "there is no GPU 16",
    );
}

#[test]
fn slurms_files_get_the_hooks_and_the_topology() {
    let centre = Centre::empty();
    let hooks = centre.work().join("it's hooks");
    let site = site(&centre).replace("stand_ins = true", "engine = 'slurm'");
    let site = site.replace("memory =", &format!("topology = {STORM:?}\nmemory ="));
    let site = format!("{site}[slurm]\nversion = '24.11'\nhooks = {hooks:?}\ng2g = 1\n");
    fs::write(centre.home().join("site.toml"), &site).unwrap();
    assert_has(
        &centre.run(&words("slurm render etc")).stderr,
        "run `hpcsite node hooks`",
    );
    assert_has(
        &centre.read("etc/gres.conf"),
        "NodeName=n[1-2] Name=gpu Type=k80 File=/dev/nvidia[8-15] Cores=12-23\n",
    );
    assert_has(
        &centre.read("etc/slurm.conf"),
        "health-check\"\nHealthCheckInterval=300\n",
    );

    centre.ok(&words("node hooks"));
    let mut prolog = centre.command_of(&hooks.join("task-prolog"), &[]);
    prolog.envs([
        ("SLURM_STEP_ID", "0"),
        ("SLURM_LOCALID", "1"),
        ("SLURM_GTIDS", "0,1"),
        ("HPCSITE_TOPOLOGY", STORM),
    ]);
    assert_has(
        &Ran::from(prolog.output().unwrap()).stdout,
        "export CUDA_VISIBLE_DEVICES=8\n",
    );
    let ran = Ran::from(prolog.env("G2G", "3").output().unwrap());
    assert_eq!(
        (ran.status, &*ran.stdout),
        (
            0,
            "print hpcsite: this task is not placed: \"3\" is not a value of G2G\n"
        )
    );

    fs::write(
        centre.home().join("site.toml"),
        site.replace("count = 16", "count = 8"),
    )
    .unwrap();
    assert_has(
        &centre.refused(&words("slurm render etc")),
        "has 2 sockets, 24 cores and 8 GPUs",
    );
}

#[test]
fn an_agents_samples_reach_the_report_and_outlast_the_centre() {
    let centre = start();
    let agent = Agent::start(&centre, "n1");
    let agent_is = |state: &str| centre.json(&words("node status"))[0]["agent"] == state;
    eventually("the agent is heard", || agent_is("live"));
    // The agent also runs the checks, since no Slurm does.
    eventually("its node is checked", || {
        centre.json(&words("node status"))[0]["health"] == "passed"
    });
    let job = centre.submit(&words("-w n1 -c8 --mem=3G -t 5"), "sleep 6");
    centre.await_state(&job, "COMPLETED");
    drop(agent);
    centre.ok(&["down"]);
    centre.ok(&["up"]);

    let report = centre.json(&["job", "report", &job]);
    assert_eq!(
        report["sbatch"],
        json!([
            "#SBATCH --ntasks=1",
            "#SBATCH --cpus-per-task=1",
            "#SBATCH --mem=256M"
        ])
    );
    let su = |name: &str| {
        report[name]
            .to_string()
            .trim_matches('"')
            .parse::<f64>()
            .unwrap()
    };
    assert_eq!(su("wasted_su"), su("su") * 7.0 / 8.0);
    assert_eq!(report["curves"][0]["given"], 8.0);
    assert_has(
        &centre.ok(&["job", "report", &job]),
        "of its 8 cores busy. That wasted about",
    );
    eventually("the node is stale", || agent_is("stale"));
    let mut browser = Browser::of(&centre, &me());
    browser
        .get(&format!("/jobs/{job}"))
        .has("#SBATCH --mem=256M")
        .has("aria-label=\"Cores busy\"");
    browser
        .get("/admin/nodes?gauge=memory")
        .has("class=\"chart heat\"")
        .has(">stale<");
    browser
        .get("/admin/nodes?gauge=colour")
        .has("Choose from cpu, memory");
}

#[test]
fn the_kernel_alone_says_what_a_jobs_ranks_wait_for() {
    let centre = start();
    let job = centre.submit(
        &words("-N2 --ntasks-per-node=2"),
        "srun sh -c 'sleep 600; true'",
    );
    let stacks = || {
        centre
            .run(&["job", "stacks", &job, "--no-attach", "--save", "saved"])
            .stdout
    };
    eventually("all four sleep", || {
        stacks().contains("[ranks 0-3]\n(asleep")
    });
    assert_has(
        &centre.ok(&words("job stacks --from saved")),
        "4 ranks, 1 distinct stack.",
    );
    assert_has(
        &centre.refused(&words("job stacks --from fan")),
        "it holds no stacks",
    );
    centre.ok(&["scancel", &job]);
    centre.await_state(&job, "CANCELLED");
    assert_has(&centre.refused(&["job", "stacks", &job]), "is not running");
}

#[test]
fn a_watched_rank_ends_as_it_would_have() {
    let centre = start();
    let watched = |line| {
        centre.run(&[
            "srun",
            BINARY,
            "node",
            "exec",
            "--crash-stacks",
            "sh",
            "-c",
            line,
        ])
    };
    // A signal that it catches is no crash.
    let ran = watched("trap 'echo caught' SEGV; kill -SEGV $$; exit 3");
    assert_eq!(
        (
            ran.status,
            &*ran.stdout,
            &*centre.read("crash-1.0/stacks.txt")
        ),
        (3, "caught\n", "")
    );
    let ran = watched("ulimit -c 0; kill -FPE $$; echo survived");
    assert_eq!((ran.status, &*ran.stdout), (128 + 8, ""), "{ran:?}");
    assert_has(
        &centre.read("crash-2.0/stacks.txt"),
        "Rank 0 crashed with SIGFPE.",
    );
}

#[test]
fn a_node_keeps_its_own_regression_tests_with_no_centre() {
    let centre = Centre::empty();
    let cpu = node::affinity::Task::this().unwrap().cpus.first().unwrap();
    for (file, text) in [
        ("sys/devices/system/cpu/online", cpu.to_string()),
        ("proc/meminfo", "MemAvailable: 600 kB".to_owned()),
    ] {
        fs::create_dir_all(centre.work().join(file).parent().unwrap()).unwrap();
        centre.write(file, text);
    }
    let mut run = centre.json(&words("node bench --root ."));
    run["rates"][0]["rate"] = 1e15.into();
    fs::write(
        centre.home().join("nodes/localhost/bench.jsonl"),
        format!("{run}\nnoise\n").repeat(3),
    )
    .unwrap();
    let ran = centre.run(&words("node bench --root ."));
    assert_eq!(ran.status, 1);
    assert_has(
        &ran.stdout,
        "before; suspect a memory module or channel there.",
    );
    assert_eq!(
        centre
            .json(&words("node bench --root . --history"))
            .as_array()
            .unwrap()
            .len(),
        4
    );

    fs::create_dir(centre.work().join("proc/9")).unwrap();
    centre.write(
        "proc/9/stat",
        "9 (a) R 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 7 0 1",
    );
    centre.write("proc/9/environ", "SLURM_JOB_ID=41");
    assert_has(
        &centre.refused(&words("node bench --root .")),
        "is not idle: job 41 runs on it",
    );
}
