//! Every route, as every role. Who may use what is written in `rules.txt`, apart from the code.

use std::collections::BTreeSet;

use portal::Rule;
use protocol::Scope;

use super::browser::*;
use crate::harness::*;

/// By the letters of `rules.txt`, after `-` for someone who has not signed in.
const ROLES: [(char, &str); 6] = [
    ('o', "an.outsider"),
    ('m', "a.member"),
    ('l', "the.lead"),
    ('r', "the.reviewer"),
    ('s', "the.support"),
    ('a', "the.admin"),
];

struct Row<'a> {
    method: &'a str,
    path: &'a str,
    allowed: &'a str,
    /// A query, a form or JSON that gets as far as the rule.
    input: &'a str,
}

fn rows() -> Vec<Row<'static>> {
    let lines = include_str!("rules.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let row = |line: &'static str| {
        let mut words = line.split_whitespace();
        let mut word = || words.next().unwrap_or_default();
        Row {
            allowed: word(),
            method: word(),
            path: word(),
            input: word(),
        }
    };
    lines.map(row).collect()
}

/// Project p1 has a lead, a member and two jobs of the centre's owner: 1 has ended and 2 is held.
fn scene() -> Centre {
    let centre = Centre::with_site(&staffed_site());
    centre.ok(&["project", "member", "add", "p1", "a.member"]);
    centre.ok(&["project", "member", "add", "p1", "the.lead", "--lead"]);
    centre.ok(&["run", "--wrap", "echo done"]);
    centre.submit(&["--hold"], "true");
    centre.ok(&["proposal", "top-up", "p1", "--su", "5", "--case", "more"]);
    crate::desk::add_members_ticket(&centre);
    centre.ok(&["survey", "open", "s1"]);
    centre.ok(&[
        "course",
        "add",
        "c1",
        "--title",
        "x",
        "--teacher",
        "the.lead",
        "--starts",
        "2019-07-01",
        "--ends",
        "2030-07-01",
    ]);
    centre
}

fn ask(browser: &mut Browser, row: &Row) -> Answer {
    let parts = [
        ("{project}", "p1"),
        ("{job}", if row.method == "GET" { "1" } else { "2" }),
        ("{node}", "n1"),
        ("{id}", "1"),
        ("{number}", "1"),
        ("{user}", "a.member"),
        ("{name}", "r"),
        ("{survey}", "s1"),
        ("{course}", "c1"),
        ("{file}", "icon.svg"),
    ];
    let path = parts
        .iter()
        .fold(row.path.to_owned(), |path, (part, value)| {
            path.replace(part, value)
        })
        .replace(['{', '}'], "");
    let signed_in = browser.cookies.keys().any(|name| name.ends_with("session"));
    match row.method {
        "GET" => browser.get(&format!("{path}?{}", row.input)),
        _ if path.starts_with("/api/") => browser
            .with("Idempotency-Key", &fastrand::u64(..).to_string())
            .send(row.method, &path, "application/json", row.input.as_bytes()),
        _ => {
            let fields: Vec<_> = row
                .input
                .split('&')
                .filter_map(|pair| pair.split_once('='))
                .collect();
            if signed_in {
                browser.post(&path, &fields)
            } else {
                browser.post_bare(&path, &fields)
            }
        }
    }
}

/// What one may not see is sometimes said not to be there.
fn is_barred(answer: &Answer) -> bool {
    matches!(answer.status, 401 | 403)
        || answer.status >= 400 && answer.body.contains("that you can see")
        || answer.header("location") == "/login"
}

#[test]
fn every_route_has_a_rule() {
    let routes: BTreeSet<_> = portal::routes()
        .iter()
        .map(|route| format!("{} {}", route.method, route.path))
        .collect();
    let ruled: BTreeSet<_> = rows()
        .iter()
        .map(|row| format!("{} {}", row.method, row.path))
        .collect();
    assert_eq!(
        routes.symmetric_difference(&ruled).collect::<Vec<_>>(),
        [""; 0],
        "add or remove their rows in rules.txt"
    );
}

#[test]
fn each_role_gets_through_just_the_routes_that_are_its_own() {
    let mut wrong = Vec::new();
    for (letter, user) in [('-', "")].into_iter().chain(ROLES) {
        let centre = scene();
        let mut browser = if user.is_empty() {
            Browser::at(&centre)
        } else {
            Browser::of(&centre, user)
        };
        let mut script = if user.is_empty() {
            browser.clone()
        } else {
            browser.script(&Scope::ALL.map(Scope::name))
        };
        for row in rows() {
            let answer = ask(
                if row.path.starts_with("/api/") || row.path.starts_with("/metrics/") {
                    &mut script
                } else {
                    &mut browser
                },
                &row,
            );
            let signs_out = row.path == "/logout" && !user.is_empty() && answer.status == 303;
            let is_allowed = signs_out || !is_barred(&answer);
            if is_allowed != row.allowed.contains(letter)
                || matches!(answer.status, 400 | 405 | 500..)
            {
                wrong.push(format!(
                    "{letter} {} {}: {} {}",
                    row.method,
                    row.path,
                    answer.status,
                    &answer.body[answer.body.find("<main").unwrap_or(0)..]
                        .chars()
                        .take(200)
                        .collect::<String>()
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_token_opens_only_its_scopes_and_a_cookie_none() {
    let centre = scene();
    let mut owner = Browser::of(&centre, &me());
    let (routes, rows) = (portal::routes(), rows());
    for lacking in Scope::ALL {
        let others: Vec<_> = Scope::ALL
            .into_iter()
            .filter(|&scope| scope != lacking)
            .map(Scope::name)
            .collect();
        let mut script = owner.script(&others);
        for route in routes
            .iter()
            .filter(|route| route.rule == Rule::Token(lacking))
        {
            let row = rows
                .iter()
                .find(|row| route.method == row.method && route.path == row.path)
                .unwrap();
            ask(&mut script, row).is(403).has("lacks the scope");
            ask(&mut owner, row).is(401);
        }
        assert_eq!(script.get("/jobs").header("location"), "/login");
    }
    let changes = routes.iter().filter(|route| route.method != "GET");
    assert!(
        changes
            .into_iter()
            .all(|route| route.rule != Rule::Token(Scope::Read))
    );
}
