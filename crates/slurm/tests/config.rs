//! Slurm's configuration: rendered from a site, adopted into one, and compared.

use std::fs;
use std::path::{Path, PathBuf};

use hpcsite_slurm::config::*;
use proptest::test_runner::{Config, RngSeed};
use site::{Manage, Site, SlurmFile, SlurmVersion};

const OLDEST: SlurmVersion = SlurmVersion::OLDEST;

fn old_site() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/old-site")
}

fn target(version: SlurmVersion) -> Target {
    Target {
        version,
        pmix: false,
        password: None,
        gres: Default::default(),
    }
}

/// TARA on real nodes, with more at the end of its file.
fn tara(more: &str) -> Site {
    let text = site::example("tara")
        .unwrap()
        .replace("stand_ins = true", "engine = 'slurm'");
    Site::parse(&format!("{text}\n{more}")).unwrap()
}

fn rendered(site: &Site, file: SlurmFile) -> String {
    let files = render(site, &target(OLDEST)).unwrap().files;
    files
        .iter()
        .find(|(name, _)| *name == file)
        .unwrap()
        .1
        .to_string()
}

fn written(site: &Site) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in SlurmFile::ALL {
        install(
            &folder.path().join(file.name()),
            file,
            rendered(site, file).as_bytes(),
            &site.slurm.user,
        )
        .unwrap();
    }
    folder
}

fn adopted(folder: &Path) -> (Site, Adopted) {
    let adopted = adopt(Source::from_files(folder, OLDEST).unwrap()).unwrap();
    (Site::parse(&adopted.text).unwrap(), adopted)
}

fn plan(site: &Site, folder: &Path, current: SlurmVersion, next: SlurmVersion) -> Plan {
    Plan::make(site, &target(next), &folder.join("slurm.conf"), current).unwrap()
}

fn changes(plan: &Plan) -> Vec<String> {
    plan.files
        .iter()
        .flat_map(|file| &file.changes)
        .map(Change::to_string)
        .collect()
}

fn line<'a>(text: &'a str, start: &str) -> &'a str {
    text.lines()
        .find(|line| line.starts_with(start))
        .unwrap_or_else(|| panic!("no {start} in {text}"))
}

#[test]
fn taras_policy_reaches_slurm() {
    let conf = rendered(&tara(""), SlurmFile::Slurm);
    for (start, words) in [
        ("AccountingStorageEnforce", "associations,limits,qos,safe"),
        ("SlurmctldHost", "tara-frontend-1"),
        ("SlurmctldParameters", "node_reg_mem_percent=95"),
        (
            "PartitionName=memory ",
            "PriorityTier=2 PreemptMode=OFF TRESBillingWeights=CPU=125",
        ),
        (
            "PartitionName=memory-preempt",
            "PriorityTier=1 PreemptMode=REQUEUE GraceTime=30 TRESBillingWeights=CPU=50",
        ),
        ("PartitionName=gpu", "OverSubscribe=EXCLUSIVE"),
        ("PartitionName=gpu", "Node=13000"),
        ("NodeName=tara-d", "Gres=gpu:v100:8"),
    ] {
        assert!(line(&conf, start).contains(words), "{start} lacks {words}");
    }
    assert!(!conf.contains("NodeName=tara-frontend") && !conf.contains('{'));
    assert!(rendered(&tara(""), SlurmFile::Gres).contains("File=/dev/nvidia[0-7]"));
}

#[test]
fn the_fabric_and_its_placement_reach_slurm() {
    let mut site = tara("");
    let switches = rendered(&site, SlurmFile::Topology);
    assert_eq!(
        line(&switches, "SwitchName=leaf3"),
        "SwitchName=leaf3 Nodes=tara-c-[055-060],tara-m-[001-006]"
    );
    // The last leaf has only login nodes.
    assert_eq!(
        line(&switches, "SwitchName=fabric"),
        "SwitchName=fabric Switches=leaf[0-4]"
    );
    for (placement, setting, caveat) in [
        (
            site::Placement::Isolated,
            ",max_switch_wait=432000",
            "cannot isolate",
        ),
        (
            site::Placement::Spread,
            "TopologyParam=Dragonfly",
            "only if it does not fit on one",
        ),
    ] {
        assert!(!rendered(&site, SlurmFile::Slurm).contains(setting));
        site.fabric.placement = placement;
        assert!(rendered(&site, SlurmFile::Slurm).contains(setting));
        assert!(
            render(&site, &target(OLDEST))
                .unwrap()
                .warnings
                .concat()
                .contains(caveat)
        );
    }

    let folder = tempfile::tempdir().unwrap();
    site.fabric.file = Some(folder.path().join("cabled"));
    assert!(
        render(&site, &target(OLDEST))
            .is_err_and(|faults| faults.to_string().contains("cabled: cannot be read"))
    );
    fs::write(
        folder.path().join("cabled"),
        "SwitchName=a Nodes=tara-c-[001-060],tara-m-[001-008],tara-g-[001-002],storage1",
    )
    .unwrap();
    let switches = rendered(&site, SlurmFile::Topology);
    assert!(
        switches.contains("SwitchName=off-fabric Nodes=tara-d-[001-003]")
            && !switches.contains("storage1")
    );
    assert!(
        render(&site, &target(OLDEST))
            .unwrap()
            .warnings
            .concat()
            .contains("does not have tara-d-[001-003]")
    );
}

