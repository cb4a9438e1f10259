//! Whole site files, right and wrong.

use hpcsite_site::*;
use serde_json::Value;

const EVERY_KEY: &str = include_str!("every-key.toml");

fn tara() -> &'static str {
    example("tara").unwrap()
}

/// Each error as `line: message; remedy`.
fn errors(text: &str) -> Vec<String> {
    let found = Site::parse(text).unwrap_err();
    let errors = found
        .iter()
        .filter(|found| found.severity == Severity::Error);
    errors
        .map(|found| format!("{}: {}; {}", found.line, found.message, found.remedy))
        .collect()
}

fn load(bytes: &[u8]) -> Result<Loaded, LoadError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Site::load(file.path())
}

#[test]
fn tara_has_its_published_totals() {
    let Loaded { site, warnings, .. } = load(tara().as_bytes()).unwrap();
    assert!(warnings.is_empty(), "{warnings}");
    let types = site
        .nodes
        .iter()
        .map(|node| &site.node_types[node.node_type]);
    let compute: Vec<_> = types.filter(|kind| kind.role == Role::Compute).collect();
    assert_eq!(compute.len(), 73);
    assert_eq!(compute.iter().map(|kind| kind.cores()).sum::<u32>(), 4136);
    assert_eq!(compute.iter().map(|kind| kind.gpus()).sum::<u32>(), 28);
    assert_eq!(
        site.partition(site.default_partition()).name.as_str(),
        "compute"
    );
    let cheap = site.partition(site.partition_named("memory-preempt").unwrap());
    assert_eq!(
        cheap.preempted_by,
        [site.partition_named("memory").unwrap()]
    );
    assert_eq!(
        (cheap.priority, cheap.default_time),
        (0, Seconds(5 * 86_400))
    );
}

#[test]
fn a_file_saved_on_windows_loads_alike() {
    let saved = format!("\u{feff}{}", tara().replace('\n', "\r\n"));
    let utf16: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(load(&utf16).unwrap().text, tara());
}

#[test]
fn every_error_is_reported_once_with_its_line() {
    let text = "[site]\nname = 'lab'\ntimezone = 'Bangkok'\n\
                [nodes.a]\nnames = 'n1'\ncpu = { cores = 0 }\nmemroy = '4 GiB'\n\
                [partitions.p]\nnodes = 'n[1-3]'\nmax_time = 5d\nrate = '1 SU'\nkill_wait = '1s'\n";
    let found = errors(text);
    let expected = [
        "3: \"Bangkok\" is not a time zone; did you mean \"Asia/Bangkok\"?",
        "6: this is not a valid value for \"cores\"; it should be a whole number from 1 to 4096",
        "7: unknown key \"memroy\"; did you mean \"memory\"?",
        "9: \"n[2-3]\" is not among the nodes",
        "10: invalid TOML",
        "11: \"1 SU\" is not a rate",
        "12: unknown key \"kill_wait\"; it belongs in [scheduling]",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found}");
    }
    let shown = load(text.as_bytes()).unwrap_err().to_string();
    assert!(
        shown.contains("has 7 errors") && shown.contains("7 | memroy = '4 GiB'"),
        "{shown}"
    );
}

#[test]
fn contradictions_are_refused() {
    for (from, to, expected) in [
        ("format = 1", "format = 2\nnovelty = 1", "upgrade hpcsite"),
        ("cores = 1000", "cores = '1000'", "without quotes"),
        ("cores = 1000", "cores\u{a0}= 1000", "no-break"),
        ("stand_ins = true", "", "runs jobs on one host"),
        (
            "frontend-[1-2]",
            "c-001",
            "tara-c-001 is already in [nodes.compute]",
        ),
        ("c-[059-060]", "frontend-1", "is not a compute node"),
        (
            "[partitions.gpu]",
            "[partitions.gpu]\ndefault = true",
            "already the default",
        ),
        (
            "\"2h\"",
            "\"2h\"\ndefault_time = \"3h\"",
            "longer than max_time",
        ),
        ("\"2h\"", "\"11 years\"", "out of range"),
        ("[\"memory\"]", "[\"memroy\"]", "did you mean \"memory\""),
        (
            "[partitions.memory]",
            "[partitions.memory]\npreempted_by = 'memory-preempt'",
            "itself",
        ),
        ("c-[001-060]", "c-[1-9999999999]", "more than 1000000 names"),
    ] {
        let found = errors(&tara().replacen(from, to, 1));
        assert!(
            matches!(&found[..], [one] if one.contains(expected)),
            "{to}: {found:#?}"
        );
    }
}

#[test]
fn settings_without_effect_are_named() {
    let text = tara()
        .replace("[\"memory\"]", "[\"gpu\"]")
        .replace("[059-060]", "059");
    let shown = load(text.as_bytes()).unwrap().warnings.to_string();
    assert!(
        shown.contains("gpu shares no node with memory-preempt"),
        "{shown}"
    );
    assert!(shown.contains("no partition has \"tara-c-060\""), "{shown}");
}

#[test]
fn rates_are_found_by_cluster() {
    let site = Site::parse(EVERY_KEY).unwrap();
    let rate = |cluster, partition| site.rate_of(cluster, partition).map(Rate::to_string);
    assert_eq!(rate("LAB", "urgent").unwrap(), "2 SU/core-min");
    assert_eq!(rate("name", "NAME").unwrap(), "3 SU/node-min");
    assert_eq!(
        (rate("name", "urgent"), rate("far", "urgent")),
        (None, None)
    );
}

