//! `project` and `wallet`.

use crate::harness::*;

#[test]
fn a_quote_needs_only_the_site_file() {
    let centre = Centre::empty();
    centre.write("tara.toml", site::example("tara").unwrap());
    centre.write("job.sh", "#!/bin/sh\n#SBATCH -p gpu -N2 -t 25\ntrue\n");
    for (options, su) in [
        ("-n 20 -t 15", "300"),
        ("-p memory-preempt -t 1", "0.5"),
        ("-p memory -c 3 -t 1 --array=1-10", "37.5"),
        ("job.sh", "6500"),
    ] {
        let args = format!("wallet quote {options} --site tara.toml");
        assert_eq!(
            centre.json(&args.split(' ').collect::<Vec<_>>())["su"].to_string(),
            su,
            "{options}"
        );
    }
    assert_has(
        &centre.refused(&["--site", "tara.toml", "wallet", "quote", "-c", "500"]),
        "--cpus-per-task=40",
    );
}

#[test]
fn money_moves_and_the_statement_says_who_moved_it_and_why() {
    let centre = Centre::start();
    centre.ok(&["project", "add", "p2", "--member", &me(), "--grant", "100"]);
    assert_has(
        &centre.refused(&["sbatch", "-A", "p2", "-t", "5", "--wrap", "true"]),
        "200 SU short",
    );
    centre.ok(&["wallet", "transfer", "p1", "p2", "200"]);
    centre.ok(&["run", "-A", "p2", "-t", "5", "--wrap", "sleep 1"]);
    assert_has(
        &centre.refused(&["wallet", "refund", "1", "9999"]),
        "has not been refunded",
    );
    centre.ok(&["wallet", "refund", "1", "--reason", "=SUM(A1)"]);
    centre.ok(&[
        "wallet",
        "grant",
        "p2",
        "0.25",
        "--starts",
        "2200-01-01",
        "--ends",
        "2200-12-31",
    ]);
    centre.ok(&["wallet", "revoke", "p1", "800"]);

    let shown = centre.json(&["project", "show", "p2"]);
    assert_eq!(
        (
            &shown["balance"]["remaining_su"],
            &shown["balance"]["upcoming_su"]
        ),
        (&300.into(), &0.25.into())
    );
    assert_has(
        &centre.ok(&["project", "show", "p2"]),
        "2201-01-01 00:00:00",
    );
    assert_eq!(
        centre.json(&["project", "list"])[0]["balance"]["remaining_su"],
        999_000
    );
    let csv = centre.ok(&["wallet", "statement", "p2", "--csv"]);
    let kinds: Vec<_> = csv
        .lines()
        .skip(1)
        .map(|line| line.split(',').nth(1).unwrap())
        .collect();
    assert_eq!(kinds, ["grant", "transfer", "charge", "refund", "grant"]);
    assert_has(&csv, &format!("{},'=SUM(A1)", me()));
    assert_has(&centre.ok(&["wallet", "audit"]), "no differences");
}

#[test]
fn mistakes_are_refused_with_a_remedy() {
    let centre = Centre::start();
    for (line, status, words) in [
        ("project add P1", 1, "named p1 already"),
        ("project add a;b", 2, "a;b"),
        ("project show p11", 1, "did you mean p1?"),
        ("project member remove p1 nobody-here", 1, "is not a member"),
        ("wallet grant p1 1,000", 2, "1,000"),
        ("wallet grant p1 0", 1, "more than 0"),
        ("wallet grant p1 1000000000000", 1, "unlimited"),
        ("wallet grant p1 5 --ends 2001-01-01", 1, "over before"),
        ("wallet grant p1 5 --ends 01/02/2200", 2, "01/02/2200"),
        ("wallet transfer p1 p1 5", 1, "two different"),
        ("wallet refund 18446744073709551615", 1, "no job"),
    ] {
        let ran = centre.run(&line.split(' ').collect::<Vec<_>>());
        assert_eq!(ran.status, status, "{line}: {ran:?}");
        assert_has(&ran.stderr, words);
    }
    assert_eq!(centre.json(&["wallet", "audit"])["entries"], 1);
}
