//! A private Slurm: munged, MariaDB, slurmdbd, slurmctld and a slurmd for each node, in one folder
//! and on loopback ports, with no systemd and no cgroups.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use site::SlurmVersion;

use crate::install;
use crate::scratch::{Scratch, free_ports};
use crate::shell::{Shell, eventually, fill};

pub const PACKAGES: &[&str] = &[
    "libpmix-dev",
    "mariadb-server",
    "munge",
    "slurm-client",
    "slurmctld",
    "slurmd",
    "slurmdbd",
];

/// The most nodes that one lab has ports for.
const NODES: u16 = 60;

/// Of the releases that the lab runs, the first whose slurmd makes cgroups unless it is told not to.
const NEEDS_CGROUPS: SlurmVersion = SlurmVersion(24, 11);

pub struct Slurm<'a> {
    scratch: &'a Scratch,
    /// Its Slurm commands reach this Slurm.
    pub shell: Shell,
    ports: Ports,
    /// The host name that its daemons have.
    pub host: &'static str,
}

#[derive(Clone, Copy)]
struct Ports {
    /// Where hpcsite may listen for login nodes.
    centre: u16,
    database: u16,
    slurmdbd: u16,
    slurmctld: u16,
    /// The first node's. The others follow it.
    slurmd: u16,
}

