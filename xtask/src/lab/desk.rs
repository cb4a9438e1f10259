//! The helpdesk with Exim and Dovecot on loopback, and its board in Chromium.

use std::fs;
use std::net::TcpStream;
use std::path::Path;

use anyhow::Result;

use super::check;
use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::{Scratch, free_ports};
use crate::shell::{Shell, eventually, fill};
use crate::{browser, workspace};

pub const PACKAGES: &[&str] = &[
    "curl",
    "dovecot-imapd",
    "exim4-daemon-light",
    "jq",
    "openssl",
];

/// Exim delivers to a pipe as its own user.
const STAFF: &str = "[site]\nsupport = [\"bob\", \"Debian-exim\"]";
/// With what IMAP has to quote.
const PASSWORD: &str = "two \"words\"";
const COUNT: &str = "hpcsite desk list --json | jq length";

/// The servers, which keep everything in `mail` of the scratch folder.
struct Post<'a> {
    scratch: &'a Scratch,
    /// SMTP and IMAP, and then each with TLS.
    ports: [u16; 4],
}

impl Post<'_> {
    fn fill(&self, template: &str) -> String {
        let [folder, home, binary] = ["mail", "home", "bin/hpcsite"]
            .map(|name| self.scratch.join(name).display().to_string());
        let [smtp, imap, smtps, imaps] = &self.ports;
        fill(
            template,
            &[
                ("folder", &folder),
                ("home", &home),
                ("binary", &binary),
                ("password", &PASSWORD),
                ("smtp", smtp),
                ("imap", imap),
                ("smtps", smtps),
                ("imaps", imaps),
            ],
        )
    }

    fn site(&self, security: &str) -> String {
        let mut mail = include_str!("../../files/desk/mail.toml").replace("{security}", security);
        if security == "tls" {
            mail = mail
                .replace("{smtp}", "{smtps}")
                .replace("{imap}", "{imaps}");
        }
        SMALL_SITE.replace("[site]", STAFF) + &self.fill(&mail)
    }

    fn set_up(&self) -> Result<()> {
        fs::create_dir(self.scratch.join("mail"))?;
        let shell = Shell::new(&self.scratch.join("mail"))
            .with("CERTIFY", workspace::file("sign-in/certificates.sh"));
        shell.write(
            "exim.conf",
            &self.fill(include_str!("../../files/desk/exim.conf")),
        )?;
        shell.write(
            "dovecot.conf",
            &self.fill(include_str!("../../files/desk/dovecot.conf")),
        )?;
        shell.write("passwords", &format!("help:{{PLAIN}}{PASSWORD}\n"))?;
        shell.write("password", PASSWORD)?;
        shell.ok("sh $CERTIFY && chmod 600 password && chown Debian-exim . server.key")?;
        self.scratch
            .shell()
            .write("../bin/write", include_str!("../../files/desk/write.sh"))?;
        self.start_exim()?;
        self.start("dovecot", &["-F", "-c"], self.ports[1])
    }

    fn start_exim(&self) -> Result<()> {
        self.start("exim", &["-bdf", "-C"], self.ports[0])
    }

    fn start(&self, server: &str, options: &[&str], port: u16) -> Result<()> {
        let mut command = self.scratch.shell().command(server);
        command
            .args(options)
            .arg(self.scratch.join(format!("mail/{server}.conf")));
        self.scratch.start(server, &mut command)?;
        eventually(|| Ok(TcpStream::connect(("127.0.0.1", port)).map(drop)?))
    }
}

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let first = free_ports(4)?.start;
    let post = Post {
        scratch: &scratch,
        ports: [0, 1, 2, 3].map(|step| first + step),
    };
    let story = || {
        post.set_up()?;
        let mut centre = Centre::embedded(&scratch, binary, &post.site("starttls"))?;
        centre.shell = centre.shell.with("SMTP_PORT", first.to_string());
        conversation(&centre.shell)?;
        robots(&centre.shell)?;
        browser::play(&centre.shell, "desk/board.py")?;
        faults(&centre, &post)
    };
    story().map_err(|error| scratch.with_logs(error))
}

/// Waits until ann has exactly one mail with `text`, and gives the header that answers it.
fn delivered(shell: &Shell, text: &str) -> Result<String> {
    let mails = format!("grep -rlF '{text}' ../mail/ann/new");
    shell.awaits(&format!("{mails} | wc -l"), "1")?;
    shell.ok(&format!(
        "sed -n 's/^Message-ID:/In-Reply-To:/ip' $({mails})"
    ))
}

