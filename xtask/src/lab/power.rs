//! Power, against OpenIPMI's simulator and sushy-tools' Redfish emulator.

use std::io::Write;
use std::net::TcpListener;
use std::path::Path;

use anyhow::{Result, ensure};

use super::check;
use crate::centre::Centre;
use crate::scratch::{Scratch, free_ports};
use crate::shell::{Shell, fill};
use crate::{install, workspace};

pub const PACKAGES: &[&str] = &[
    "curl",
    "ipmitool",
    "jq",
    "openipmi",
    "openssl",
    "python3-venv",
];

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let centre = Centre::new(&scratch, scratch.shell(), binary)?;
    let site = fill(
        include_str!("../../files/power/site.toml"),
        &[("root", &scratch.path().display())],
    );
    centre.write_site(&site)?;
    let (shell, first) = (
        centre.shell.with("FILES", workspace::file("power")),
        free_ports(4)?.start,
    );
    let [one, two, dead, redfish] = [0, 1, 2, 3].map(|offset| first + offset);
    shell.ok("umask 077 && echo letmein > password")?;
    shell.write("nodes.csv", &format!("node,bmc,mgt\nn1,127.0.0.1:{one},\nn2,127.0.0.1:{two},\nn3,127.0.0.1:{dead},\nn4,localhost:{redfish},redfish\n"))?;
    shell.ok("hpcsite node import nodes.csv")?;
    let outcome = ipmi(&scratch, &shell, [("n1", one), ("n2", two)]).and_then(|()| {
        emulate_redfish(&scratch, &shell, redfish)?;
        check(
            "Redfish believes only the certificate that the site names",
            || {
                shell.ok("! hpcsite node power status n4 > said && grep 'not believed' said")?;
                centre.write_site(&format!(
                    "{site}ca_file = '{}'\n",
                    shell.folder().join("ca.pem").display()
                ))?;
                shell.prints("hpcsite node power status n4", "n4: off")
            },
        )?;
        by_redfish(&shell, redfish)
    });
    outcome.map_err(|error| scratch.with_logs(error))
}

fn ipmi(scratch: &Scratch, shell: &Shell, nodes: [(&str, u16); 2]) -> Result<()> {
    let serial = TcpListener::bind("127.0.0.1:0")?;
    let (files, line) = (workspace::file("power"), serial.local_addr()?.port());
    std::thread::spawn(move || {
        for mut stream in serial.incoming().flatten() {
            std::thread::spawn(move || {
                while stream.write_all(b"login: ").is_ok() {
                    std::thread::sleep(std::time::Duration::from_millis(200));
                }
            });
        }
    });
    for (node, port) in nodes {
        let values: [(_, &dyn std::fmt::Display); _] = [
            ("node", &node),
            ("port", &port),
            ("files", &files.display()),
            ("serial", &line),
        ];
        shell.write(
            &format!("{node}.conf"),
            &fill(include_str!("../../files/power/lan.conf"), &values),
        )?;
        let simulator = format!("exec ipmi_sim -n -c {node}.conf -f \"$FILES/bmc.emu\" -s .");
        scratch.start(node, shell.command("sh").args(["-c", &simulator]))?;
    }
    check(
        "IPMI switches nodes on in turn, and off only when told yes",
        || {
            shell.awaits("hpcsite node power status 'n[1-2]'", "n[1-2]: off")?;
            shell.prints("hpcsite node power on 'n[1-2]'", "n[1-2]: on")?;
            let apart: u64 = shell
                .ok("awk '/power 1/ { apart = $4 - last; last = $4 } END { print apart }' orders")?
                .parse()?;
            ensure!(
                (2000..1_000_000).contains(&apart),
                "they were {apart} ms apart"
            );
            shell.refused("hpcsite node power off n2", "cuts the power of n2")?;
            shell.ok("echo y | hpcsite node power off n2")?;
            shell.prints("hpcsite node power status 'n[1-2]'", "n2: off\nn1: on")
        },
    )?;
    check(
        "a cycle restarts a node that is on, and starts one that is off",
        || {
            shell.ok("rm orders && hpcsite node power cycle 'n[1-2]' --yes")?;
            shell.awaits(
                "cut -d' ' -f1-3 orders | sort -s -k1,1 | xargs",
                "n1 power 0 n1 power 1 n2 power 1",
            )
        },
    )?;
    check(
        "the boot device is set, and the console shows the serial line",
        || {
            shell.prints(
                "hpcsite node power boot-device n1 network > /dev/null && cat n1.boot",
                "pxe",
            )?;
            let typed =
                "until grep -qs login: console; do sleep 0.1; done; printf '\\r~.'; sleep 1";
            shell
                .ok(&format!(
                    "({typed}) | hpcsite node power console n1 > console; grep terminated console"
                ))
                .map(drop)
        },
    )?;
    check(
        "a BMC that is away or refuses the password is named, and holds up no other",
        || {
            shell.prints(
                "hpcsite node power status 'n[1-3]' --json | jq -c 'map(.power)' || true",
                r#"["on","on",null]"#,
            )?;
            shell.ok("echo wrong > password && ! hpcsite node power status n1 && echo letmein > password").map(drop)
        },
    )
}

fn emulate_redfish(scratch: &Scratch, shell: &Shell, port: u16) -> Result<()> {
    let shell = shell.with_programs(&install::python()?);
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -x509";
    shell.ok(&format!(
        "openssl req {key} -subj /CN=lab -keyout ca.key -out ca.pem && \
         openssl req {key} -subj /CN=bmc -keyout bmc.key -out bmc.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE && \
         python -c 'import bcrypt; print(\"admin:\" + bcrypt.hashpw(b\"letmein\", bcrypt.gensalt(4)).decode())' > accounts"
    ))?;
    let folder = shell.folder().display();
    shell.write("sushy.conf", &format!("SUSHY_EMULATOR_AUTH_FILE = '{folder}/accounts'\nSUSHY_EMULATOR_STATE_DIR = '{folder}/sushy'\n"))?;
    let emulator = format!(
        "exec sushy-emulator --fake --config \"$PWD/sushy.conf\" -i 127.0.0.1 -p {port} --ssl-certificate bmc.pem --ssl-key bmc.key"
    );
    scratch.start("sushy", shell.command("sh").args(["-c", &emulator]))?;
    shell.awaits(
        &format!("curl -s --cacert ca.pem https://localhost:{port}/redfish/v1/ | jq -r .Systems[]"),
        "/redfish/v1/Systems",
    )
}

fn by_redfish(shell: &Shell, port: u16) -> Result<()> {
    check(
        "Redfish switches a node on, sets its boot device, cycles it and switches it off",
        || {
            let get = format!("curl -s -u admin:letmein --cacert ca.pem https://localhost:{port}");
            let system = format!(
                "{get}$({get}/redfish/v1/Systems | jq -r .Members[0][]) | jq -r '.PowerState + \" \" + .Boot.BootSourceOverrideTarget'"
            );
            shell.ok("hpcsite node power on n4 && hpcsite node power boot-device n4 network --always --uefi")?;
            shell.awaits(&system, "On Pxe")?;
            shell.ok("hpcsite node power cycle n4 --yes")?;
            shell.awaits("hpcsite node power status n4", "n4: on")?;
            shell.ok("hpcsite node power off n4 --yes")?;
            shell.awaits(&system, "Off Pxe")?;
            shell.ok("echo wrong > password && ! hpcsite node power status n4 > said && grep 401 said").map(drop)
        },
    )
}
