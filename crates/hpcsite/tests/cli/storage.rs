//! Areas, the purge and staging, through a real centre.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::harness::{Centre, SMALL_SITE, eventually};

/// A centre whose areas, and whose jobs' private folders, are in a temporary folder.
fn start() -> (Centre, tempfile::TempDir) {
    let disks = tempfile::tempdir().unwrap();
    let [project, scratch, local] =
        ["project", "scratch", "local"].map(|name| disks.path().join(name));
    [&project, &scratch, &local]
        .into_iter()
        .for_each(|path| fs::create_dir(path).unwrap());
    let storage = format!(
        "[storage]\ntemporary = {local:?}\n\
         areas.project = {{ path = {project:?}, quota = '1 MiB' }}\n\
         areas.scratch = {{ path = {scratch:?}, purge = {{ after = '1s', warn = '1s', grace = '1h' }} }}\n\
         [scheduling]\nkill_wait = '1s'\n"
    );
    (Centre::with_site(&format!("{SMALL_SITE}{storage}")), disks)
}

fn names(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries
        .map(|entry| entry.unwrap().file_name().into())
        .collect()
}

#[test]
fn an_approved_project_gets_its_space_and_more_after_review() {
    let (centre, disks) = start();
    let area = disks.path().join("project");
    assert!(
        centre
            .ok(&["storage", "plan"])
            .contains("would change 2 folders")
            && names(&area).is_empty()
    );
    centre.ok(&["storage", "apply"]);
    centre.ok(&["proposal", "new", "rice", "--su", "9", "--case", "x"]);
    centre.ok(&["proposal", "approve", "1"]);
    eventually("its folder", || {
        area.join("rice").exists() && centre.ok(&["storage", "plan"]).contains("Nothing")
    });

    fs::write(area.join("rice/data"), vec![1; 2 << 20]).unwrap();
    let rice = || centre.json(&["storage", "quota", "rice"])["areas"][0]["folders"][0].clone();
    assert!(
        centre
            .ok(&["storage", "measure"])
            .contains("measured, not enforced")
    );
    assert!(rice()["files"] == 1 && rice()["full"] == rice()["measured"]);
    centre.ok(&[
        "proposal",
        "top-up",
        "rice",
        "--su",
        "0",
        "--storage",
        "3MiB",
        "--case",
        "x",
    ]);
    assert_eq!(rice()["limit_bytes"], 1 << 20);
    centre.ok(&["proposal", "approve", "2"]);
    assert!(rice()["limit_bytes"] == 4 << 20 && rice()["full"].is_null());
}

#[test]
fn a_purge_spares_jobs_and_exemptions_and_loses_nothing_to_a_kill() {
    const FILES: usize = 1500;
    let (centre, disks) = start();
    let [old, running, exempt] =
        ["old", "running", "exempt"].map(|name| disks.path().join("scratch").join(name));
    for (folder, count) in [(&running, 1), (&exempt, 1), (&old, FILES)] {
        fs::create_dir(folder).unwrap();
        (0..count).for_each(|nth| fs::write(folder.join(nth.to_string()), "data").unwrap());
    }
    let text = |path: &Path| path.to_str().unwrap().to_owned();
    centre.ok(&[
        "sbatch",
        "-D",
        &text(&running),
        "-o",
        "/dev/null",
        "--wrap",
        "sleep 300",
    ]);
    let until = (site::Time::now() + site::Seconds(5 * 86_400)).day(&jiff::tz::TimeZone::UTC);
    centre.ok(&[
        "storage",
        "exempt",
        &text(&exempt),
        "--until",
        &until,
        "--reason",
        "a paper",
    ]);
    assert!(centre.ok(&["storage", "grant", "1"]).contains("granted"));
    for (area, cause) in [
        ("/", "not one of the site's areas"),
        ("project", "is a project area"),
    ] {
        let refused = centre.run(&["storage", "purge", area, "--apply"]);
        assert!(
            refused.status == 1 && refused.stderr.contains(cause),
            "{refused:?}"
        );
    }
    assert!(
        centre
            .run(&["storage", "purge", "--alone"])
            .stderr
            .contains("has a centre")
    );

    let due = || {
        let ran = centre.run(&["storage", "purge", "--json"]);
        serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()[0]["going"]["files"].clone()
    };
    centre.ok(&["storage", "purge", "--apply"]);
    assert!(
        centre
            .ok(&["storage", "quota"])
            .contains("will leave scratch")
    );
    eventually("the warning's time to pass", || due() == FILES);
    assert!(
        centre
            .ok(&["storage", "expiring"])
            .contains(&text(&old.join("7")))
    );
    assert!(
        centre
            .run(&["storage", "purge", "--apply"])
            .stderr
            .contains("--allow 1500")
    );
    assert_eq!(names(&old).len(), FILES);

    for _ in 0..5 {
        let before = names(&old).len();
        let mut purge = centre.command(&[
            "storage", "purge", "--apply", "--allow", "1500", "--rate", "5000",
        ]);
        let mut purge = purge
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while names(&old).len() == before && purge.try_wait().unwrap().is_none() {}
        let _ = purge.kill();
        purge.wait().unwrap();
        let held = centre.json(&["storage", "restore", "--list"]);
        assert_eq!(names(&old).len() + held.as_array().unwrap().len(), FILES);
    }
    centre.ok(&["storage", "purge", "--apply", "--allow", "1500"]);
    assert_eq!(
        [&old, &running, &exempt].map(|folder| names(folder).len()),
        [0, 1, 1]
    );
    assert_eq!(
        centre.json(&["storage", "restore", &text(&old)])["bytes"],
        4 * FILES
    );
    assert!(centre.ok(&["log"]).contains("restored 1500 files"));
}

