//! What the areas hold, and what the purge tells people.

mod exemptions;

use protocol::words::counted;
use protocol::{
    AreaUse, Measurement, Person, PurgeNotice, RefusalKind, Reply, Request, Sample, StorageUse,
    StorageView,
};
use site::{Area, AreaKind, Bytes, FileSystem, Seconds, Time, UserName};
use storage::growth::{self, TREND};
use storage::layout::{Holder, Share, Tenant, shares};
use store::Store;

use super::life::check_prose;
use super::{Answer, Centre, Done, Viewer, misrouted, refuse};

const HISTORY: Seconds = Seconds(366 * Seconds::DAY.0);
/// Owners hear when their folder passes each of these percentages of its quota.
const ALARMS: [u64; 2] = [90, 100];

fn folder_use(area: &Area, share: &Share, samples: &[Sample]) -> StorageUse {
    let mut used = StorageUse {
        name: share.name.clone(),
        path: area.path.join(&share.name).display().to_string(),
        limit_bytes: share.limit.bytes,
        limit_files: share.limit.files,
        ..StorageUse::default()
    };
    growth::project(&mut used, samples);
    used
}

fn area_use(store: &Store, area: &Area, shares: &[Share]) -> store::Result<AreaUse> {
    let samples = store.storage_use(&area.name, "")?;
    let free = store.last_measured(&area.name)?.map(|(_, free)| free);
    let room = (samples.last().zip(free)).map(|(last, free)| last.bytes.saturating_add(free));
    let own = shares
        .iter()
        .find(|share| share.name.is_empty())
        .map(|share| share.limit);
    let limits = [
        area.capacity.map(|it| it.0),
        room,
        own.and_then(|it| it.bytes),
    ];
    let mut whole = StorageUse {
        name: area.name.clone(),
        path: area.path.display().to_string(),
        limit_bytes: limits.into_iter().flatten().min(),
        limit_files: own.and_then(|it| it.files),
        ..StorageUse::default()
    };
    growth::project(&mut whole, &samples);
    let folders = shares.iter().filter(|share| !share.name.is_empty());
    let folders = folders.map(|share| {
        Ok(folder_use(
            area,
            share,
            &store.storage_use(&area.name, &share.name)?,
        ))
    });
    let mut folders = folders.collect::<store::Result<Vec<_>>>()?;
    folders.sort_by_key(|used| std::cmp::Reverse((used.percent(), used.bytes)));
    Ok(AreaUse {
        kind: area.kind,
        enforced: area.file_system != FileSystem::Posix,
        purge_after_s: area.purge.as_ref().map(|rule| rule.after),
        history: samples.iter().map(|it| (it.at, it.bytes)).collect(),
        whole,
        folders,
    })
}

impl Centre {
    pub fn tenants(&self) -> Vec<Tenant> {
        let tenants = self.projects.iter().map(|(name, project)| Tenant {
            name: name.clone(),
            members: project.members.iter().map(|it| it.user.clone()).collect(),
            awarded: project.profile.storage_bytes,
            is_open: project.profile.closed.is_none(),
        });
        tenants.collect()
    }

    pub(super) fn change_storage(
        &mut self,
        caller: &Person,
        request: Request,
        now: Time,
    ) -> Done<Reply> {
        Ok(match request {
            Request::Measurement(it) => Reply::Measurement(self.record_use(&it, now)?.into()),
            Request::AnnouncePurge(it) => {
                Reply::AnnouncePurge(self.announce_purge(&it.notices, now)?.into())
            }
            Request::AskExemption(ask) => {
                Reply::AskExemption(self.ask_exemption(caller, *ask, now)?.into())
            }
            Request::DecideExemption(it) => {
                Reply::DecideExemption(self.decide_exemption(caller, *it, now)?.into())
            }
            Request::NoteRestore(note) => {
                check_prose("path", &note.path)?;
                let what = format!("restored {} at {}", counted(note.files, "file"), note.path);
                Reply::NoteRestore(self.log(caller, None, what, now)?.into())
            }
            _ => return misrouted(),
        })
    }

