//! What is typed as one word or one line.

use jiff::tz::TimeZone;
use site::{Time, hostlist};
use slurm::syntax::{self, Tense};

use crate::{NOW, parse, round_trip, show, text};

fn zone() -> TimeZone {
    TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()
}

pub fn units(input: &[u8]) {
    let text = &*text(input);
    round_trip::<site::Su>(text);
    round_trip::<site::Seconds>(text);
    round_trip::<site::Rate>(text);
    parse::<site::Bytes>(text).map(|size| size.to_string());
    parse::<site::Power>(text).map(|power| power.to_string());
    parse::<site::Bandwidth>(text).map(|speed| speed.to_string());
    show(serde_json::from_str::<site::Su>(text));
    show(Time::parse(text, &zone())).map(|time| time.show(&zone()));
    show(Time::parse_end(text, &zone())).map(|time| time.last_day(&zone()));
    parse::<twin::generate::Mix>(text);
}

pub fn names(input: &[u8]) {
    show(site::text::decode(input)).map(|text| site::text::unstyled(&text).len());
    let text = &*text(input);
    round_trip::<site::NodeName>(text);
    round_trip::<site::UserName>(text);
    round_trip::<site::Address>(text);
    round_trip::<site::PublicUrl>(text);
    round_trip::<site::ModuleName>(text);
    round_trip::<site::CommandName>(text);
    round_trip::<site::ImageDigest>(text);
    round_trip::<site::SlurmVersion>(text);
    round_trip::<site::provision::Subnet>(text).map(site::provision::Subnet::mask);
    round_trip::<site::provision::Addresses>(text);
    round_trip::<site::Kernels>(text).map(|kernels| kernels.contains("5.14.0-284.el9"));
    round_trip::<sched::JobRef>(text);
    round_trip::<desk::TicketId>(text);
    round_trip::<desk::Level>(text);
    round_trip::<provision::inventory::Mac>(text);
    round_trip::<node::processes::Launch>(text);
    parse::<desk::Column>(text);
    parse::<node::affinity::G2g>(text);
    parse::<protocol::Gauge>(text);
    parse::<protocol::Window>(text);
    parse::<protocol::Scope>(text);
    parse::<protocol::CourseLevel>(text);
    parse::<slurm::bill::By>(text);
    parse::<twin::replay::Policy>(text);
    show(provision::Digest::try_from(text.to_owned()));
    show(provision::image::RevisionId::try_from(text.to_owned()));
    show(site::software_path(text));
    show(site::text::words(text));
}

pub fn lists(input: &[u8]) {
    let text = &*text(input);
    if let Some(names) = show(hostlist::expand(text)).filter(|names| names.len() < 10_000) {
        assert_eq!(hostlist::expand(&hostlist::fold(&names)).unwrap(), names);
    }
    round_trip::<node::Ids>(text);
    node::Ids::from_mask(text);
    if let Some(mut tasks) = parse::<sched::TaskSet>(text).filter(|tasks| tasks.len() < 10_000) {
        round_trip::<sched::TaskSet>(text);
        let (some, all) = ("2-90:4".parse().unwrap(), tasks.len());
        let common = tasks.intersection(&some);
        tasks.remove(&some);
        assert_eq!(tasks.len() + common.len(), all);
    }
}

pub fn slurm(input: &[u8]) {
    let text = &*text(input);
    if let Some(Some(time)) = show(syntax::duration(text)) {
        let printed = syntax::Elapsed(time).to_string();
        assert_eq!(syntax::duration(&printed), Ok(Some(time)));
    }
    show(syntax::moment(text, NOW, &zone(), Tense::Future));
    show(syntax::memory(text));
    show(syntax::range(text));
    show(syntax::gres(text));
    show(syntax::licence(text));
    show(syntax::constraint(text)).map(|constraint| constraint.to_string());
    show(syntax::dependencies(text));
    show(syntax::job_selector(text)).map(|jobs| jobs.to_string());
    show(syntax::warning(text));
    show(syntax::mail_users(text));
    show(slurm::report::states::parse(text));
    show(slurm::report::nodes::NodeState::parse(text));
    show(slurm::config::weights::to_rate(
        text,
        site::Combine::Sum,
        Some("v"),
    ));
    parse::<slurm::Export>(text).map(|export| export.apply(&[]));
    let facts = engine::PatternFacts {
        job: 7,
        array: Some((5, 2)),
        name: "job",
        user: "a",
        node: "n1",
        node_index: 0,
        task: 1,
        step: None,
    };
    engine::output_path(input, &facts);
}
