//! What the centre serves on the service network.
//!
//! Images hold no secrets, and anyone there may fetch them. An overlay goes only to an adopted
//! node's own address, and only to a port that root alone can bind.

use std::collections::HashMap;
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use site::provision::NetworkKind;
use site::{Bytes, NodeId, Site, Time};

use super::http::{self, Message};
use super::{Centre, Orders, files};
use crate::depot::Version;
use crate::image::{Blob, Cpio, Extent, Revision, RevisionId, loader};
use crate::intent::{self, Intent};
use crate::inventory::discovery::Stranger;
use crate::inventory::{self, Inventory, Mac, Machine};
use crate::overlay::{self, Published};
use crate::status::{Heard, Report};
use crate::{Depot, Fault, Result};

/// Further connections wait in the kernel's queue.
const MOST_CONNECTIONS: usize = 4096;
const STACK: usize = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_REPORT: u64 = 1 << 20;
const BUSYBOXES: [&str; 4] = [
    "/usr/bin/busybox",
    "/bin/busybox",
    "/usr/sbin/busybox",
    "/sbin/busybox",
];

pub struct Server {
    depot: Depot,
    centre: Arc<dyn Centre>,
    known: Mutex<Option<Arc<Known>>>,
    connections: AtomicUsize,
}

/// The site and the depot's files, as they were last read.
struct Known {
    site: Arc<Site>,
    versions: [Version; 3],
    nodes: Vec<(NodeId, Machine)>,
    by_mac: HashMap<Mac, usize>,
    by_address: HashMap<Ipv4Addr, usize>,
    intent: Intent,
    published: Published,
}

enum Response {
    Text(Vec<u8>),
    /// With what follows it.
    Blob(Blob, Vec<u8>),
    Refusal(&'static str, String),
}

pub(super) fn busybox() -> Option<Vec<u8>> {
    let is_static =
        |program: &Vec<u8>| program.starts_with(b"\x7fELF") && loader(program).is_none();
    BUSYBOXES
        .iter()
        .filter_map(|path| std::fs::read(path).ok())
        .find(is_static)
}

impl Known {
    fn read(depot: &Depot, site: Arc<Site>, versions: [Version; 3]) -> Result<Known> {
        let inventory = Inventory::load(depot)?;
        let adopted = inventory
            .of_site(&site)
            .filter(|(_, machine)| machine.get("mac").is_some());
        let nodes = Vec::from_iter(adopted.map(|(id, machine)| (id, machine.clone())));
        let machines = || nodes.iter().map(|(_, machine)| machine).zip(0..);
        Ok(Known {
            by_mac: machines()
                .flat_map(|(machine, place)| machine.macs().map(move |mac| (mac, place)))
                .collect(),
            by_address: machines()
                .filter_map(|(machine, place)| {
                    Some((machine.address(NetworkKind::Service)?, place))
                })
                .collect(),
            intent: Intent::load(depot)?,
            published: Published::load(depot)?,
            nodes,
            site,
            versions,
        })
    }
}

impl Server {
    pub fn new(depot: Depot, centre: Arc<dyn Centre>) -> Arc<Server> {
        Arc::new(Server {
            depot,
            centre,
            known: Mutex::default(),
            connections: AtomicUsize::new(0),
        })
    }

    /// Never returns.
    pub fn serve(self: &Arc<Server>, listener: &TcpListener) {
        // A whole machine may boot at one moment.
        let _ = nix::sys::socket::listen(listener, nix::sys::socket::Backlog::MAXCONN);
        loop {
            let has_room = self.connections.load(Ordering::Relaxed) < MOST_CONNECTIONS;
            let Some((stream, peer)) = has_room.then(|| listener.accept().ok()).flatten() else {
                std::thread::sleep(Duration::from_millis(20));
                continue;
            };
            self.connections.fetch_add(1, Ordering::Relaxed);
            let server = self.clone();
            let converse = move || {
                let _ = server.converse(&stream, peer);
                server.connections.fetch_sub(1, Ordering::Relaxed);
            };
            if std::thread::Builder::new()
                .stack_size(STACK)
                .spawn(converse)
                .is_err()
            {
                self.connections.fetch_sub(1, Ordering::Relaxed);
            }
        }
    }

