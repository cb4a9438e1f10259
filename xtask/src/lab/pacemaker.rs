//! A centre and its standby under Pacemaker, on two hosts that are each a set of namespaces.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};

use super::check;
use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::Scratch;
use crate::shell::{Shell, eventually, fill};
use crate::workspace;

pub const PACKAGES: &[&str] = &[
    "cluster-glue",
    "corosync",
    "iproute2",
    "jq",
    "pacemaker",
    "pacemaker-cli-utils",
    "resource-agents",
];

struct Host {
    shell: Shell,
    /// Of its first process, as the real host numbers it.
    pid: String,
    /// Keeps the wire, and so the other host's address, when this host dies.
    _network: File,
}

impl Host {
    fn start(scratch: &Scratch, shell: &Shell, name: &str) -> Result<Host> {
        let mut command = shell.command("unshare");
        command.args([
            "--net",
            "--uts",
            "--ipc",
            "--pid",
            "--mount-proc",
            "--kill-child",
        ]);
        command.arg(workspace::file("pacemaker/host.sh")).arg(name);
        scratch.start(
            name,
            command.arg(workspace::root().join("packaging/ocf/centre")),
        )?;
        let parent = scratch.pids().pop().context("the host has ended")?;
        let pid = eventually(|| shell.ok(&format!("pgrep -P {parent}")))?;
        let shell = shell.with("HPCSITE_HOME", "/run/home");
        let _network = File::open(format!("/proc/{pid}/ns/net"))?;
        let host = Host {
            shell,
            pid,
            _network,
        };
        eventually(|| host.ok("test -e /run/home/site.toml"))?;
        Ok(host)
    }

    fn ok(&self, line: &str) -> Result<String> {
        let enter = format!(
            "nsenter --all --wd -t {} bash -o pipefail -c \"$LINE\"",
            self.pid
        );
        self.shell
            .with("LINE", line)
            .ok(&enter)
            .context(line.to_owned())
    }

    fn awaits(&self, query: &str) -> Result<()> {
        eventually(|| self.ok(&format!("hpcsite status --json | jq -e '{query}'"))).map(drop)
    }

    fn leads_with(&self, project: &str) -> Result<()> {
        let state = "crm_mon -1fA; tail /run/home/centre.log; grep -E 'warning|error' /var/log/pacemaker/*.log | tail";
        eventually(|| self.ok(&format!("hpcsite project show {project}")))
            .with_context(|| self.ok(state).unwrap_or_default())?;
        self.ok("hpcsite wallet audit").map(drop)
    }
}

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let shell = Centre::new(&scratch, scratch.shell(), binary)?.shell;
    let story = || {
        let (hosts, key) = (["192.0.2.1:6823", "192.0.2.2:6823"], scratch.join("key"));
        let pair = format!("[standby]\nhosts = {hosts:?}\nkey_file = {key:?}\nlossless = true\n");
        shell.write("site.toml", &format!("{SMALL_SITE}{pair}"))?;
        let program = scratch.join("bin/hpcsite");
        let resources = include_str!("../../files/pacemaker/resources.xml");
        shell.write(
            "resources.xml",
            &fill(resources, &[("program", &program.display())]),
        )?;
        let one = Host::start(&scratch, &shell, "head1")?;
        let two = Host::start(&scratch, &shell, "head2")?;
        shell.ok(&format!(
            "nsenter --net -t {} ip link add wire type veth peer name wire netns {}",
            one.pid, two.pid
        ))?;
        check(
            "Pacemaker promotes the host that has the store, and the other follows",
            || {
                eventually(|| one.ok("ip address show wire | grep 192.0.2.1"))?;
                one.ok(
                    "hpcsite up && hpcsite project add p1 --grant 5 && hpcsite down && touch go",
                )?;
                eventually(|| one.ok("crm_mon -1 | grep 'Online.*head1 head2'"))?;
                one.ok("cibadmin --replace --scope resources --xml-file resources.xml")?;
                one.leads_with("p1")?;
                one.awaits(".standby.following")
            },
        )?;
        check(
            "a planned move loses nothing, and the former primary follows",
            || {
                one.ok("hpcsite project add p2 --grant 5")?;
                one.ok("crm_resource --move --promoted --resource pair --node head2")?;
                two.leads_with("p2")?;
                two.awaits(".standby.following")?;
                one.ok("crm_resource --clear --resource pair").map(drop)
            },
        )?;
        check("a daemon that is killed is brought back", || {
            two.ok("hpcsite project add p3 --grant 5 && kill -9 $(cat /run/home/centre.pid)")?;
            let leads = |host: &Host| {
                host.ok(
                    "hpcsite project show p3 && hpcsite status --json | jq -e .standby.following",
                )
            };
            eventually(|| leads(&one).or_else(|_| leads(&two))).map(drop)
        })?;
        check(
            "when the primary's host dies, it is fenced and the other takes over",
            || {
                let (primary, other) = match one.ok("hpcsite project show p3") {
                    Ok(_) => (&one, &two),
                    Err(_) => (&two, &one),
                };
                primary.ok("hpcsite project add p4 --grant 5 && ip link set wire down")?;
                shell.ok(&format!("kill -9 {}", primary.pid))?;
                other.leads_with("p4")?;
                other.ok("stonith_admin --history '*' | grep -i 'reboot of head. successful'")?;
                other.ok("hpcsite project add p5 --grant 5").map(drop)
            },
        )
    };
    story().map_err(|error| scratch.with_logs(error))
}
