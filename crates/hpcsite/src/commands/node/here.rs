//! Which node this is, and how it reaches its centre.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;

use centre::Home;
use node::Root;
use node::agent::Uplink;
use node::link::{Down, Key, Up};
use node::processes::Scope;
use protocol::{ReportBench, ReportCheckup};
use site::{EngineKind, NodeId, NodeName, Role, Site, suggest};

use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::on_slurm;

#[derive(Clone, clap::Args)]
pub struct Which {
    /// This node's name in the site file [default: SLURMD_NODENAME, or the host's name]
    #[arg(long, value_name = "NAME")]
    node: Option<NodeName>,
    /// This node's key [default: key_file under [monitoring]]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Read a copy of a node's /proc, /sys and /etc in this folder
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

pub struct Here {
    pub home: Home,
    pub root: Root,
    pub name: NodeName,
    /// Unless there is no site file.
    pub listed: Option<Listed>,
    which: Which,
}

pub struct Listed {
    pub site: Site,
    pub file: PathBuf,
    pub id: NodeId,
}

pub fn unknown_node(site: &Site, name: &str) -> Failure {
    let remedy = match suggest::nearest(name, site.nodes.iter().map(|node| node.name.as_str())) {
        Some(meant) => format!("did you mean {meant}? --node names this one"),
        None => "say which it is with --node".to_owned(),
    };
    Failure::new(format!("the site file has no node {name}"), remedy)
}

impl Here {
    pub fn find(which: Which) -> Outcome<Here> {
        let (home, root) = (
            Home::find()?,
            which.root.clone().map_or_else(Root::host, Root::at),
        );
        if !root.path("proc").is_dir() {
            let cause = format!("there is no folder {}", root.path("proc").display());
            return Err(Failure::new(
                cause,
                "--root takes a folder that holds a node's proc and sys",
            ));
        }
        let host = root.text("proc/sys/kernel/hostname").unwrap_or_default();
        let named = (which.node.as_ref().map(ToString::to_string))
            .or_else(|| std::env::var("SLURMD_NODENAME").ok());
        let short = host
            .split('.')
            .next()
            .filter(|short| !short.is_empty())
            .unwrap_or("localhost");
        let mut here = Here {
            name: named.as_deref().unwrap_or(short).parse()?,
            listed: None,
            home,
            root,
            which,
        };
        let Some(file) = on_slurm::site_file(&here.home) else {
            return Ok(here);
        };
        let site = Site::load(&file)?.site;
        // Whatever it is called, the embedded engine's one node is this host.
        let mut computing = (0..site.nodes.len() as u32)
            .map(NodeId)
            .filter(|&id| site.type_of(id).role == Role::Compute);
        let only = computing
            .next()
            .filter(|_| site.engine == EngineKind::Embedded && computing.next().is_none());
        let id = match named {
            Some(_) => site.node_named(here.name.as_str()),
            None => site.node_named(short).or(site.node_named(&host)).or(only),
        };
        let id = id.ok_or_else(|| unknown_node(&site, here.name.as_str()))?;
        here.name = site.node(id).name.clone();
        here.listed = Some(Listed { site, file, id });
        Ok(here)
    }

    pub fn site(&self) -> Option<&Site> {
        self.listed.as_ref().map(|listed| &listed.site)
    }

    /// The jobs that are this node's.
    pub fn scope(&self) -> Scope {
        let scope = |site: &Site| Scope {
            cluster: Some(site.name.to_string()),
            node: Some(self.name.to_string()),
            home: (site.engine == EngineKind::Embedded).then(|| self.home.path().to_owned()),
        };
        self.site().map(scope).unwrap_or_default()
    }

    /// A file in which it remembers something.
    pub fn state(&self, name: &str) -> PathBuf {
        let _ = self.home.create();
        self.home.node_state(self.name.as_str()).join(name)
    }

    /// The options that make another `node` command mean this same node.
    pub fn options(&self) -> Vec<OsString> {
        let site = self.listed.as_ref().map(|listed| &listed.file);
        let paths = [
            ("--site", site),
            ("--key", self.which.key.as_ref()),
            ("--root", self.which.root.as_ref()),
        ];
        let paths = paths
            .into_iter()
            .filter_map(|(option, path)| Some([option.into(), path?.into()]));
        paths
            .flatten()
            .chain(["--node".into(), self.name.as_str().into()])
            .collect()
    }

    /// `None` if the site has no `[monitoring]`. On the centre's own host, no key is needed.
    pub fn uplink(&self) -> Outcome<Option<Uplink>> {
        let Some(settings) = self.site().and_then(|site| site.monitoring.as_ref()) else {
            return Ok(None);
        };
        let derived = || {
            Some(
                Key::read_or_make(&self.home.node_secret())
                    .ok()?
                    .of_node(&self.name),
            )
        };
        let key = match Key::read(self.which.key.as_ref().unwrap_or(&settings.key_file)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let is_centre = self.which.key.is_none() && self.home.store().exists();
                let remedy = format!(
                    "run `hpcsite node key {} DIR` on the centre's host, and copy the file here",
                    self.name
                );
                is_centre
                    .then(derived)
                    .flatten()
                    .ok_or_else(|| Failure::new(error, remedy))?
            }
            key => key?,
        };
        Ok(Some(Uplink {
            addresses: self
                .site()
                .map_or_else(Vec::new, |site| site.duty.places(&settings.listen)),
            node: self.name.clone(),
            key,
        }))
    }

    /// Asks the centre by its socket, else by the node's own link, else as a login node would. The
    /// outer error is that it cannot be reached.
    pub fn ask(&self, question: Up) -> Outcome<Outcome<Down>> {
        let local = self
            .which
            .key
            .is_none()
            .then(|| Client::to(self.home.clone()).ok())
            .flatten();
        let mut client = match (local, self.uplink()) {
            (Some(client), _) => client,
            (None, Ok(Some(uplink))) => {
                let answer = uplink.connect().and_then(|mut link| link.ask(&question));
                let unreached = |error| {
                    Failure::plain(format!("cannot report to {}: {error}", uplink.address()))
                };
                return Ok(match answer.map_err(unreached)? {
                    Down::Refused(refusal) => Err(refusal.into()),
                    answer => Ok(answer),
                });
            }
            (None, keyless) => {
                Client::connect().map_err(|failure| keyless.err().unwrap_or(failure))?
            }
        };
        let node = self.name.clone();
        let answer = match question {
            Up::Checkup(checkup) => client
                .call(ReportCheckup { node, checkup })
                .map(Down::Ruling),
            Up::Bench { run, afresh } => client
                .call(ReportBench { node, run, afresh })
                .map(Down::Bench),
            Up::Proof | Up::Samples(_) => Err(Failure::plain("only an agent's link takes samples")),
        };
        match answer {
            Err(failure) if failure.refusal.is_none() => Err(failure),
            answer => Ok(answer),
        }
    }
}