#[test]
fn verbatim_lines_add_replace_and_leave_out() {
    let site = tara(
        "[slurm.verbatim]\nslurm = ['maxjobcount=7', 'KillWait=']\ngres = 'AutoDetect=nvml'\npartitions.devel = ['MaxNodes=1 DefMemPerCPU=9', 'PriorityTier=']",
    );
    let conf = rendered(&site, SlurmFile::Slurm);
    assert!(
        conf.ends_with("maxjobcount=7\n")
            && !conf.contains("MaxJobCount")
            && !conf.contains("KillWait")
    );
    let devel = line(&conf, "PartitionName=devel");
    assert!(
        devel.ends_with("MaxNodes=1 DefMemPerCPU=9")
            && devel.matches("DefMem").count() == 1
            && !devel.contains("PriorityTier")
    );
    assert!(!rendered(&site, SlurmFile::Gres).contains("nvidia"));

    let faults = render(
        &tara("[slurm.verbatim]\nslurm = ['A=1', 'oops']\nnodes.gpu = 'NodeName=x'"),
        &target(OLDEST),
    )
    .err()
    .unwrap()
    .to_string();
    assert!(
        faults.contains("slurm.verbatim.slurm:2: \"oops\" is not a setting")
            && faults.contains("slurm.verbatim.nodes.gpu:1"),
        "{faults}"
    );
}

#[test]
fn an_adopted_site_models_what_it_can() {
    let (site, adopted) = adopted(&old_site());
    assert_eq!(
        (
            site.name.as_str(),
            site.slurm.manage,
            site.slurm.billing_scale
        ),
        ("orchard", Manage::Nothing, 1)
    );
    let shown: Vec<_> = site
        .partitions
        .iter()
        .map(|p| {
            format!(
                "{} {} {} {} {}",
                p.name,
                p.nodes.len(),
                p.max_time,
                p.rate,
                p.preempted_by.len()
            )
        })
        .collect();
    assert_eq!(
        shown,
        [
            "batch 5 2 d max(1 SU/core-min, 0.25 SU/GiB-min) 0",
            "scavenge 4 365 d 0.5 SU/core-min 1",
            "gpu 1 2 d 1 SU/core-min 0"
        ]
    );
    let types: Vec<_> = site
        .node_types
        .iter()
        .map(|kind| (kind.name.as_str(), kind.cores(), kind.gpus()))
        .collect();
    assert_eq!(types, [("c", 32, 0), ("cuda", 16, 2)]);
    assert!(!format!("{}{:?}", adopted.text, adopted.notes).contains("sesame"));
}

#[test]
fn an_adopted_site_renders_to_the_same_meaning() {
    let ours = written(&tara("[slurm]\nbilling_scale = 1"));
    for folder in [&old_site(), ours.path()] {
        let plan = plan(&adopted(folder).0, folder, OLDEST, OLDEST);
        assert_eq!((changes(&plan), plan.restart), (Vec::new(), false));
    }
    let conf = rendered(&adopted(&old_site()).0, SlurmFile::Slurm);
    for words in [
        "NodeAddr=10.0.1.[1-3,9]",
        "MailDomain=a\\#b",
        "DownNodes=c04 Reason=\"bad fan\"",
        "PartitionName=retired",
        "MaxNodes=1",
    ] {
        assert!(conf.contains(words), "{words} is not in {conf}");
    }
}

#[test]
fn allowed_accounts_follow_the_running_release() {
    for (version, expected) in [
        (OLDEST, "physics"),
        (SlurmVersion(23, 2), "physics optics lasers"),
    ] {
        let parents = [
            ("lasers", "optics"),
            ("optics", "physics"),
            ("chem", "root"),
        ]
        .map(|(child, parent)| (child.into(), parent.into()));
        let text = adopt(
            Source::from_files(&old_site(), version)
                .unwrap()
                .with_parents(parents.into()),
        )
        .unwrap()
        .text;
        let projects: Vec<_> = Site::parse(&text).unwrap().partitions[2]
            .projects
            .iter()
            .map(ToString::to_string)
            .collect();
        assert_eq!(projects.join(" "), expected);
    }
}

