//! Signing in through real servers: slapd, an OpenID provider, and nginx in front.

use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::Result;

use super::check;
use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::{Scratch, free_ports};
use crate::shell::{Shell, eventually, fill};
use crate::{browser, install, workspace};

const WRONG: &str = "403 The name or the password is wrong.";
const BROKEN: &str = "503 The identity provider could not confirm who you are.";

struct Lab<'a> {
    scratch: &'a Scratch,
    centre: Centre<'a>,
    shell: Shell,
    first_port: u16,
}

/// By their distance from the first port.
#[derive(Clone, Copy)]
enum Server {
    Ldap,
    Ldaps,
    Provider,
    Proxy,
    Portal,
}

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let centre = Centre::embedded(&scratch, binary, SMALL_SITE)?;
    let lab = Lab {
        shell: centre.shell.with_programs(&workspace::file("sign-in")),
        first_port: free_ports(Server::Portal as u16 + 1)?.start,
        scratch: &scratch,
        centre,
    };
    let story = || {
        lab.shell.ok("certificates.sh")?;
        // A client's secret has to be escaped on its way to the provider.
        lab.shell
            .ok("umask 077; echo searching > searcher; echo 'a+b:c/d%' > client")?;
        lab.start_slapd()?;
        lab.passwords()?;
        lab.directory_over_tls()?;
        lab.portal_over_tls()?;
        lab.behind_proxy()
    };
    story().map_err(|error| scratch.with_logs(error))
}

fn signs_in(shell: &Shell, name_and_password: &str, outcome: &str) -> Result<()> {
    shell.prints(&format!("password.sh {name_and_password}"), outcome)
}

