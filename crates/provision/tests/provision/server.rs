use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use hpcsite_provision::boot::agent::{Agent, Hands};
use hpcsite_provision::boot::{Centre, Server};
use hpcsite_provision::intent::Approved;
use hpcsite_provision::inventory::discovery;
use hpcsite_provision::rollout::Duty;
use hpcsite_provision::{Digest, Result, status};
use site::{NodeName, Site, Time};

use crate::Head;

const MAC: &str = "52:54:00:00:00:01";

/// A centre, and a node, that have nothing to do.
struct Idle(Arc<Site>);

impl Centre for Idle {
    fn site(&self) -> Option<Arc<Site>> {
        Some(self.0.clone())
    }

    fn key(&self, _: &NodeName) -> Option<String> {
        None
    }

    fn duties(&self, _: &Site) -> Result<HashMap<String, Duty>> {
        Ok(HashMap::new())
    }

    fn drain(&self, _: &Site, _: &NodeName, _: Option<&str>) -> Result<()> {
        Ok(())
    }

    fn log(&self, _: &str) {}
}

impl Hands for Idle {
    fn reload(&mut self, _: &str) -> std::result::Result<(), String> {
        Ok(())
    }

    fn check(&mut self) -> Vec<String> {
        Vec::new()
    }

    fn reboot(&mut self) {}
}

impl Head {
    fn idle(&self) -> Idle {
        Idle(Arc::new(self.site.clone()))
    }

    /// With its first revision in use.
    fn serve(&self) -> SocketAddr {
        let approved = Approved::check(&self.depot, &self.site, &self.revise().revision, &[]);
        let used = approved.unwrap().put_to_use(&self.depot, &self.site);
        used.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let server = Server::new(self.depot.clone(), Arc::new(self.idle()));
        std::thread::spawn(move || server.serve(&listener));
        address
    }
}

/// The status and the body.
fn ask(server: SocketAddr, request: &str) -> (String, Vec<u8>) {
    let (mut stream, mut answer) = (TcpStream::connect(server).unwrap(), Vec::new());
    write!(stream, "{request} HTTP/1.1\r\n\r\n").unwrap();
    stream.read_to_end(&mut answer).unwrap();
    let head = answer.windows(4).position(|four| four == b"\r\n\r\n");
    let body = answer.split_off(head.unwrap() + 4);
    (String::from_utf8_lossy(&answer[9..12]).into_owned(), body)
}

fn text(server: SocketAddr, path: &str) -> String {
    String::from_utf8(ask(server, &format!("GET {path}")).1).unwrap()
}

#[test]
fn an_unknown_machine_waits_and_then_boots_an_image_with_its_digest() {
    let head = Head::new();
    let server = head.serve();
    let (boot, wait) = (format!("/boot?mac={MAC}"), format!("/wait?mac={MAC}"));
    assert!(!text(server, &boot).contains("sha256"));
    let told = text(server, &format!("{wait}&serial=S%1b1&cores=4"));
    assert_eq!(told, "wait");
    let waiting = discovery::waiting(&head.depot, &head.inventory()).unwrap();
    assert_eq!(waiting[0].cores, Some(4));
    assert!(!waiting[0].serial.as_ref().unwrap().contains('\x1b'));

    head.import(&format!("node,mac\nn1,{MAC}\n")).unwrap();
    assert_eq!(text(server, &wait), "adopted");
    let digest = Digest::of(&ask(server, "GET /image/compute:1/root").1);
    assert!(text(server, &boot).contains(&format!(" hpcsite.sha256={digest} ")));
    assert_eq!(text(server, "/image/compute%3A1/kernel"), "a kernel");
    for path in ["/image/compute:2/root", "/image/..:1/root", "/boot", "/"] {
        assert_eq!(ask(server, &format!("GET {path}")).0, "404", "{path}");
    }
}

/// iPXE leaves a script at the first command that fails, and the node then stops trying.
#[test]
fn no_script_gives_up_while_the_centre_is_away() {
    let head = Head::new();
    let server = head.serve();
    let waiting = include_str!("../../src/boot/wait.ipxe.in").to_owned();
    for script in [
        text(server, "/ipxe"),
        text(server, &format!("/boot?mac={MAC}")),
        waiting,
    ] {
        let mut fetches = script.lines().filter(|line| line.contains('/'));
        assert!(fetches.all(|line| line.contains(" ||")), "{script}");
        assert!(script.contains("\n:again\n") && script.trim_end().ends_with("goto again"));
    }
}

#[test]
fn a_revision_is_whole_or_absent_however_many_ask_meanwhile() {
    let head = Head::new();
    let server = head.serve();
    let fetch = |number| loop {
        let (status, body) = ask(server, &format!("GET /image/compute:{number}/root"));
        if status == "200" {
            break Digest::of(&body);
        }
    };
    std::thread::scope(|scope| {
        let nodes = Vec::from_iter((0..4).map(|_| scope.spawn(|| [2, 3, 4].map(fetch))));
        let made = [2, 3, 4].map(|edition: u8| {
            head.put("edition", vec![edition; 3 << 20]);
            head.revise().revision.root.sha256
        });
        for node in nodes {
            assert_eq!(node.join().unwrap(), made);
        }
    });
}

#[test]
fn an_overlay_goes_only_to_root_on_an_adopted_node() {
    let head = Head::new();
    let server = head.serve();
    let nodes = format!("node,mac,ip\nn1,{MAC},\nn2,,\nn3,52:54:00:00:00:03,127.0.0.1\n");
    head.import(&nodes).unwrap();
    assert_eq!(ask(server, "POST /sync").0, "403", "any user of n3");

    head.put("etc/passwd", "root:x:0:0::/:/bin/sh\n");
    let sync = |address: &str| {
        let line =
            format!("hpcsite.centre={server} hpcsite.address={address} hpcsite.image=compute:7");
        head.put("proc/cmdline", line);
        Agent::of(&head.root()).unwrap().sync(&mut head.idle())
    };
    assert!(sync("127.77.1.2").is_err(), "n2 has no machine");
    if nix::unistd::getuid().is_root() {
        sync("127.77.1.1").unwrap();
        assert_eq!(head.read("etc/hostname"), "n1\n");
        let standings = status::standings(&head.depot, &head.site, Time::now()).unwrap();
        assert_eq!(standings[0].differences, ["it should run compute:1"]);
        assert_eq!(standings[1].differences, ["it has never reported"]);
    }
}
