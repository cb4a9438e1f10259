//! Agents, a job's report and a real Prometheus. The third node's kernel files and GPU driver are
//! stand-ins, and the other two are this host.

use anyhow::{Context, Result};

use super::check;
use crate::centre::Centre;
use crate::scratch::{Scratch, free_ports};
use crate::shell::Shell;
use crate::workspace;

const AGENTS: &str = "hpcsite node status --json | jq -r 'map(.agent) | join(\" \")'";

pub fn run(scratch: &Scratch, centre: &Centre) -> Result<()> {
    let ports = free_ports(2)?.start;
    let (exporter, prometheus) = (
        format!("127.0.0.1:{ports}"),
        format!("127.0.0.1:{}", ports + 1),
    );
    let shell = &centre.shell.with("REPOSITORY", workspace::root());
    shell.ok("hpcsite node key 'storm-c[01-03]' keys && mkdir lib gpus && \
              bash $REPOSITORY/crates/node/tests/storm-node.sh storm && \
              cc -shared -fPIC -DSTATE=\"\\\"$PWD/gpus\\\"\" -o lib/libnvidia-ml.so.1 $REPOSITORY/crates/node/tests/nvidia.c")?;
    // As on nodes, which have only the site file and their own key.
    let on_node = (shell.with("HPCSITE_HOME", scratch.join("work/node-home")))
        .with("HPCSITE_SITE", scratch.join("home/site.toml"))
        .with("LD_LIBRARY_PATH", scratch.join("work/lib"));
    for (node, more) in [
        ("01", format!("--metrics={exporter}")),
        ("02", String::new()),
        ("03", "--root=storm".to_owned()),
    ] {
        let line = format!("node agent --node=storm-c{node} --key=keys/storm-c{node}.key {more}");
        scratch.start(
            &format!("agent-{node}"),
            on_node.command("hpcsite").args(line.split_whitespace()),
        )?;
    }
    check("three agents report, each under its own key", || {
        shell.awaits(AGENTS, "live live live")
    })?;

    let job = check("a job's samples outlast a stop of the centre", || {
        let member = shell.as_user("games");
        member.write("uneven.sh", include_str!("../../../files/nodes/uneven.sh"))?;
        shell.ok("hpcsite down")?;
        let job = member.ok("sbatch --parsable --wait -N2 -w 'storm-c[01-02]' uneven.sh")?;
        centre.up()?;
        let seconds =
            format!("hpcsite job report {job} --json | jq '.curves[0].points | length >= 10'");
        member.awaits(&seconds, "true").map(|()| job)
    })?;
    check(
        "its report names the problem, for its owner and not for another member",
        || {
            let report = format!("hpcsite job report {job}");
            let gist =
                format!("{report} --json | jq -r '.problems[0].kind, (.wasted_su | tonumber > 0)'");
            let said = shell.as_user("games").ok(&gist)?;
            // On a host that is busy with more than this, rank 0 may get too little to stand out.
            anyhow::ensure!(
                ["imbalance\ntrue", "idle_cores\ntrue"].contains(&&*said),
                "{}",
                shell.ok(&report)?
            );
            shell.as_user("daemon").refused(&report, "is games's")
        },
    )?;
    scrape(scratch, centre, shell, [&exporter, &prometheus])?;
    check("a node whose agent has stopped is stale", || {
        scratch.stop("agent-02");
        shell.awaits(AGENTS, "live stale live")
    })?;
    ["agent-01", "agent-03", "prometheus"]
        .into_iter()
        .for_each(|name| scratch.stop(name));
    Ok(())
}

fn scrape(
    scratch: &Scratch,
    centre: &Centre,
    shell: &Shell,
    [exporter, prometheus]: [&str; 2],
) -> Result<()> {
    let portal = centre.portal()?;
    let portal = portal.trim_start_matches("http://").trim_end_matches('/');
    shell.ok("cp $REPOSITORY/examples/monitoring/* . && hpcsite token add prometheus --scope metrics > hpcsite.token")?;
    let shipped = shell
        .read("prometheus.yml")?
        .replace("127.0.0.1:8080", portal)
        .replace("30s", "1s");
    let agent =
        format!("  - job_name: agent\n    static_configs: [{{ targets: [\"{exporter}\"] }}]\n");
    shell.write("prometheus.yml", &(shipped + &agent))?;
    let listen = format!("--web.listen-address={prometheus}");
    let options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=samples",
        &listen,
    ];
    scratch.start("prometheus", shell.command("prometheus").args(options))?;
    let shell = shell.with(
        "ASK",
        format!("curl -fsS http://{prometheus}/api/v1/query --data-urlencode"),
    );
    let job = shell
        .as_user("games")
        .ok("sbatch --parsable -w storm-c01 --wrap 'sleep 300'")?;
    shell.write(
        "gpus/0000:86:00.0",
        "reasons 0x48 heat 93 clock 405 uncorrected 1",
    )?;

    check(
        "Prometheus scrapes the centre and an agent, and promtool accepts what the centre says",
        || {
            shell.awaits(
                "$ASK 'query=count(up == 1)' | jq -r '.data.result[0].value[1]'",
                "3",
            )?;
            shell.awaits("$ASK 'query=count(node_cpu_seconds_total{mode=\"idle\"})' | jq -r '.data.result[0].value[1]'", &shell.ok("grep -c ^cpu[0-9] /proc/stat")?)?;
            shell.awaits(&format!("$ASK 'query=count(hpcsite_job_memory_bytes{{jobid=\"{job}\",uid!=\"0\"}})' | jq -r '.data.result[0].value[1]'"), "2")?;
            shell.ok(&format!("curl -fsS --oauth2-bearer $(cat hpcsite.token) http://{portal}/metrics/nodes | promtool check metrics"))
        },
    )?;
    check(
        "the shipped rules raise alerts for a throttled GPU and its memory",
        || {
            let firing = "$ASK 'query=ALERTS{alertstate=\"firing\"}' | jq -r '.data.result[].metric | .alertname + \" \" + .node' | sort";
            shell.awaits(firing, "GpuMemoryError storm-c03\nGpuThrottled storm-c03")
        },
    )?;
    check("every query of the shipped dashboard has an answer", || {
        for query in shell
            .ok("jq -r '.panels[].targets[].expr' dashboard.json")?
            .lines()
        {
            let asking = shell.with("QUERY", query.replace("$node", ".+"));
            asking
                .awaits(
                    "$ASK \"query=$QUERY\" | jq '.data.result | length > 0'",
                    "true",
                )
                .context(query.to_owned())?;
        }
        Ok(())
    })?;
    shell.ok(&format!("scancel {job}")).map(drop)
}
