//! What a purge learns from the centre and the engine, and what it tells them.

use centre::Home;
use protocol::{AnnouncePurge, GetQueue, GetSpared, PurgeNotice, WhoAmI};
use site::{Area, EngineKind, Site, Time};
use slurm::live::{Access, Slurm};
use storage::purge::{Owner, Spared, Surroundings};
use storage::scan::Amount;

use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

pub struct Around<'a> {
    site: &'a Site,
    area: &'a Area,
    /// `None` at a site that has no centre.
    client: Option<Client>,
    /// Whether to ask for jobs' folders, which only an administrator may see.
    pub spares_jobs: bool,
}

fn stopped(failure: Failure) -> storage::Error {
    storage::Error::new(
        failure.cause,
        "the purge needs to know the jobs and the exemptions, and to warn",
    )
}

impl<'a> Around<'a> {
    /// Without the centre that knows the exemptions, only if told that there is none.
    pub fn new(site: &'a Site, area: &'a Area, is_alone: bool) -> Outcome<Around<'a>> {
        let (home, keeper) = (Home::find()?, storage::keeper(area));
        let client = match is_alone {
            true if keeper.is_some() || home.store().exists() => {
                let cause = format!(
                    "{} has a centre, which knows its jobs and exemptions",
                    area.name
                );
                return Err(Failure::new(cause, "start it, and leave out --alone"));
            }
            true => None,
            false => Some(Client::connect().map_err(|failure| {
                Failure::new(
                    failure.cause,
                    "start it with `hpcsite up`; a site that has no centre says --alone",
                )
            })?),
        };
        let is_local = client.as_ref().is_some_and(Client::is_local);
        if let Some(keeper) =
            keeper.filter(|it| is_local && *it != storage::path::resolve(home.path()))
        {
            let cause = format!(
                "{} belongs to the centre in {}",
                area.name,
                keeper.display()
            );
            return Err(Failure::new(
                cause,
                "set HPCSITE_HOME to that; if it has moved, run `hpcsite storage apply`",
            ));
        }
        Ok(Around {
            site,
            area,
            client,
            spares_jobs: true,
        })
    }

    /// The queue hides the folders of others' jobs from a mere user.
    pub fn must_see_all_jobs(&mut self) -> Outcome<()> {
        match self
            .client
            .as_mut()
            .map(|client| client.call(WhoAmI))
            .transpose()?
        {
            Some(me) if !me.administrator => Err(Failure::new(
                "only an administrator may purge",
                "`hpcsite storage expiring` lists your own files",
            )),
            _ => Ok(()),
        }
    }

    fn gather(&mut self) -> Outcome<Vec<Spared>> {
        let mut spared = Vec::new();
        if let Some(client) = &mut self.client {
            spared.extend(
                (client.call(GetSpared)?.into_iter())
                    .map(|(path, until)| Spared::Until(path.into(), until)),
            );
        }
        match (self.site.engine, &mut self.client) {
            _ if !self.spares_jobs => {}
            (EngineKind::Slurm, _) => {
                let slurm = Slurm::new(self.site.slurm.conf.as_deref(), Access::ReadOnly);
                spared.extend(slurm.work_folders()?.into_iter().map(Spared::Job));
            }
            (EngineKind::Embedded, Some(client)) => {
                let jobs = client.call(GetQueue::default())?;
                let folders = jobs.iter().map(|job| job.spec.details.work_dir.as_path());
                spared.extend(
                    std::collections::BTreeSet::from_iter(folders)
                        .into_iter()
                        .map(|it| Spared::Job(it.into())),
                );
            }
            (EngineKind::Embedded, None) => {}
        }
        Ok(spared)
    }

    /// Each with how much, and from when.
    pub fn announce(
        &mut self,
        held: bool,
        owners: impl Iterator<Item = (u32, Amount, Time)>,
    ) -> Outcome<()> {
        let notice = |(uid, Amount { files, bytes }, from)| {
            let (area, user) = (
                self.area.name.clone(),
                storage::user_name(uid).parse().ok()?,
            );
            Some(PurgeNotice {
                area,
                user,
                files,
                bytes,
                held,
                from,
            })
        };
        let notices: Vec<_> = owners.filter_map(notice).collect();
        let unreached = match &mut self.client {
            Some(client) if !notices.is_empty() => client.call(AnnouncePurge { notices })?,
            _ => notices.into_iter().map(|notice| notice.user).collect(),
        };
        if !held && !unreached.is_empty() {
            let names: Vec<_> = unreached.iter().map(|user| user.as_str()).collect();
            output::warn(format_args!(
                "no mail reaches {}: they count as warned, so tell them yourself",
                names.join(", ")
            ));
        }
        Ok(())
    }
}

impl Surroundings for Around<'_> {
    fn spared(&mut self) -> storage::Result<Vec<Spared>> {
        self.gather().map_err(stopped)
    }

    fn warn(&mut self, owners: &[&Owner]) -> storage::Result {
        let owners = owners
            .iter()
            .filter_map(|it| Some((it.uid, it.coming, it.from?)));
        self.announce(false, owners).map_err(stopped)
    }
}