#[test]
fn nothing_unsafe_reaches_slurms_files() {
    for (line, expected) in [
        (
            "verbatim.slurmdbd = 'storagePass=sesame'",
            "a password does not belong",
        ),
        ("verbatim.slurm = 'MaxJobCount=1 \\'", "ends in a backslash"),
        (
            "verbatim.partitions.gpus = 'MaxNodes=1'",
            "did you mean \"gpu\"",
        ),
        ("controller = 'head Port=1'", "not a valid host name"),
        ("folders.log = 'logs'", "start it with /"),
        ("ports.node = 6800", "need ports 6800 to 6872"),
        ("clusters.TARA.rates = {}", "own cluster"),
    ] {
        let found = errors(&format!("{}\n[slurm]\n{line}\n", tara()));
        assert!(
            matches!(&found[..], [one] if one.contains(expected)),
            "{line}: {found:#?}"
        );
    }
}

#[test]
fn a_fabric_must_suit_the_nodes_and_the_placement() {
    let spec = "topology = \"fat-tree:radix=36,levels=2,leaves=6,speed=EDR\"";
    for (lines, expected) in [
        (
            "topology = 'mesh:8x8'",
            "the nodes have 92 ports, and this fabric takes 64",
        ),
        (
            "topology = 'torus:10x10'\nplacement = 'isolated'",
            "only a fat tree",
        ),
        ("placement = 'compact'", "add a topology"),
        (
            "topology = 'fat-tree:radix=35,levels=3'",
            "set radix to 34 or 36",
        ),
    ] {
        let found = errors(&tara().replace(spec, lines));
        assert!(
            matches!(&found[..], [one] if one.contains(expected)),
            "{lines}: {found:#?}"
        );
    }
}

#[test]
fn a_described_host_loads() {
    let gpu = Gpu {
        model: "RTX 4090".into(),
        count: 2,
        memory: None,
        peak_flops: None,
    };
    let text = describe_host(&HostFacts {
        name: "Ann's box.example.org".into(),
        cpu_model: Some("Fast \"Pro\" \\ 9".into()),
        sockets: 2,
        cores_per_socket: 8,
        threads_per_core: 2,
        memory: Bytes::from_mib(64_001),
        gpu: Some(gpu),
    });
    let Loaded { site, warnings, .. } = load(text.as_bytes()).unwrap();
    assert!(warnings.is_empty(), "{warnings}");
    let host = site.type_of(NodeId(0));
    assert_eq!(site.name.as_str(), "Ann_s_box");
    assert_eq!(
        (host.cores(), host.gpus(), host.memory.mib()),
        (16, 2, 64_001)
    );
}

fn leaves(schema: &Value, path: &str) -> Vec<String> {
    let below = |key: &str, schema| leaves(schema, format!("{path}.{key}").trim_start_matches('.'));
    match (&schema["properties"], &schema["additionalProperties"]) {
        (Value::Object(keys), _) => keys
            .iter()
            .flat_map(|(k, schema)| below(k, schema))
            .collect(),
        (_, each @ Value::Object(_)) => below("NAME", each),
        _ => vec![path.to_owned()],
    }
}

#[test]
fn every_key_in_the_schema_is_read_and_documented() {
    let site = Site::parse(EVERY_KEY).unwrap();
    assert_eq!(site.charging.starter_grant, Su(1_000_250_000));
    let manual = include_str!("../../../docs/site-file.md");
    for path in leaves(&serde_json::from_str(&schema()).unwrap(), "") {
        let key = path.rsplit('.').find(|&key| key != "NAME").unwrap();
        // A package has only one origin, so each key has a package of its own.
        let start = format!("{path} = ")
            .replace("free.NAME", "free.\"/tmp\"")
            .replace("packages.NAME", &format!("packages.\"{key}/1\""))
            .replace("containers.NAME", "containers.\"NAME/1\"")
            .replace("areas.NAME.projects", "areas.group.projects")
            .replace("files.NAME.text", "files.\"/etc/motd\".text")
            .replace("files.NAME", "files.\"/etc/key\"");
        let index = EVERY_KEY
            .lines()
            .position(|line| line.starts_with(&start))
            .expect(&path);
        let mut lines: Vec<_> = EVERY_KEY.lines().map(str::to_owned).collect();
        lines[index] = format!("{start}2019-07-01");
        let here = format!("{}: ", index + 1);
        assert!(
            errors(&lines.join("\n"))
                .iter()
                .any(|error| error.starts_with(&here)),
            "{path}"
        );
        assert!(manual.contains(key), "docs/site-file.md lacks {path}");
    }
}

#[test]
fn the_shipped_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../schema/site.schema.json");
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(path, schema()).unwrap();
    }
    let shipped = std::fs::read_to_string(path).unwrap();
    assert!(shipped == schema(), "run UPDATE_GENERATED=1 cargo test");
}

proptest::proptest! {
    #[test]
    fn a_damaged_file_loads_or_says_why(at in 0..EVERY_KEY.len(), cut in 0..40usize, junk in "[\\[\\]{}=\"'.,#\n\t é\u{9b}a0-]{0,4}") {
        let text = format!("{}{junk}{}", &EVERY_KEY[..at], EVERY_KEY.get(at + cut..).unwrap_or(""));
        if let Err(found) = Site::parse(&text) {
            assert!(found.errors() > 0);
            assert!(!found.to_string().contains('\u{9b}'));
        }
    }
}