#[test]
fn results_come_back_however_a_job_ends() {
    let (centre, disks) = start();
    centre.write("input", "data\n");
    for (id, ending, state) in [
        (1, "true", "COMPLETED"),
        (2, "exit 3", "FAILED"),
        (3, "trap '' TERM; touch began; sleep 300", "CANCELLED"),
    ] {
        let script = format!(
            "#!/bin/sh\n#HPCSITE stage-in input\n#HPCSITE stage-out result out-$SLURM_JOB_ID\n\
             cp $HPCSITE_STAGE/input $HPCSITE_STAGE/result\nmkdir -m 0 $TMPDIR/locked\n{ending}\n"
        );
        centre.write("job.sh", script);
        centre.ok(&["sbatch", "job.sh"]);
        if state == "CANCELLED" {
            eventually("the job to begin", || centre.work().join("began").exists());
            centre.ok(&["scancel", "3"]);
        }
        eventually("it to end", || {
            centre
                .ok(&["sacct", "-nXj", &id.to_string(), "-o", "state"])
                .contains(state)
        });
        assert_eq!(centre.read(&format!("out-{id}/result")), "data\n");
        assert!(
            centre
                .read(&format!("slurm-{id}.out"))
                .contains("staged out 1 file (5 B)")
        );
    }
    let said = centre.ok(&[
        "srun",
        "sh",
        "-c",
        "touch $TMPDIR/left; stat -c '%a %n' $TMPDIR",
    ]);
    assert!(
        said.starts_with(&format!("700 {}/local/hpcsite-4-", disks.path().display())),
        "{said}"
    );
    eventually("the folders to go", || {
        names(&disks.path().join("local")).is_empty()
    });
}

#[test]
fn a_job_whose_staging_fails_fails() {
    let (centre, disks) = start();
    centre.write("typo.sh", "#!/bin/sh\n#HPCSITE stagein a\n");
    assert!(
        centre
            .run(&["sbatch", "typo.sh"])
            .stderr
            .contains("did you mean stage-in?")
    );
    centre.write("in.sh", "#!/bin/sh\n#HPCSITE stage-in absent\ntouch ran\n");
    centre.write(
        "out.sh",
        "#!/bin/sh\n#HPCSITE stage-out a in.sh/under\necho 1 > $HPCSITE_STAGE/a\n",
    );
    for (script, said) in [
        ("in.sh", "absent to stage in"),
        ("out.sh", "the staged files are kept"),
    ] {
        assert_eq!(
            centre
                .run(&["sbatch", "--wait", "-o", "log", script])
                .status,
            1
        );
        assert!(centre.read("log").contains(said), "{}", centre.read("log"));
    }
    assert!(!centre.work().join("ran").exists());
    assert_eq!(names(&disks.path().join("local")).len(), 1);
}

#[test]
fn what_darshan_saw_is_in_the_jobs_report() {
    let centre = Centre::start();
    centre.ok(&["sbatch", "--wait", "--wrap", "true"]);
    let record = |it| format!("POSIX\t-1\t9\tPOSIX_{it}\t/s/out\t/s\tlustre\n");
    let records = [
        "BYTES_WRITTEN\t500000",
        "WRITES\t5000",
        "SIZE_WRITE_0_100\t5000",
    ]
    .map(record);
    centre.write(
        "log.txt",
        format!("# jobid: 1\n# nprocs: 8\n{}", records.concat()),
    );
    assert!(
        centre
            .run(&["job", "io", "1"])
            .stderr
            .contains("no Darshan log")
    );
    assert_eq!(
        centre.json(&["job", "io", "1", "log.txt"])["pattern"],
        "shared_file"
    );
    assert!(
        centre
            .ok(&["job", "report", "1"])
            .contains("MPI_File_write_all")
    );
}

#[test]
fn bench_cleans_up_and_plan_finds_the_bottleneck() {
    let centre = Centre::empty();
    let rates = centre.json(&["storage", "bench", ".", "--size", "4MiB", "--files", "50"]);
    assert!(rates["patterns"].as_array().unwrap().len() == 3 && names(&centre.work()).is_empty());

    // 384 nodes write 64 GB each, through 9 routers of 5.5 GB/s or to 24 buffers of 6.
    centre.ok(&["init", "--example", "xc40"]);
    let storage = &centre.json(&["plan"])["storage"];
    let seconds = [
        &storage["checkpoint_s"],
        &storage["burst_buffer"]["checkpoint_s"],
    ];
    assert_eq!(storage["bottleneck"], "routers");
    assert_eq!(
        seconds.map(|it| it.as_f64().unwrap().round()),
        [496.0, 171.0]
    );
}
