//! All that a centre runs for its nodes: the server, dnsmasq, and the rollout.

use std::collections::HashMap;
use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use site::{NodeName, Site, Time};

use super::dnsmasq::Dnsmasq;
use super::{Server, files};
use crate::depot::Version;
use crate::intent::Intent;
use crate::inventory::{self, Inventory};
use crate::power::{self, Order};
use crate::rollout::{self, Act, Duty, Rollout, View};
use crate::status::Heard;
use crate::{Depot, Result};

const TICK: Duration = Duration::from_secs(1);
/// Ticks before a dnsmasq that has ended is started again.
const RESPITE: u32 = 10;

/// What provisioning needs of the centre that it runs in.
pub trait Centre: Send + Sync {
    /// `None` once it is stopping.
    fn site(&self) -> Option<Arc<Site>>;
    /// The key with which a node's agent reports its samples.
    fn key(&self, node: &NodeName) -> Option<String>;
    fn duties(&self, site: &Site) -> Result<HashMap<String, Duty>>;
    /// Drains a node for this reason or, with none, resumes it.
    fn drain(&self, site: &Site, node: &NodeName, reason: Option<&str>) -> Result<()>;
    fn log(&self, line: &str);
}

pub struct Service {
    depot: Depot,
    centre: Arc<dyn Centre>,
    dnsmasq: Dnsmasq,
    /// What dnsmasq's files were last written from.
    served: Option<(Arc<Site>, Version)>,
    respite: u32,
}

impl Service {
    /// On threads of its own.
    pub fn start(depot: Depot, centre: Arc<dyn Centre>, listener: TcpListener) -> io::Result<()> {
        files::lacking()
            .into_iter()
            .for_each(|line| centre.log(line));
        let server = Server::new(depot.clone(), centre.clone());
        thread::Builder::new().spawn(move || server.serve(&listener))?;
        let service = Service {
            dnsmasq: Dnsmasq::new(&depot),
            depot,
            centre,
            served: None,
            respite: 0,
        };
        thread::Builder::new()
            .spawn(move || service.run())
            .map(drop)
    }

    fn run(mut self) {
        let mut said = [None, None];
        while let Some(site) = self.centre.site() {
            let outcomes = [self.tend_dnsmasq(&site), self.roll(&site)];
            for (said, fault) in said.iter_mut().zip(outcomes.map(Result::err)) {
                if let Some(fault) = fault.as_ref().filter(|&fault| said.as_ref() != Some(fault)) {
                    self.centre.log(&fault.to_string());
                }
                *said = fault;
            }
            thread::sleep(TICK);
        }
    }

    fn tend_dnsmasq(&mut self, site: &Arc<Site>) -> Result<()> {
        if let Some(why) = self.dnsmasq.ended() {
            self.centre.log(&why);
            (self.served, self.respite) = (None, RESPITE);
        }
        self.respite = self.respite.saturating_sub(1);
        let version = self.depot.version(inventory::FILE);
        let is_served =
            |(served, seen): &(Arc<Site>, Version)| Arc::ptr_eq(served, site) && *seen == version;
        if self.respite == 0 && !self.served.as_ref().is_some_and(is_served) {
            self.dnsmasq.serve(site, &Inventory::load(&self.depot)?)?;
            self.served = Some((site.clone(), version));
        }
        Ok(())
    }

    fn roll(&self, site: &Site) -> Result<()> {
        if !Intent::load(&self.depot)?
            .rollout
            .as_ref()
            .is_some_and(Rollout::is_active)
        {
            return Ok(());
        }
        let heard = |node: &str| Heard::load(&self.depot, node).ok().flatten();
        let view = View {
            site,
            duties: &self.centre.duties(site)?,
            heard: &heard,
            now: Time::now(),
        };
        let acts = Intent::change(&self.depot, |intent| Ok(rollout::advance(intent, &view)))?;
        // One node's trouble holds up no other.
        let outcomes = Vec::from_iter(acts.into_iter().map(|act| self.act(site, act)));
        outcomes.into_iter().collect()
    }

    fn act(&self, site: &Site, act: Act) -> Result<()> {
        match act {
            Act::Drain(node) => self
                .centre
                .drain(site, &node.parse()?, Some(rollout::REASON))?,
            Act::Resume(node) => self.centre.drain(site, &node.parse()?, None)?,
            Act::Log(line) => self.centre.log(&line),
            Act::Cycle(node) => {
                let bmcs = power::reach(
                    site,
                    &Inventory::load(&self.depot)?,
                    std::slice::from_ref(&node),
                );
                let cycled = bmcs.and_then(|bmcs| {
                    bmcs.into_iter()
                        .try_for_each(|bmc| bmc.obey(Order::Cycle).map(drop))
                });
                let outcome = cycled.map_or_else(
                    |fault| format!("reset it yourself, since {}", fault.cause),
                    |()| "its power was cycled".to_owned(),
                );
                self.centre
                    .log(&format!("{node} does not answer: {outcome}"));
            }
        }
        Ok(())
    }
}