#[test]
fn every_fault_has_its_file_and_line() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("slurm.conf"),
        "ClusterName=a\ninclude more.conf\nInclude absent.conf\nJobCompPass=open sesame\nA=1 B=2\n",
    )
    .unwrap();
    fs::write(
        folder.path().join("more.conf"),
        "NodeName=n1 \\\n  CPUs=2\n<<<<<<< HEAD\nInclude more.conf\n",
    )
    .unwrap();
    let faults = Source::from_files(folder.path(), OLDEST)
        .err()
        .unwrap()
        .to_string();
    for expected in [
        "more.conf:3: \"<<<<<<< HEAD\" is not a setting",
        "more.conf:4: \"more.conf\" includes itself",
        "slurm.conf:3: ",
        "slurm.conf:4: ",
        "slurm.conf:5: \"A=1 B=2\" is several",
    ] {
        assert!(faults.contains(expected), "{faults}");
    }
    assert!(!faults.contains("sesame"));
}

#[test]
fn a_plan_says_what_changes_and_whether_to_restart() {
    let folder = written(&tara(""));
    assert!(plan(&tara(""), folder.path(), OLDEST, OLDEST).is_empty());

    let dearer = plan(
        &tara("[slurm.verbatim]\npartitions.gpu = 'TRESBillingWeights=Node=1'"),
        folder.path(),
        OLDEST,
        OLDEST,
    );
    assert_eq!(
        changes(&dearer),
        ["~ partition gpu: TRESBillingWeights=Node=13000 -> TRESBillingWeights=Node=1"]
    );
    assert!(!dearer.restart);

    let larger = tara("[nodes.new]\nnames = 'x[1-2]'\ncpu = { cores = 4 }\nmemory = '1 GiB'");
    assert!(
        changes(&plan(&larger, folder.path(), OLDEST, OLDEST))[0].starts_with("+ nodes x[1-2]: ")
    );
    let restarts = [OLDEST, SlurmVersion(23, 11)]
        .map(|version| plan(&larger, folder.path(), version, version).restart);
    assert_eq!(restarts, [true, false]);
}

#[test]
fn a_plan_shows_no_password() {
    let target = Target {
        password: Some("hunter2".into()),
        ..target(OLDEST)
    };
    let plan = Plan::make(
        &adopted(&old_site()).0,
        &target,
        &old_site().join("slurm.conf"),
        OLDEST,
    )
    .unwrap();
    assert_eq!(
        changes(&plan),
        ["~ StoragePass=(hidden) -> StoragePass=(hidden)  (restart)"]
    );
}

