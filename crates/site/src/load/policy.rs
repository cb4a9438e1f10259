//! The tables of policy, and their defaults.

use super::nodes::plain;
use super::value::{Table, Value};
use crate::{
    Charging, Currency, Favour, Licence, Limit, Limits, Priority, ProjectPolicy, Scheduling,
    Seconds, Su, Weights,
};

const WEEK: Seconds = Seconds(7 * Seconds::DAY.0);

pub fn licences(file: &Table) -> Vec<Licence> {
    let licence = |entry: &Value| {
        let (name, count) = (entry.read_key(|name| plain(name, "licence")), entry.count());
        Some(Licence {
            name: name?,
            count: count?,
        })
    };
    file.get("licences")
        .and_then(Value::named)
        .iter()
        .flatten()
        .filter_map(licence)
        .collect()
}

pub fn priority(table: &Table) -> Priority {
    let weights = table.table("weights");
    Priority {
        weights: Weights {
            fair_share: weights.count("fair_share").unwrap_or(10_000),
            age: weights.count("age").unwrap_or(1000),
            size: weights.count("size").unwrap_or(1000),
            partition: weights.count("partition").unwrap_or(1000),
        },
        max_age: table.duration("max_age", Seconds(1)).unwrap_or(WEEK),
        half_life: table.duration("half_life", Seconds(1)).unwrap_or(WEEK),
        favour: match table.choice("favour") {
            Some("small") => Favour::Small,
            _ => Favour::Large,
        },
    }
}

pub fn limits(table: &Table) -> Limits {
    let limit = |table: Table| Limit {
        cores: table.count("cores"),
        gpus: table.count("gpus"),
        running_jobs: table.count("running_jobs"),
        submitted_jobs: table.count("submitted_jobs"),
    };
    Limits {
        project: limit(table.table("project")),
        user: limit(table.table("user")),
    }
}

pub fn scheduling(table: &Table) -> Scheduling {
    Scheduling {
        plan_depth: table.count("plan_depth").unwrap_or(64),
        kill_wait: table
            .duration("kill_wait", Seconds::ZERO)
            .unwrap_or(Seconds(30)),
        max_requeues: table.count("max_requeues").unwrap_or(5),
    }
}

pub fn charging(table: &Table) -> Charging {
    let starter_grant = table.get("starter_grant").and_then(Value::amount);
    Charging {
        node_failure: table.flag("node_failure").unwrap_or(false),
        preempted: table.flag("preempted").unwrap_or(true),
        starter_grant: starter_grant.unwrap_or(Su::whole(1_000_000)),
        currency: super::portal::pair(table, "currency", "price_per_su").and_then(|()| {
            let code = table.get("currency")?.read(|code| plain(code, "currency"));
            let price = table.get("price_per_su")?.amount();
            Some(Currency {
                code: code?,
                millionths_per_su: price?.0.unsigned_abs(),
            })
        }),
    }
}

pub fn projects(table: &Table) -> ProjectPolicy {
    let days = |days| Seconds(days * Seconds::DAY.0);
    ProjectPolicy {
        term: table.duration("term", Seconds::DAY).unwrap_or(days(365)),
        low_percent: table.count("low_percent").unwrap_or(10),
        notice: table.duration("notice", Seconds::ZERO).unwrap_or(days(30)),
    }
}