impl Lab<'_> {
    fn passwords(&self) -> Result<()> {
        let shell = self.serve_with_ldap("url = 'ldap://127.0.0.1:{ldap_port}'")?;
        check(
            "LDAP signs in by the directory's spelling of a name",
            || {
                signs_in(&shell, "ann right", "200 ann")?;
                signs_in(&shell, "ANN right", "200 ann")
            },
        )?;
        check(
            "a wrong or empty password, a pattern, and a name outside the filter are refused alike",
            || {
                let tries = [
                    "ann RIGHT",
                    "ann ''",
                    "'a*' right",
                    "former right",
                    "none right",
                ];
                tries
                    .iter()
                    .try_for_each(|one| signs_in(&shell, one, WRONG))
            },
        )?;
        check(
            "the directory cannot name a system account, whatever its number",
            || {
                let refusal =
                    |name| format!("password.sh {name} right | grep '^403 .*system account'");
                shell.ok(&refusal("root")).and(shell.ok(&refusal("nobody")))
            },
        )?;
        check("five wrong passwords bar one name, in any case", || {
            for name in ["bob", "Bob", "BOB", "boB", "bob"] {
                signs_in(&shell, &format!("{name} wrong"), WRONG)?;
            }
            shell.ok("password.sh bob right | grep ^429")?;
            signs_in(&shell, "ann right", "200 ann")
        })
    }

    fn directory_over_tls(&self) -> Result<()> {
        let ways = [
            ("ldaps", "url = 'ldaps://127.0.0.1:{ldaps_port}'"),
            (
                "StartTLS",
                "url = 'ldap://127.0.0.1:{ldap_port}'\nstart_tls = true",
            ),
        ];
        ways.iter().try_for_each(|(way, keys)| {
            check(
                &format!("{way} trusts only the authority in ca_file"),
                || {
                    for (authority, outcome) in [("authority", "200 ann"), ("stranger", BROKEN)] {
                        let keys = format!("{keys}\nca_file = '{{work}}/{authority}.pem'");
                        signs_in(&self.serve_with_ldap(&keys)?, "ann right", outcome)?;
                    }
                    Ok(())
                },
            )
        })
    }

    fn portal_over_tls(&self) -> Result<()> {
        let shell = self.serve_with_ldap(
            "url = 'ldap://127.0.0.1:{ldap_port}'\n\
             [portal]\ncertificate = '{work}/server.pem'\nkey = '{work}/server.key'",
        )?;
        check("with certificate files, the portal speaks only TLS", || {
            signs_in(&shell, "ann right", "200 ann")?;
            shell.ok("grep __Secure-hpcsite cookies")?;
            shell.refused("curl -fsS ${PORTAL/https/http}/login", "curl:")
        })?;
        check("a directory that is down is not a wrong password", || {
            self.scratch.stop("slapd");
            (0..6).try_for_each(|_| signs_in(&shell, "ann right", BROKEN))
        })
    }

    fn behind_proxy(&self) -> Result<()> {
        let shell = self.serve(include_str!("../../files/sign-in/proxied.toml"))?;
        self.copy("nginx.conf")?;
        let nginx = "nginx -e stderr -c {work}/nginx.conf";
        self.start("nginx", nginx, Server::Proxy)?;
        self.copy("provider.mjs")?;
        symlink(install::node()?, shell.folder().join("node_modules"))?;
        let provider = "node provider.mjs {provider_port} https://127.0.0.1:{proxy_port}/hpc";
        self.start("provider", provider, Server::Provider)?;

        browser::play(&shell, "sign-in/proxied.py")?;
        check("tries are counted by the address that nginx saw", || {
            let attempt = |options: &str| {
                format!(
                    "curl -so /dev/null -w '%{{http_code}}' --cacert authority.pem \
                     --oauth2-bearer wrong {options} $PORTAL/api/v1/me"
                )
            };
            let disguised = attempt("--interface 127.0.0.2 -H \"X-Forwarded-For: 127.0.1.$n\"");
            let many = format!("for n in $(seq 21); do {disguised}; echo; done | uniq | xargs");
            shell.prints(&many, "401 429")?;
            shell.prints(&attempt(""), "401")
        })
    }

    fn start_slapd(&self) -> Result<()> {
        self.copy("slapd.conf")?;
        self.copy("people.ldif")?;
        self.shell
            .ok("mkdir directory && slapadd -f slapd.conf -l people.ldif")?;
        let urls = "ldap://127.0.0.1:{ldap_port} ldaps://127.0.0.1:{ldaps_port}";
        let slapd = format!("slapd -d none -f slapd.conf -h '{urls}'");
        self.start("slapd", &slapd, Server::Ldaps)
    }

    /// Waits until it listens.
    fn start(&self, name: &str, line: &str, server: Server) -> Result<()> {
        let line = format!("exec {}", self.fill(line));
        self.scratch
            .start(name, self.shell.command("sh").args(["-c", &line]))?;
        eventually(|| Ok(TcpStream::connect(("127.0.0.1", self.port(server)))?)).map(drop)
    }

    /// Restarts the centre with these settings. The shell has its address as `PORTAL`.
    fn serve(&self, settings: &str) -> Result<Shell> {
        self.shell.ok("hpcsite down")?;
        let settings = self.fill(settings);
        self.centre
            .write_site(&format!("{SMALL_SITE}\n{settings}"))?;
        self.centre.up()?;
        Ok(self.shell.with("PORTAL", self.centre.portal()?))
    }

    fn serve_with_ldap(&self, keys: &str) -> Result<Shell> {
        let common = include_str!("../../files/sign-in/ldap.toml");
        self.serve(&format!("{common}{keys}"))
    }

    /// Fills a template into the working folder.
    fn copy(&self, name: &str) -> Result<()> {
        let template = std::fs::read_to_string(workspace::file("sign-in").join(name))?;
        self.shell.write(name, &self.fill(&template))
    }

    fn port(&self, server: Server) -> u16 {
        self.first_port + server as u16
    }

    fn fill(&self, template: &str) -> String {
        fill(
            template,
            &[
                ("work", &self.shell.folder().display()),
                ("ldap_port", &self.port(Server::Ldap)),
                ("ldaps_port", &self.port(Server::Ldaps)),
                ("provider_port", &self.port(Server::Provider)),
                ("proxy_port", &self.port(Server::Proxy)),
                ("portal_port", &self.port(Server::Portal)),
            ],
        )
    }
}