    pub(super) fn storage(&self, viewer: Viewer, user: UserName, now: Time) -> Answer {
        let (site, mut tenants) = (self.site().clone(), self.tenants());
        tenants.retain(|tenant| viewer.sees(&tenant.name));
        Answer::Deferred(Box::new(move |store| {
            let area = |area| {
                let mut shares = shares(&site.storage, area, &tenants);
                shares.retain(
                    |share| !matches!(share.holder, Holder::User(it) if !viewer.sees_files_of(it)),
                );
                area_use(store, area, &shares)
            };
            let (mut notices, mut exemptions) = (store.purge_notices(&user)?, store.exemptions()?);
            notices.retain(|notice| {
                let rule = site
                    .storage
                    .area(&notice.area)
                    .and_then(|area| area.purge.as_ref());
                rule.is_some_and(|rule| {
                    now < notice.from
                        + if notice.held {
                            Seconds::ZERO
                        } else {
                            rule.warn
                        }
                })
            });
            exemptions.retain(|it| viewer.sees_files_of(&it.user) && now < it.until + TREND);
            let view = StorageView {
                areas: site
                    .storage
                    .areas
                    .iter()
                    .map(area)
                    .collect::<store::Result<_>>()?,
                notices,
                exemptions,
            };
            Ok(Reply::GetStorage(view.into()))
        }))
    }

    fn area(&self, name: &str) -> Done<Area> {
        match self.site().storage.area(name) {
            Some(area) => Ok(area.clone()),
            None => refuse(
                RefusalKind::Missing,
                format!(
                    "the centre's site file has no area {}",
                    site::text::quoted(name)
                ),
                "`hpcsite reload` makes it read the file again",
            ),
        }
    }

    fn record_use(&mut self, measured: &Measurement, now: Time) -> Done {
        let (area, site, tenants) = (
            self.area(&measured.area)?,
            self.site().clone(),
            self.tenants(),
        );
        let found: std::collections::HashMap<_, _> = measured
            .folders
            .iter()
            .map(|(name, it)| (name, *it))
            .collect();
        let mut kept = Measurement {
            folders: Vec::new(),
            ..measured.clone()
        };
        for share in shares(&site.storage, &area, &tenants) {
            let Some(&sample) = found.get(&share.name) else {
                continue;
            };
            let before = folder_use(
                &area,
                &share,
                &self.store.storage_use(&area.name, &share.name)?,
            );
            let after = folder_use(&area, &share, &[sample]);
            if ALARMS
                .iter()
                .any(|&alarm| before.percent() < Some(alarm) && after.percent() >= Some(alarm))
            {
                self.tell_of_quota(&area, &share, &after, now)?;
            }
            kept.folders.push((share.name, sample));
        }
        self.store.put_measurement(&kept)?;
        Ok(self
            .store
            .forget_storage_use(now - HISTORY, now - TREND - TREND)?)
    }

    fn tell_of_quota(&mut self, area: &Area, share: &Share, used: &StorageUse, now: Time) -> Done {
        let subject = format!(
            "{} is at {}% of its quota",
            used.path,
            used.percent().unwrap_or(0)
        );
        let more = match area.kind {
            AreaKind::Project => format!(
                "have a lead run `hpcsite proposal top-up {} --storage SIZE`",
                used.name
            ),
            _ => "ask the helpdesk for more".to_owned(),
        };
        let body = format!(
            "It holds {} in {}.\n\n`hpcsite storage scan {}` shows what is large. Delete what you no longer need, or {more}.{}",
            Bytes(used.bytes),
            counted(used.files, "file"),
            used.path,
            self.link("/storage")
        );
        let users = match share.holder {
            Holder::User(user) => std::slice::from_ref(user),
            Holder::Project(tenant) => &tenant.members,
            Holder::Administrators => &[],
        };
        Ok(users
            .iter()
            .try_for_each(|user| self.notify(user, &subject, &body, now))?)
    }

    fn announce_purge(&mut self, notices: &[PurgeNotice], now: Time) -> Done<Vec<UserName>> {
        let areas = notices
            .iter()
            .map(|notice| self.area(&notice.area))
            .collect::<Done<Vec<_>>>()?;
        let (site, mut unreached) = (self.site().clone(), Vec::new());
        for (notice, area) in notices.iter().zip(areas) {
            let Some(rule) = &area.purge else { continue };
            let (subject, path) = (notice.in_words(&site.timezone), area.path.display());
            let (after, grace) = (rule.after, rule.grace);
            let text = match notice.held {
                true => format!(
                    include_str!("../../../templates/purge-held.txt"),
                    after = after,
                    path = path
                ),
                false => format!(
                    include_str!("../../../templates/purge-warning.txt"),
                    after = after,
                    path = path,
                    grace = grace
                ),
            };
            let body = format!("{subject}.\n\n{}{}", text.trim_end(), self.link("/storage"));
            self.store.put_purge_notice(notice)?;
            self.notify(&notice.user, &subject, &body, now)?;
            unreached.extend((!self.can_mail(&notice.user)).then(|| notice.user.clone()));
        }
        Ok(unreached)
    }
}