    fn converse(&self, mut stream: &TcpStream, peer: SocketAddr) -> io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let request = Message::read(stream, LONGEST_REPORT)?;
        let response = self.respond(&request, peer).unwrap_or_else(|fault| {
            self.centre
                .log(&format!("cannot answer {}: {fault}", peer.ip()));
            Response::Refusal(
                "500 Internal Server Error",
                "the centre's log says why".to_owned(),
            )
        });
        match response {
            Response::Text(body) => {
                http::begin(stream, "HTTP/1.1 200 OK", body.len() as u64, &body)
            }
            Response::Refusal(status, why) => http::begin(
                stream,
                &format!("HTTP/1.1 {status}"),
                why.len() as u64,
                why.as_bytes(),
            ),
            Response::Blob(blob, tail) => {
                let packs = blob.open(&self.depot)?;
                http::begin(
                    stream,
                    "HTTP/1.1 200 OK",
                    blob.size + tail.len() as u64,
                    &[],
                )?;
                for Extent(pack, offset, length) in blob.extents {
                    let (mut offset, end) = (offset.cast_signed(), (offset + length).cast_signed());
                    while offset < end {
                        let left = (end - offset) as usize;
                        if nix::sys::sendfile::sendfile(
                            stream,
                            &packs[&pack],
                            Some(&mut offset),
                            left,
                        )? == 0
                        {
                            return Err(io::ErrorKind::UnexpectedEof.into());
                        }
                    }
                }
                stream.write_all(&tail)
            }
        }
    }

    fn known(&self) -> Result<Arc<Known>> {
        let site = self
            .centre
            .site()
            .ok_or_else(|| Fault::new("the centre is stopping", "try again"))?;
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let versions =
            [inventory::FILE, intent::FILE, overlay::FILE].map(|name| self.depot.version(name));
        match &*known {
            Some(known) if known.versions == versions && Arc::ptr_eq(&known.site, &site) => {
                Ok(known.clone())
            }
            _ => Ok(known
                .insert(Arc::new(Known::read(&self.depot, site, versions)?))
                .clone()),
        }
    }

    fn respond(&self, request: &Message, peer: SocketAddr) -> Result<Response> {
        let (path, query) = request
            .word(1)
            .split_once('?')
            .unwrap_or((request.word(1), ""));
        let text = |text: &str| Response::Text(text.into());
        let parts = Vec::from_iter(path.split('/').skip(1));
        Ok(match (request.word(0), &parts[..], stranger(query)) {
            ("GET", ["image", id, part], _) => self.image(id, part)?,
            ("GET", ["ipxe"], _) => text(&format!(
                include_str!("first.ipxe.in"),
                url = url(&self.known()?.site)?
            )),
            ("GET", ["boot"], Some(stranger)) => text(&self.script(stranger)?),
            ("GET", ["wait"], Some(stranger))
                if self.known()?.by_mac.contains_key(&stranger.macs[0]) =>
            {
                text("adopted")
            }
            ("GET", ["wait"], Some(stranger)) => {
                stranger.note(&self.depot).map(|()| text("wait"))?
            }
            ("POST", ["sync"], _) => self.sync(&request.body, peer)?,
            _ => Response::Refusal(
                "404 Not Found",
                "this is where hpcsite boots nodes".to_owned(),
            ),
        })
    }

    fn image(&self, id: &str, part: &str) -> Result<Response> {
        // iPXE escapes the colon.
        let revision = RevisionId::try_from(id.replace("%3A", ":"))
            .and_then(|id| Revision::load(&self.depot, &id));
        Ok(match (part, revision) {
            ("root", Ok(revision)) => Response::Blob(revision.root, Vec::new()),
            (
                "kernel",
                Ok(Revision {
                    kernel: Some(kernel),
                    ..
                }),
            ) => Response::Blob(kernel.file, Vec::new()),
            (
                "initrd",
                Ok(Revision {
                    kernel: Some(kernel),
                    ..
                }),
            ) => {
                let lacking = || {
                    Fault::new(
                        "there is no static BusyBox, which a node starts with",
                        "install busybox-static",
                    )
                };
                let mut tools = Cpio::default();
                tools.file("bin/busybox", &busybox().ok_or_else(lacking)?, 0o755);
                tools.file("init", include_bytes!("init.sh"), 0o755);
                // A kernel looks for an archive that is not compressed at a multiple of four.
                let padding = vec![
                    0;
                    (kernel.drivers.size.next_multiple_of(4) - kernel.drivers.size)
                        as usize
                ];
                Response::Blob(kernel.drivers, [padding, tools.finish()].concat())
            }
            _ => Response::Refusal(
                "404 Not Found",
                "there is no such revision, or it has no kernel".to_owned(),
            ),
        })
    }

