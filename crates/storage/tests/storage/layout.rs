use std::fs;
use std::os::unix::fs::MetadataExt;

use hpcsite_storage::layout::{Options, Plan, Tenant, apply, plan};
use site::Bytes;

use crate::{site, write};

fn me() -> String {
    hpcsite_storage::user_name(nix::unistd::geteuid().as_raw())
}

fn tenant(name: &str, awarded: u64) -> Tenant {
    Tenant {
        name: name.parse().unwrap(),
        members: vec![me().parse().unwrap(), "no-such-account".parse().unwrap()],
        awarded: Bytes(awarded),
        is_open: true,
    }
}

fn changed(plan: &Plan) -> Vec<String> {
    assert_eq!(plan.faults, [""; 0]);
    let changes = plan.areas.iter().flat_map(|area| &area.changes);
    changes
        .map(|it| {
            format!(
                "{} {:?}",
                it.path.rsplit('/').next().unwrap(),
                it.limit.bytes
            )
        })
        .collect()
}

#[test]
fn folders_are_made_once_and_those_of_others_are_left() {
    let root = tempfile::tempdir().unwrap();
    let (area, keeper) = (root.path().join("area"), root.path());
    let site = site(&format!(
        "storage.areas.project = {{ path = {area:?}, quota = '1 kB', quotas.c = '5 kB' }}"
    ));
    let mut tenants = vec![
        tenant("a", 0),
        tenant("b", 0),
        Tenant {
            is_open: false,
            ..tenant("closed", 0)
        },
    ];
    let run = |tenants: &[Tenant], adopt| {
        apply(
            &site,
            tenants,
            Options {
                adopt,
                again: false,
            },
            keeper,
            |_| true,
        )
    };
    assert!(run(&tenants, false).faults[0].contains("is mounted") && !area.exists());

    write(area.join("b/theirs"), "");
    let planned = plan(&site, &tenants, Options::default(), |_| true);
    assert_eq!(
        (changed(&planned), fs::read_dir(&area).unwrap().count()),
        (vec!["a Some(1000)".to_owned()], 1)
    );
    let first = run(&tenants, false);
    assert_eq!(changed(&first), changed(&planned));
    assert!(
        first.notes[0].contains("b is left as it is")
            && first.notes[1].contains("no-such-account has no account")
    );
    assert_eq!(area.join("a").metadata().unwrap().mode() & 0o7777, 0o2770);
    assert_eq!(changed(&run(&tenants, false)), [""; 0]);

    tenants.extend([tenant("c", 7)]);
    tenants[0].awarded = Bytes(500);
    assert_eq!(
        changed(&run(&tenants, true)),
        ["a Some(1500)", "b Some(1000)", "c Some(5007)"]
    );
    assert_eq!(
        hpcsite_storage::keeper(&site.storage.areas[0]).unwrap(),
        keeper
    );
}

#[test]
fn each_file_system_gets_its_own_commands() {
    let root = tempfile::tempdir().unwrap();
    let uid = nix::unistd::geteuid();
    for (kind, keys, expected) in [
        (
            "project",
            "'lustre'",
            "lfs project -p 100000 -s -r AREA/a; lfs setquota -p 100000 -b 0 -B 1024k -i 0 -I 9 /",
        ),
        (
            "project",
            "'xfs'",
            "xfs_quota -x -c 'project -s -p AREA/a 100000' /",
        ),
        (
            "project",
            "'gpfs', device = 'fs'",
            "mmlsfileset fs x-a || mmcrfileset fs x-a; mmlinkfileset fs x-a -J AREA/a; mmsetquota fs:x-a --block 1024K:1024K --files 9:9",
        ),
        (
            "home",
            "'gpfs', device = 'fs:home'",
            &format!("mmsetquota fs:home --user {uid} --block 1024K:1024K --files 9:9"),
        ),
        (
            "home",
            "'beegfs'",
            &format!(
                "beegfs-ctl --setquota --uid {uid} --sizelimit=1048576 --inodelimit=9 --mount=/"
            ),
        ),
        (
            "project",
            "'beegfs'",
            "the quota of AREA/a is only measured: it goes by group",
        ),
    ] {
        let area = format!(
            "{{ path = {:?}, kind = '{kind}', quota = '1 MiB', files = 9, file_system = {keys} }}",
            root.path()
        );
        let plan = plan(
            &site(&format!("storage.areas.x = {area}")),
            &[tenant("a", 0)],
            Options::default(),
            |_| true,
        );
        let calls = plan.areas[0].changes[0]
            .commands
            .iter()
            .map(ToString::to_string);
        let said = calls.chain(plan.notes).collect::<Vec<_>>().join("; ");
        let said = said.replace(
            root.path().canonicalize().unwrap().to_str().unwrap(),
            "AREA",
        );
        assert!(said.contains(expected), "{said}");
    }
}
