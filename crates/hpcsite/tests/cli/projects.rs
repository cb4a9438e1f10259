//! A project's life from the command line.

use crate::harness::*;

#[test]
fn a_proposal_is_filed_trimmed_topped_up_renewed_and_closed() {
    let centre = Centre::start();
    let run = |line| centre.ok(&words(line));
    assert_has(
        &run(
            "proposal new rice --su 900 --storage 1TiB --case genomes --field Biology --member ann",
        ),
        "Proposal 1, a new project (rice): pending",
    );
    assert_has(
        &centre.refused(&words("proposal approve 1 --su 500")),
        "only with a reason",
    );
    assert_has(
        &run("proposal approve 1 --su 500 --note half --last-day 2035-01-31"),
        "500 SU, 1 TiB of storage, until 2035-01-31",
    );
    run("proposal top-up rice --su 50 --case more");
    run("proposal approve 2");
    run("proposal renew rice --su 10 --case longer");
    run("proposal approve 3");
    run("project member cap rice ann 20");
    run("project publication add rice doi:10.0000/rice");
    let shown = run("project show rice");
    for fact in [
        "ann (up to 20 SU)",
        "Left     560 SU",
        "Last day 2036-01-31",
        "doi:10.0000/rice",
        "Biology",
    ] {
        assert_has(&shown, fact);
    }
    assert_eq!(
        centre.json(&words("project close rice --report done"))["profile"]["closed"]["returned_su"],
        560
    );
    assert_has(
        &centre.refused(&words("sbatch -A rice --wrap true")),
        "project rice is closed",
    );
    assert_has(&run("statement rice"), "doi:10.0000/rice");
    assert_has(&run("log rice"), "capped ann at 20 SU");
    assert_has(&run("project leave ann"), "Projects: rice");
}

#[test]
fn an_import_changes_nothing_until_it_is_applied() {
    let centre = Centre::start();
    centre.write("people.csv", "project,member,su\np2,ann,10\np1,bob,\n");
    assert_has(
        &centre.ok(&["project", "import", "people.csv"]),
        "add --apply",
    );
    centre.refused(&["project", "show", "p2"]);
    centre.ok(&["project", "import", "people.csv", "--apply"]);
    assert_eq!(
        centre.json(&["project", "show", "p2"])["members"][0]["user"],
        "ann"
    );
    assert_has(
        &centre.refused(&["project", "import", "none.csv"]),
        "cannot read none.csv",
    );
}
