//! `twin`, from a generated log and from a centre's own history.

use crate::harness::*;

#[test]
fn a_generated_log_is_replayed_and_sized_with_no_centre() {
    let centre = Centre::empty();
    centre.ok(&words("init --example tara"));
    centre.ok(&words("twin generate --jobs 200 --load 40% -o made.swf"));
    let replayed = centre.json(&words(
        "twin replay made.swf --html report.html --swf ran.swf",
    ));
    assert_eq!(
        (&replayed["jobs"], &replayed["policy"]),
        (&200.into(), &"site".into())
    );
    assert_has(&centre.read("report.html"), "Jobs waiting");
    let again = centre.json(&words("twin replay ran.swf"));
    assert_eq!(again["recorded_mean_wait_s"], replayed["mean_wait_s"]);

    let search = centre.json(&words("twin size made.swf --tries 4"));
    assert_eq!(search["tried"], 4);
    assert!(search["best"][0]["price"].as_f64().unwrap() <= search["budget"].as_f64().unwrap());
    assert!(!centre.home().join("store.db").exists());
}

#[test]
fn a_centres_own_history_is_a_workload() {
    let centre = Centre::start();
    assert_has(&centre.refused(&words("twin replay")), "has no history");
    let job = centre.submit(&[], "true");
    centre.await_state(&job, "COMPLETED");
    assert_eq!(centre.json(&words("twin replay"))["jobs"], 1);
}

#[test]
fn placements_are_rehearsed_and_the_centre_keeps_to_one() {
    let centre = Centre::empty();
    centre.ok(&words("init --example tara"));
    centre.ok(&words("twin generate --jobs 200 -o made.swf"));
    let trial = centre.json(&words("twin placement made.swf --pattern all-reduce"));
    assert_eq!(trial["placements"][1]["placement"], "isolated");
    assert_eq!(trial["placements"][1]["most_shared_links"], 0);

    let file = centre.home().join("site.toml");
    let text = std::fs::read_to_string(&file).unwrap();
    std::fs::write(
        &file,
        text.replace("[fabric]\n", "[fabric]\nplacement = 'spread'\n"),
    )
    .unwrap();
    centre.write("job.sh", "#!/bin/sh\necho $SLURM_JOB_NODELIST\n");
    assert_has(&centre.ok(&words("run -N2 -t1 job.sh")), "tara-c-[001,019]");
}