#[test]
fn an_upgrade_lists_what_would_break() {
    let site = adopted(&old_site()).0;
    let breaks = |version| -> Vec<_> {
        let concerns = plan(&site, &old_site(), OLDEST, version).concerns;
        concerns
            .into_iter()
            .filter(|concern| concern.breaks)
            .map(|concern| format!("{}: {}", concern.place, concern.message))
            .collect()
    };
    assert_eq!(breaks(SlurmVersion(23, 2)), [""; 0]);
    let found = breaks(SlurmVersion::NEWEST);
    let expected = [
        "by way of 23.11 and then 25.05",
        "SelectType=select/cons_res is gone",
        "slurm.verbatim.gres:2: from 24.11, Cores=8-11 must cover whole sockets",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn what_the_latest_releases_spell_anew_is_understood() {
    let folder = tempfile::tempdir().unwrap();
    let conf = "ClusterName=c\nSlurmctldHost=head\nSelectType=select/cons_tres\n\
                NodeFeaturesPlugins=knl_generic\n\
                SlurmctldPlugstack=nonstop\nTopologyPlugin=topology/3d_torus\n\
                NodeName=n1 CPUs=4 RealMemory=1000\n\
                PartitionName=whole Nodes=n1 Exclusive=NODE\n\
                PartitionName=shared Nodes=n1 ExclusiveUser=YES\n";
    fs::write(folder.path().join("slurm.conf"), conf).unwrap();
    let site = adopted(folder.path()).0;
    let whole = Vec::from_iter(site.partitions.iter().map(|it| it.whole_nodes));
    assert_eq!(whole, [true, false]);
    let plan = plan(
        &site,
        folder.path(),
        SlurmVersion(25, 5),
        SlurmVersion::NEWEST,
    );
    assert_eq!(changes(&plan), [""; 0]);
    for (breaks, said) in [
        (true, "from 25.11, NodeFeaturesPlugins=knl_generic is gone"),
        (true, "from 24.11, SlurmctldPlugstack=nonstop is refused"),
        (true, "from 26.05, TopologyPlugin=topology/3d_torus is gone"),
        (false, "from 26.05, ExclusiveUser=YES is now"),
    ] {
        let mut concerns = plan.concerns.iter();
        assert!(
            concerns.any(|it| it.breaks == breaks && it.message.contains(said)),
            "{said}"
        );
    }
}

#[test]
fn each_power_action_is_adopted_as_a_line_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let actions = "PowerAction=on Location=slurmctld Program=\"/bin/power on\"\n\
                   PowerAction=off Location=slurmd Program=/bin/halt\n";
    let conf = "ClusterName=c\nSlurmctldHost=head\nNodeName=n1 CPUs=4 RealMemory=1000\n\
                PartitionName=main Nodes=n1\n";
    fs::write(folder.path().join("slurm.conf"), [conf, actions].concat()).unwrap();
    let again = rendered(&adopted(folder.path()).0, SlurmFile::Slurm);
    assert!(again.contains(actions), "{again}");
}

#[test]
fn a_site_without_cgroups_switches_them_off_where_slurmd_would_set_them_up() {
    let plugin = |version, more: &str| {
        let files = render(&tara(more), &target(version)).unwrap().files;
        let mut documents = files.iter().filter(|(file, _)| *file == SlurmFile::Cgroup);
        let text = documents.next().unwrap().1.to_string();
        (text.lines()).find_map(|line| Some(line.strip_prefix("CgroupPlugin=")?.to_owned()))
    };
    let off = "[slurm]\ncgroups = false\n";
    for version in [SlurmVersion(24, 11), SlurmVersion::NEWEST] {
        assert_eq!(plugin(version, off).unwrap(), "disabled");
        assert_eq!(plugin(version, ""), None);
        for line in [
            "TaskPlugin=task/cgroup",
            "Include more.conf",
            "ProctrackType=",
        ] {
            let more = format!("{off}verbatim.slurm = '{line}'");
            assert_eq!(plugin(version, &more), None, "{line}");
        }
    }
    assert_eq!(plugin(OLDEST, off), None);
}

#[test]
fn a_health_check_each_minute_draws_a_warning_where_slurm_would_log_an_error() {
    let warns = |version, interval| {
        let mut site = tara("[slurm]\nhooks = '/etc/hooks'");
        (site.health.scheduled, site.health.interval) = (true, site::Seconds(interval));
        let warnings = render(&site, &target(version)).unwrap().warnings;
        warnings.iter().any(|it| it.contains("HealthCheckTimeout"))
    };
    assert!(warns(SlurmVersion(26, 5), 60));
    assert!(!warns(SlurmVersion(26, 5), 61) && !warns(SlurmVersion(24, 11), 60));
}

#[test]
fn adopting_leaves_cgroups_switched_on_or_off() {
    for cgroup_conf in ["", "CgroupPlugin=disabled\n", "CgroupPlugin=cgroup/v2\n"] {
        let (folder, newest) = (tempfile::tempdir().unwrap(), SlurmVersion::NEWEST);
        let conf = "ClusterName=c\nSlurmctldHost=head\nProctrackType=proctrack/linuxproc\n\
                    NodeName=n1 CPUs=4 RealMemory=1000\nPartitionName=main Nodes=n1\n";
        fs::write(folder.path().join("slurm.conf"), conf).unwrap();
        fs::write(folder.path().join("cgroup.conf"), cgroup_conf).unwrap();
        let adopted = adopt(Source::from_files(folder.path(), newest).unwrap()).unwrap();
        let site = Site::parse(&adopted.text).unwrap();
        let plan = plan(&site, folder.path(), newest, newest);
        assert_eq!(changes(&plan), [""; 0], "{cgroup_conf}");
    }
}

#[test]
fn the_kernels_thread_ids_are_not_cores() {
    let site = tara(
        "[slurm.verbatim]\ngres = 'NodeName=tara-g-001 Name=gpu File=/dev/nvidia0 Cores=0-19,40-59'",
    );
    let found = concerns(
        &render(&site, &target(OLDEST)).unwrap().files,
        OLDEST,
        OLDEST,
    );
    assert!(
        found[0].breaks
            && found[0]
                .message
                .contains("goes past the 40 cores of tara-g-001")
    );
}

proptest::proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn a_damaged_file_is_adopted_with_its_meaning_or_refused(at in 0..1000usize, cut in 0..25usize, junk in "[\\[\\]=\"\\\\,#\n é:a0-]{0,3}") {
        let text = include_str!("old-site/slurm.conf").replace("Include %c-nodes.conf", include_str!("old-site/orchard-nodes.conf"));
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("slurm.conf"), format!("{}{junk}{}", &text[..at], text.get(at + cut..).unwrap_or(""))).unwrap();
        if let Ok(adopted) = Source::from_files(folder.path(), OLDEST).and_then(adopt) {
            let plan = plan(&Site::parse(&adopted.text).unwrap(), folder.path(), OLDEST, OLDEST);
            assert_eq!(changes(&plan), [""; 0]);
        }
    }
}
