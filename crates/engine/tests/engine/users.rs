//! Running a job as someone else, which only root may do.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use hpcsite_engine::{Ending, Launch, User};
use nix::unistd::geteuid;

use crate::harness::{Host, batch};

fn job_of(uid: u32, host: &Host, job: u64, script: &str) -> Launch {
    let name = format!("user{uid}");
    Launch {
        user: User {
            name,
            uid,
            gid: uid,
        },
        ..host.job(job, script)
    }
}

#[test]
fn a_job_has_its_users_rights_and_no_more() {
    let mut host = Host::new();
    let outcome = host.complete(job_of(
        60_001,
        &host,
        1,
        "id -u; id -G; echo \"$0\" >script",
    ));
    if !geteuid().is_root() {
        let ending = outcome.ending;
        assert!(matches!(&ending, Ending::LaunchFailed(why) if why.contains("cannot become")));
        return;
    }
    let home = host.home.path().to_owned();
    assert_eq!(host.read("slurm-1.out"), "60001\n60001\n");
    assert_eq!(
        fs::metadata(home.join("slurm-1.out")).unwrap().uid(),
        60_001
    );

    // The first job's supervisor is kept busy, so that its spool stays as the job left it.
    host.engine
        .launch(job_of(60_001, &host, 2, "echo \"$0\" >script"));
    let (kept, _) = host.ended();
    let prying = "theirs=$(cat script)
        for file in \"$theirs\" \"${theirs%/*}/journal\" \"${0%/*}/journal\" /proc/$PPID/environ; do
            [ -r \"$file\" ] || [ -w \"$file\" ] && echo \"$file\"
        done
        [ -w \"${0%/*}/control\" ] || [ -w \"${0%/*}\" ] || kill -0 $PPID 2>/dev/null || echo shut";
    host.complete(job_of(60_002, &host, 3, prying));
    assert_eq!(host.read("slurm-3.out"), "shut\n");
    host.engine.forget(kept);

    fs::write(home.join("roots"), "precious").unwrap();
    fs::set_permissions(home.join("roots"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("roots", home.join("link")).unwrap();
    let mut job = job_of(60_002, &host, 4, "echo overwritten");
    batch(&mut job).stdout = Some("link".into());
    assert!(matches!(host.complete(job).ending, Ending::LaunchFailed(_)));
    assert_eq!(host.read("roots"), "precious");
}