    /// What iPXE is to do. An unknown machine starts any kernel that there is, to tell its hardware.
    fn script(&self, stranger: Stranger) -> Result<String> {
        let (known, mac) = (self.known()?, stranger.macs[0]);
        let (site, boot) = (&known.site, files::settings(&known.site)?);
        let url = url(site)?;
        let wait = |why: String| format!(include_str!("wait.ipxe.in"), why = why, url = url);
        let (id, settings) = match known.by_mac.get(&mac).map(|&place| &known.nodes[place]) {
            None => {
                stranger.note(&self.depot)?;
                let Some(id) = known.intent.types.values().next() else {
                    return Ok(wait(format!("{mac} waits to be adopted")));
                };
                (
                    id,
                    "hpcsite.address=${netX/ip} hpcsite.mask=${netX/netmask}".to_owned(),
                )
            }
            Some((node, machine)) => {
                let network = site
                    .provisioning
                    .network(NetworkKind::Service)
                    .zip(machine.address(NetworkKind::Service));
                let (Some(id), Some((network, address))) = (
                    known.intent.of(&machine.name, &site.type_of(*node).name),
                    network,
                ) else {
                    return Ok(wait(format!(
                        "{} has no image in use, or no address",
                        machine.name
                    )));
                };
                let gateway = network
                    .gateway
                    .map(|gateway| format!(" hpcsite.gateway={gateway}"))
                    .unwrap_or_default();
                let digest = Revision::load(&self.depot, id)?.root.sha256;
                (
                    id,
                    format!(
                        "hpcsite.address={address} hpcsite.mask={}{gateway} hpcsite.sha256={digest}",
                        network.subnet.mask()
                    ),
                )
            }
        };
        Ok(format!(
            include_str!("kernel.ipxe.in"),
            url = url,
            id = id,
            mac = mac,
            address = boot.address,
            port = boot.port,
            settings = settings,
            arguments = boot.kernel_arguments
        ))
    }

    fn sync(&self, body: &[u8], peer: SocketAddr) -> Result<Response> {
        let known = self.known()?;
        let place = match peer.ip() {
            IpAddr::V4(address) if peer.port() < 1024 => known.by_address.get(&address),
            _ => None,
        };
        let Some((id, machine)) = place.map(|&place| &known.nodes[place]) else {
            return Ok(Response::Refusal(
                "403 Forbidden",
                format!("{peer} is not root on an adopted node"),
            ));
        };
        let Ok(report) = serde_json::from_slice::<Report>(body) else {
            return Ok(Response::Refusal(
                "400 Bad Request",
                "that is not a report".to_owned(),
            ));
        };
        let (site, published) = (&known.site, &known.published);
        let is_behind = report.overlay != Some(published.digest_for(site, *id, machine));
        let (reboot, check) = known.intent.orders(&machine.name, &report.boot);
        let orders = Orders {
            overlay: is_behind.then(|| {
                published.bundle_for(site, *id, machine, self.centre.key(&site.node(*id).name))
            }),
            reboot,
            check,
            poll_s: files::settings(site)?.poll.0,
        };
        // A disk that is full must not keep a node from booting.
        if let Err(fault) = (Heard {
            report,
            at: Time::now(),
        })
        .note(&self.depot, &machine.name)
        {
            self.centre.log(&fault.cause);
        }
        Ok(Response::Text(
            serde_json::to_vec(&orders).unwrap_or_default(),
        ))
    }
}

/// Scripts name it in full, since iPXE takes a colon in a relative address for the end of a scheme.
fn url(site: &Site) -> Result<String> {
    files::settings(site).map(|boot| format!("http://{}:{}", boot.address, boot.port))
}

/// What a query says of a machine, if it has a MAC address.
fn stranger(query: &str) -> Option<Stranger> {
    let mut stranger = Stranger {
        since: Time::now(),
        ..Stranger::default()
    };
    for (name, value) in form_urlencoded::parse(query.as_bytes()).take(100) {
        let text = Some(String::from_iter(
            site::text::printable(value.trim()).chars().take(100),
        ))
        .filter(|text| !text.is_empty());
        match &*name {
            "mac" => stranger.macs.extend(
                value
                    .parse()
                    .ok()
                    .filter(|mac| !stranger.macs.contains(mac)),
            ),
            "serial" => stranger.serial = text,
            "product" => stranger.product = text,
            "cores" => stranger.cores = value.parse().ok(),
            "gpus" => stranger.gpus = value.parse().ok(),
            "memory_kib" => {
                stranger.memory = value
                    .parse::<u64>()
                    .ok()
                    .map(|kib| Bytes(kib.saturating_mul(1024)))
            }
            _ => {}
        }
    }
    (!stranger.macs.is_empty()).then_some(stranger)
}
