//! `slurm render`, `plan` and `apply`, and `init --from-slurm`, against a pretended Slurm.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::harness::{Centre, Ran, SMALL_SITE, assert_has, eventually};

const PRETENDER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/cli/files/pretend-slurm.sh"
);

/// A folder whose `etc` has the rendered files of the small site, and whose Slurm keeps a list of
/// its `calls`.
struct Cluster(Centre);

impl Cluster {
    fn new() -> Cluster {
        let cluster = Cluster(Centre::empty());
        fs::create_dir(cluster.0.work().join("bin")).unwrap();
        for name in ["scontrol", "sinfo", "sacctmgr", "restart"] {
            symlink(PRETENDER, cluster.0.work().join("bin").join(name)).unwrap();
        }
        cluster.describe("");
        assert_eq!(cluster.run("slurm render etc").status, 0);
        cluster
    }

    /// Writes the site file, with more in its `[slurm]` table.
    fn describe(&self, more: &str) {
        let conf = self.0.work().join("etc/slurm.conf");
        let site = SMALL_SITE.replace("[site]", "[site]\nengine = 'slurm'");
        let text = format!("{site}[slurm]\npmix = false\nconf = {conf:?}\n{more}\n");
        fs::write(self.0.home().join("site.toml"), text).unwrap();
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = self.0.command(&line.split(' ').collect::<Vec<_>>());
        command.env(
            "PATH",
            format!("{}/bin:/usr/bin:/bin", self.0.work().display()),
        );
        command
    }

    fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    /// The calls so far, but for those that only look.
    fn changing_calls(&self) -> Vec<String> {
        let looks = |call: &&str| {
            ["--version", " show ", " ping"]
                .iter()
                .any(|word| call.contains(word))
        };
        self.0
            .read("calls")
            .lines()
            .filter(|call| !looks(call))
            .map(|call| call.trim().to_owned())
            .collect()
    }
}

#[test]
fn applying_twice_changes_nothing_the_second_time() {
    let cluster = Cluster::new();
    let before = cluster.0.read("etc/slurm.conf");
    cluster.describe("verbatim.slurm = 'MinJobAge=60'");
    assert!(
        cluster
            .run("slurm plan")
            .stdout
            .contains("+ MinJobAge=60\nThis needs no restart")
    );
    let report: serde_json::Value =
        serde_json::from_str(&cluster.run("slurm apply --json").stdout).unwrap();
    let backup = report["applied"]["backup"].as_str().unwrap();
    assert_eq!(
        fs::read_to_string(format!("{backup}/slurm.conf")).unwrap(),
        before
    );
    assert!(cluster.0.read("etc/slurm.conf").contains("MinJobAge=60"));
    assert_eq!(cluster.run("slurm apply").stdout, "No changes.\n");
    assert_eq!(cluster.changing_calls(), ["scontrol reconfigure"]);
}

#[test]
fn a_controller_that_does_not_return_gets_its_old_files_back() {
    let cluster = Cluster::new();
    let before = cluster.0.read("etc/slurm.conf");
    cluster.describe("verbatim.slurm = 'Poison=yes'\nrestart = 'restart'");
    let ran = cluster.run("slurm apply --timeout 2s");
    assert!(
        ran.status == 1
            && ran
                .stderr
                .contains("the former files are back, and the controller answers"),
        "{ran:?}"
    );
    assert_eq!(cluster.0.read("etc/slurm.conf"), before);
    assert_eq!(cluster.changing_calls().last().unwrap(), "restart");
}

#[test]
fn an_interrupted_apply_is_finished_by_the_next() {
    let cluster = Cluster::new();
    cluster.describe("verbatim.slurm = 'MinJobAge=60'");
    cluster.0.write("crash", "");
    assert_ne!(cluster.run("slurm apply").status, 0);
    fs::remove_file(cluster.0.work().join("crash")).unwrap();
    assert!(
        cluster
            .run("slurm apply")
            .stdout
            .contains("Slurm is reconfigured")
    );
    assert_eq!(cluster.run("slurm plan").stdout, "No changes.\n");
}

