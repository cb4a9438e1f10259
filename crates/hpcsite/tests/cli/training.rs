//! `survey`, `course` and `learn`.

use std::io::Write;
use std::process::Stdio;

use crate::harness::*;

#[test]
fn a_survey_and_a_course_reach_the_report() {
    let centre = Centre::start();
    centre.write(
        "answers.csv",
        "Timestamp,q1,q2,q3,q4,q5,q6,q7,Comments\n1 May,5,4,4,4,5,5,5 - Excellent,=good\n",
    );
    centre.ok(&words(
        "survey import old answers.csv --asked 4 --held 2019-05-01",
    ));
    centre.ok(&words("course add intro --title Intro --level information --starts 2019-07-01T09:00 --ends 2019-07-01T12:00"));
    centre.ok(&words("course attend intro ann,bob"));
    assert_has(
        &centre.ok(&words("course calendar intro")),
        "\r\nDTSTART:20190701T090000Z\r\n",
    );
    let report = centre.ok(&words("report --year 2019 --csv"));
    for line in [
        "survey,old,overall,4.57",
        "survey,old,response_percent,25",
        "training,information,attended,2",
        "tickets,all,opened,0",
    ] {
        assert_has(&report, line);
    }

    centre.ok(&words("survey open new"));
    assert_has(
        &centre.refused(&words("survey answer new 5 4")),
        "has 7 questions",
    );
    centre.ok(&words("survey answer new 5 4 - - - - 3"));
    assert_has(
        &centre.ok(&words("survey show new")),
        "1 of 1 answered (100%), and gave 4.00",
    );
}

/// Runs `learn` where the caller's own settings point at some other centre.
fn learn(typed: &str) -> Ran {
    let other = Centre::empty();
    let mut command = other.command(&["learn"]);
    command
        .env("TMPDIR", other.work())
        .env("SBATCH_PARTITION", "theirs")
        .env("HPCSITE_SITE", "/none.toml");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(typed.as_bytes())
        .unwrap();
    let ran = child.wait_with_output().unwrap().into();
    for folder in [other.work(), other.home()] {
        assert_eq!(std::fs::read_dir(folder).unwrap().count(), 0);
    }
    ran
}

#[test]
fn learn_checks_each_step_against_what_was_really_done() {
    let typed = "hint\nsbatch --wrap false\nsbatch hello.sh\nanswer 42\nanswer 49\nsbatch --array=1-2 square.sh\nsbatch --array=3-4 square.sh\n\
                 echo exit | sinteract\nanswer 50000\n";
    let ran = learn(typed);
    for said in [
        "Try: sbatch hello.sh",
        "Job 1 is FAILED",
        "No job's output has that",
        "2 of the 4 tasks",
        "That shell was a job too",
        "what the project was given",
        "passed 4 of 5",
    ] {
        assert_has(&ran.stdout, said);
    }
    assert_eq!(ran.status, 1);
    assert_has(
        &learn("skip\nskip\nskip\nskip\nanswer 7\n50,000\n").stdout,
        "passed 1 of 5",
    );
}