fn conversation(shell: &Shell) -> Result<()> {
    let column = "hpcsite desk show 1 --json | jq -r .ticket.column";
    check(
        "--mail-type reaches the user through Exim, with STARTTLS and a password",
        || {
            shell.run("sbatch --wait --mail-type=FAIL --wrap gromax")?;
            delivered(shell, "job 1 failed")
        },
    )?;
    check(
        "a mail in Dovecot opens a ticket, with its job's evidence",
        || {
            shell.ok("write ann help 'Job 1 fails' 'Why?'")?;
            delivered(shell, "as ticket 1.")?;
            shell.ok("hpcsite desk show 1 | grep 'gromax: not found'")
        },
    )?;
    check(
        "the solution is mailed, and the answers to it move the card",
        || {
            shell.ok("hpcsite desk note 1 A private remark")?;
            for (solution, answer, to) in [
                ("Type gmx.", "Still broken", "pending_acknowledgement"),
                ("Load it first.", "solved", "closed"),
            ] {
                shell.ok(&format!("hpcsite desk resolve 1 {solution}"))?;
                shell.ok(&format!(
                    "write ann help Re '{answer}' '{}'",
                    delivered(shell, solution)?
                ))?;
                shell.awaits(column, to)?;
            }
            shell.refused(
                "grep -r -e 'private remark' -e 'gromax: not' ../mail/ann",
                "",
            )
        },
    )?;
    check("Exim delivers to `desk ingest` through a pipe", || {
        shell.ok("write ann piped Piped Hello")?;
        delivered(shell, "as ticket 2.")
    })
    .map(drop)
}

fn robots(shell: &Shell) -> Result<()> {
    check(
        "Exim's bounce and its refusal are noted, and open no ticket",
        || {
            for (sender, ticket, remark) in [
                ("gone", 3, "came back undelivered"),
                ("refused", 4, "no such user"),
            ] {
                shell.ok(&format!("write {sender} help Hello Hello"))?;
                eventually(|| shell.ok(&format!("hpcsite desk show {ticket} | grep '{remark}'")))?;
            }
            shell.prints(COUNT, "4")
        },
    )
}

fn faults(centre: &Centre, post: &Post) -> Result<()> {
    let shell = &centre.shell;
    let kill = || {
        shell.ok(&format!("kill -9 {}", centre.status("pid")?))?;
        eventually(|| shell.refused("hpcsite status", ""))
    };
    check(
        "a reply outlasts Exim's absence and a kill, and then goes with TLS",
        || {
            post.scratch.stop("exim");
            shell.ok("hpcsite desk reply 2 It is late.")?;
            eventually(|| shell.ok("hpcsite desk mail | grep 'Fault: cannot reach'"))?;
            kill()?;
            post.start_exim()?;
            shell.ok("write ann help 'Opened first' Hello")?;
            // Someone reads the mailbox by hand while the centre is down.
            eventually(|| {
                shell.ok("cd ../mail/help && mv \"$(grep -l 'Opened first' new/*)\" cur/read:2,S")
            })?;
            centre.write_site(&post.site("tls"))?;
            eventually(|| centre.up())?;
            shell.ok("hpcsite desk mail retry")?;
            delivered(shell, "It is late.")
        },
    )?;
    check("a mail that someone opened first is still taken in", || {
        shell.awaits(COUNT, "6")
    })?;
    check(
        "a kill while 500 mails are fetched loses none and doubles none",
        || {
            let write =
                "printf 'From: dan@example.org\\nSubject: %s\\n\\nx\\n' $n > ../mail/help/new/$n";
            shell.ok(&format!("for n in $(seq 500); do {write}; done"))?;
            eventually(|| shell.ok("hpcsite desk show 7"))?;
            kill()?;
            eventually(|| centre.up())?;
            shell.awaits(
                "find ../mail/help/{new,cur} -type f ! -name '*,S' | wc -l",
                "0",
            )?;
            shell.prints(COUNT, "506")
        },
    )?;
    check(
        "a wrong password is told to staff, and is not in the log",
        || {
            shell.ok("echo mistyped > ../mail/password")?;
            eventually(|| shell.ok("hpcsite desk mail | grep 'Fault: cannot sign in'"))?;
            shell.refused("grep mistyped ../home/*.log", "")
        },
    )
}