#[test]
fn a_refused_apply_changes_nothing() {
    let cluster = Cluster::new();
    let before = cluster.0.read("etc/slurm.conf");
    for (more, expected) in [
        (
            "manage = 'wallets'\nverbatim.slurm = 'MinJobAge=60'",
            "manage = \"everything\"",
        ),
        ("verbatim.slurm = 'Bogus=1'", "would not accept"),
        ("ports.controller = 7000", "needs a restart"),
        ("version = '24.11'", "23.02 is installed"),
    ] {
        cluster.describe(more);
        let ran = cluster.run("slurm apply");
        assert!(ran.status == 1 && ran.stderr.contains(expected), "{ran:?}");
    }
    cluster.describe("verbatim.slurm = 'MinJobAge=60'");
    let site_file = cluster.0.home().join("site.toml");
    let text = fs::read_to_string(&site_file).unwrap();
    fs::write(site_file, text.replace("engine = 'slurm'", "")).unwrap();
    let ran = cluster.run("slurm apply");
    assert!(
        ran.status == 1 && ran.stderr.contains("embedded engine"),
        "{ran:?}"
    );
    assert_eq!(
        (cluster.0.read("etc/slurm.conf"), cluster.changing_calls()),
        (before, Vec::new())
    );
}

#[test]
fn a_password_reaches_only_a_private_file_and_stays_there() {
    let cluster = Cluster::new();
    let password = cluster.0.work().join("password");
    fs::write(&password, "sesame\n").unwrap();
    fs::set_permissions(&password, fs::Permissions::from_mode(0o644)).unwrap();
    cluster.describe(&format!(
        "database.password_file = {password:?}\nrestart = 'restart'"
    ));
    assert!(cluster.run("slurm plan").stderr.contains("chmod 600"));
    fs::set_permissions(&password, fs::Permissions::from_mode(0o600)).unwrap();
    for line in ["slurm plan", "slurm plan --json", "slurm apply"] {
        let ran = cluster.run(line);
        assert!(
            ran.status == 0 && !format!("{ran:?}").contains("sesame"),
            "{ran:?}"
        );
    }
    cluster.describe("");
    assert_eq!(cluster.run("slurm apply").status, 0);
    assert!(
        cluster
            .0
            .read("etc/slurmdbd.conf")
            .contains("StoragePass=sesame")
    );
    assert_eq!(
        fs::metadata(cluster.0.work().join("etc/slurmdbd.conf"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
}

#[test]
fn adopting_changes_nothing_in_slurm() {
    let cluster = Cluster::new();
    let before = cluster
        .0
        .read("etc/slurm.conf")
        .replace("Default=YES", "AllowAccounts=lab");
    cluster.0.write("etc/slurm.conf", &before);
    let mut init = cluster.command("init --from-slurm --force");
    assert!(
        init.env("SLURM_CONF", cluster.0.work().join("etc/slurm.conf"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(
        fs::read_to_string(cluster.0.home().join("site.toml"))
            .unwrap()
            .contains("projects = [\"lab\", \"students\"]")
    );
    assert_eq!(
        [
            cluster.run("check").status,
            cluster.run("slurm plan").status,
            cluster.run("slurm apply").status
        ],
        [0, 0, 1]
    );
    assert_eq!(
        (cluster.0.read("etc/slurm.conf"), cluster.changing_calls()),
        (before, Vec::new())
    );
}

#[test]
fn advice_on_default_times_is_sought_seldom_and_never_stops_enforcing() {
    let cluster = Cluster(Centre::empty());
    let bin = cluster.0.work().join("bin");
    fs::create_dir(&bin).unwrap();
    for name in ["sacct", "sacctmgr", "scontrol", "sinfo", "squeue"] {
        symlink(PRETENDER.replace("pretend-", "empty-"), bin.join(name)).unwrap();
    }
    cluster.describe("manage = 'wallets'\npoll = '1s'");
    for line in ["up", "project add p1 --grant 10", "slurm sync"] {
        let ran = cluster.run(line);
        assert_eq!(ran.status, 0, "{ran:?}");
    }
    let calls = |start| cluster.0.read("calls").matches(start).count();
    assert!(calls("sacctmgr -i add qos name=p1") > 0);

    let (asked, cycles) = (calls("sinfo "), calls("scontrol show config"));
    eventually("three more cycles", || {
        calls("scontrol show config") >= cycles + 3
    });
    assert!(asked > 0 && calls("sinfo ") == asked);

    cluster.0.write("partitions", "main|n/a\ndevel|10:00\n");
    assert_has(&cluster.run("slurm sync").stderr, "DefaultTime to main\n");
}
