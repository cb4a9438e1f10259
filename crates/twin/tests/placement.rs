//! Placements, judged by routing their traffic.

use fastrand::Rng;
use hpcsite_twin::placement::{Traffic, try_all};
use hpcsite_twin::replay::{Policy, Settings};
use hpcsite_twin::workload::Workload;
use jiff::tz::TimeZone;
use site::Site;

#[test]
fn isolated_jobs_share_no_link_and_run_sooner() {
    let mut random = Rng::with_seed(1);
    let log = String::from_iter((0..300).map(|job| {
        let (runs, nodes) = (random.u32(60..600), random.u32(1..=14));
        format!(
            "1 {} -1 {runs} {nodes} -1 -1 {nodes} 600 -1 1 1 1\n",
            job * 50
        )
    }));
    let workload = Workload::read(log.as_bytes(), &TimeZone::UTC).unwrap();
    let site = "[site]\nname = 't'\nstand_ins = true\n\
        [nodes.a]\nnames = 'n[1-54]'\ncpu = { cores = 1 }\nmemory = '1 GiB'\n\
        [partitions.a]\nnodes = 'n[1-54]'\nmax_time = '1d'\nrate = '1 SU/core-min'\n\
        [fabric]\ntopology = 'fat-tree:radix=6,levels=3'";
    let traffic = Traffic {
        pattern: "all-to-all".parse().unwrap(),
        share: 0.5,
    };
    let (site, settings) = (Site::parse(site).unwrap(), Settings::of(Policy::Easy));
    let trial = try_all(&site, &workload, settings, &traffic, &mut |_, _| ()).unwrap();
    let [any, isolated, compact, spread] = &trial.placements[..] else {
        panic!("{trial:?}")
    };
    assert_eq!(isolated.most_shared_links, 0);
    assert!(
        compact.shared_links < any.shared_links && any.shared_links < spread.shared_links,
        "{trial:?}"
    );
    assert!(isolated.run_time < any.run_time, "{trial:?}");
    assert!(
        isolated.full_utilisation < any.full_utilisation && any.full_utilisation > 0.95,
        "{trial:?}"
    );
}