impl<'a> Slurm<'a> {
    /// Starts everything, with the nodes, partitions and scheduling of `policy`. There, `{portN}`
    /// stands for the port of node N, from 0.
    pub fn with_policy(scratch: &'a Scratch, policy: &str) -> Result<Slurm<'a>> {
        let slurm = Slurm::prepare(scratch)?;
        let plumbing = include_str!("../files/slurm/slurm.conf");
        let slurm_conf = slurm.fill(&format!("{plumbing}\n{policy}"));
        fs::write(scratch.join("etc/slurm.conf"), slurm_conf)?;
        if slurm.release()? >= NEEDS_CGROUPS {
            fs::write(scratch.join("etc/cgroup.conf"), "CgroupPlugin=disabled\n")?;
        }
        let password = fs::read_to_string(scratch.join("password"))?;
        let slurmdbd_conf = slurm.fill(include_str!("../files/slurm/slurmdbd.conf"));
        let slurmdbd_conf = fill(&slurmdbd_conf, &[("password", &password)]);
        write_secret(&scratch.join("etc/slurmdbd.conf"), &slurmdbd_conf)?;
        slurm.start()?;
        Ok(slurm)
    }

    /// Starts MUNGE and the database. Slurm's files are still to be written into `etc`.
    pub fn prepare(scratch: &'a Scratch) -> Result<Slurm<'a>> {
        install::debian(PACKAGES)?;
        for folder in ["etc", "run", "spool", "state"] {
            fs::create_dir_all(scratch.join(folder))?;
        }
        let first = free_ports(4 + NODES)?.start;
        let conf = scratch.join("etc/slurm.conf");
        let slurm = Slurm {
            scratch,
            host: "localhost",
            shell: scratch.shell().with("SLURM_CONF", conf),
            ports: Ports {
                database: first,
                slurmdbd: first + 1,
                slurmctld: first + 2,
                centre: first + 3,
                slurmd: first + 4,
            },
        };
        slurm.start_munge()?;
        slurm
            .start_database()
            .map_err(|error| scratch.with_logs(error))?;
        Ok(slurm)
    }

    /// That of the installed packages.
    pub fn release(&self) -> Result<SlurmVersion> {
        let version = (self.shell).ok("dpkg-query --show --showformat='${Version}' slurmctld")?;
        SlurmVersion::of(&version).with_context(|| format!("{version} is no release of Slurm"))
    }

    /// Debian builds some releases without that plugin, and Open MPI's ranks then cannot meet under srun.
    pub fn has_pmix(&self) -> Result<bool> {
        let files = self.shell.ok("dpkg --listfiles slurm-wlm-basic-plugins")?;
        Ok(files.contains("/mpi_pmix"))
    }

    /// Starts Slurm's own daemons from the files in `etc`, and waits until every node is idle.
    pub fn start(&self) -> Result<()> {
        self.start_daemons()
            .map_err(|error| self.scratch.with_logs(error))
    }

    fn start_daemons(&self) -> Result<()> {
        self.start_slurmdbd()?;
        self.start_slurmctld()?;
        self.scratch.before_stopping(&self.fill(
            "SLURM_CONF={root}/etc/slurm.conf bash -c \
             'while squeue -h -t R,CG | grep -q .; do scancel -t RUNNING; sleep 0.2; done'",
        ))?;
        for node in self.shell.ok("sinfo -hN -o %N | sort -u")?.lines() {
            self.daemon(&format!("slurmd-{node}"), &format!("slurmd -D -N {node}"))?;
        }
        self.shell.awaits("sinfo -h -o %T | sort -u", "idle")
    }

    pub fn start_slurmctld(&self) -> Result<()> {
        self.daemon("slurmctld", "slurmctld -D")?;
        eventually(|| self.shell.ok("scontrol ping | grep 'primary.*UP'")).map(drop)
    }

    /// On one host it needs a pid file and a log of its own.
    pub fn start_backup_controller(&self, host: &'static str) -> Result<()> {
        let own = "sed -E 's/slurmctld\\.(pid|log)$/backup.\\1/' ../etc/slurm.conf > ../etc/backup";
        self.shell.ok(own)?;
        let shell = self.shell.clone();
        let there = Slurm {
            host,
            shell,
            ..*self
        };
        there.daemon("backup", "slurmctld -D -f {root}/etc/backup")?;
        self.shell.awaits("scontrol ping | grep -c 'is UP'", "2")
    }

    pub fn stop_slurmctld(&self) {
        self.scratch.stop("slurmctld");
    }

    pub fn start_slurmdbd(&self) -> Result<()> {
        self.daemon("slurmdbd", "slurmdbd -D")?;
        eventually(|| self.shell.ok("sacctmgr -n list cluster")).map(drop)
    }

    /// Adds an account, and makes it root's default.
    pub fn add_account(&self, name: &str) -> Result<()> {
        self.shell.ok(&format!(
            "sacctmgr -i add account {name} && sacctmgr -i add user root account={name} && \
             sacctmgr -i modify user root set defaultaccount={name}"
        ))?;
        let known = format!("sshare -nP -A {name} -U -o Account");
        self.shell.awaits(&known, name)
    }

    /// Runs statements on slurmdbd's database.
    pub fn sql(&self, statements: &str) -> Result<()> {
        let client = "mariadb --defaults-file={root}/mariadb.cnf slurm_acct_db -e \"$SQL\"";
        self.shell
            .with("SQL", statements)
            .ok(&self.fill(client))
            .map(drop)
    }

    fn start_munge(&self) -> Result<()> {
        self.shell
            .ok(&self.fill("mungekey --keyfile={root}/munge.key"))?;
        self.daemon(
            "munged",
            "munged --foreground --num-threads=10 --key-file={root}/munge.key \
             --socket={root}/run/munge --pid-file={root}/run/munged.pid --seed-file={root}/munge.seed",
        )?;
        let ask = self.fill("munge --no-input --socket={root}/run/munge");
        eventually(|| self.shell.ok(&ask)).map(drop)
    }

    fn start_database(&self) -> Result<()> {
        let password = self.shell.ok("head -c 18 /dev/urandom | basenc --base16")?;
        write_secret(&self.scratch.join("password"), &password)?;
        let grant = include_str!("../files/slurm/grant.sql");
        let grant = fill(grant, &[("password", &password)]);
        write_secret(&self.scratch.join("grant.sql"), &grant)?;
        let options = self.fill(include_str!("../files/slurm/mariadb.cnf"));
        fs::write(self.scratch.join("mariadb.cnf"), options)?;

        let defaults = self.fill("--defaults-file={root}/mariadb.cnf");
        self.shell
            .ok(&format!("mariadb-install-db {defaults} --skip-test-db"))?;
        let serve = format!("mariadbd {defaults} --init-file={{root}}/grant.sql");
        self.daemon("mariadbd", &serve)?;
        eventually(|| self.shell.ok(&format!("mariadb-admin {defaults} ping"))).map(drop)
    }

    /// Slurm listens either on every address or on that of the host's name, so each daemon gets a
    /// host name of its own, which is usually `localhost`.
    fn daemon(&self, name: &str, line: &str) -> Result<()> {
        let line = format!("hostname {} && exec {}", self.host, self.fill(line));
        let mut command = self.shell.command("unshare");
        self.scratch
            .start(name, command.args(["--uts", "sh", "-c", &line]))
    }

    /// Puts this Slurm's folder and ports into a template.
    pub fn fill(&self, template: &str) -> String {
        let text = fill(
            template,
            &[
                ("root", &self.scratch.path().display()),
                ("centre_port", &self.ports.centre),
                ("database_port", &self.ports.database),
                ("slurmdbd_port", &self.ports.slurmdbd),
                ("slurmctld_port", &self.ports.slurmctld),
            ],
        );
        (0..NODES).fold(text, |text, node| {
            let port = self.ports.slurmd + node;
            fill(&text, &[(&format!("port{node}"), &port)])
        })
    }
}

fn write_secret(path: &Path, content: &str) -> Result<()> {
    let mut options = fs::File::options();
    let mut file = options
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    Ok(file.write_all(content.as_bytes())?)
}
