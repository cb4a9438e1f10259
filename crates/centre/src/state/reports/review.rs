//! The centre's period in review.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use protocol::{
    Consumption, GetReport, ProjectConsumption, RefusalKind, Reply, Report, SIZES, Waits,
};
use site::{Seconds, Site, Time};
use store::Store;
use store::reports::{QUARTER, Review, Span, Usage, Wait, WaitClass};

use super::utilisation;
use crate::state::statement::period;
use crate::state::{Answer, Centre, Done, refuse};

impl Centre {
    pub(in crate::state) fn report(&self, get: &GetReport, now: Time) -> Done<Answer> {
        period(Some(get.since), Some(get.until))?;
        let [since, until] = [get.since, get.until]
            .map(|time| time - Seconds(time.0.rem_euclid(QUARTER.0 as i64) as u64));
        if since == until {
            return refuse(
                RefusalKind::Invalid,
                "a report counts in whole quarters of an hour, and this period has none",
                "make it longer",
            );
        }
        let site = self.site().clone();
        Ok(Answer::Deferred(Box::new(move |store| {
            Ok(Reply::GetReport(
                report(store, &site, Span { since, until }, now)?.into(),
            ))
        })))
    }
}

fn report(store: &Store, site: &Site, span: Span, now: Time) -> store::Result<Report> {
    let measured = utilisation::measured(store, span, &site.timezone, now)?;
    let (machine, node_types) = utilisation::hardware(store, site, measured)?;
    let (review, known) = (store.review(span)?, store.projects()?);
    let profile = |name: &str| known.get(name).map(|project| &project.profile);
    let field = |name: &str| {
        profile(name)
            .map(|own| own.field.clone())
            .unwrap_or_default()
    };
    let institution = |name: &str| {
        profile(name)
            .map(|own| own.institution.clone())
            .unwrap_or_default()
    };
    let projects = consumption(&review, str::to_owned).into_iter().map(|used| {
        let project = known.get(used.name.as_str());
        ProjectConsumption {
            description: project
                .map(|own| own.description.clone())
                .unwrap_or_default(),
            field: field(&used.name),
            institution: institution(&used.name),
            used,
        }
    });
    Ok(Report {
        origin: super::origin(site, now),
        since: span.since,
        until: span.until,
        measured_since: measured.since,
        measured_until: measured.until,
        machine,
        node_types,
        waits: waits(&review, |_| (), |()| String::new())
            .pop()
            .unwrap_or_default(),
        waits_by_partition: waits(
            &review,
            |class| class.partition.clone(),
            |name| name.to_string(),
        ),
        waits_by_size: waits(&review, |class| class.size.into(), size_name),
        total: consumption(&review, |_| String::new())
            .pop()
            .unwrap_or_default(),
        projects: projects.collect(),
        fields: consumption(&review, field),
        institutions: consumption(&review, institution),
        tickets: store.ticket_figures(span.since, span.until, now)?,
        surveys: crate::state::surveys::for_report(store, span.since..span.until, now)?,
        training: crate::state::courses::training(store, span.since, span.until)?,
    })
}

/// `group_of` names each project's group. Names that differ only in case are one group.
fn consumption(review: &Review, group_of: impl Fn(&str) -> String) -> Vec<Consumption> {
    #[derive(Default)]
    struct Group<'a> {
        spellings: BTreeSet<String>,
        projects: u64,
        users: BTreeSet<&'a String>,
        usage: Usage,
    }
    let mut groups = BTreeMap::<String, Group>::new();
    for (project, (usage, users)) in &review.projects {
        let name = group_of(project).trim().to_owned();
        let group = groups.entry(name.to_lowercase()).or_default();
        group.spellings.insert(name);
        group.projects += 1;
        group.users.extend(users);
        group.usage.add(*usage, 1);
    }
    let rows = groups.into_values().map(|mut group| Consumption {
        name: group.spellings.pop_first().unwrap_or_default(),
        projects: group.projects,
        users: group.users.len() as u64,
        runs: group.usage.runs.unsigned_abs(),
        core_s: group.usage.core_s.unsigned_abs(),
        gpu_s: group.usage.gpu_s.unsigned_abs(),
        su: group.usage.su,
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| Reverse(row.core_s));
    rows
}

fn waits<K: Ord>(review: &Review, key: fn(&WaitClass) -> K, name: fn(K) -> String) -> Vec<Waits> {
    let mut groups = BTreeMap::<K, Waits>::new();
    for (class, Wait { jobs, wait_s }) in &review.waits {
        let group = groups.entry(key(class)).or_default();
        group.jobs += jobs.unsigned_abs();
        group.bands[usize::from(class.band)] += jobs.unsigned_abs();
        group.total_s = group.total_s + Seconds(wait_s.unsigned_abs());
    }
    let named = groups.into_iter().map(|(key, group)| Waits {
        name: name(key),
        mean_s: Seconds(group.total_s.0 / group.jobs.max(1)),
        ..group
    });
    named.collect()
}

fn size_name(size: usize) -> String {
    match (SIZES[size], SIZES.get(size + 1)) {
        (1, _) => "1 core".to_owned(),
        (least, Some(next)) => format!("{least} to {} cores", next - 1),
        (least, None) => format!("over {} cores", least - 1),
    }
}
