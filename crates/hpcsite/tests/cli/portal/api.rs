//! The API as a script uses it.

use serde_json::json;

use super::browser::*;
use crate::harness::*;

fn script(centre: &Centre, scopes: &str) -> Browser {
    let token = centre.ok(&["token", "add", "test", "--scope", scopes]);
    Browser::at(centre).with("Authorization", &format!("Bearer {}", token.trim()))
}

#[test]
fn a_key_moves_money_once_even_across_a_crash() {
    let centre = Centre::start();
    let (mut script, line) = (script(&centre, "money,read"), "POST /projects/p1/grants");
    script
        .call(line, json!({ "su": 1 }))
        .is(400)
        .has("Idempotency-Key");
    let mut keyed = script.with("Idempotency-Key", "one");
    keyed.call(line, json!({ "su": -1 })).is(422);
    let first = keyed.call(line, json!({ "su": 0.000_001 })).is(200);
    centre.kill_daemon();
    centre.ok(&["up"]);
    keyed.address = Browser::at(&centre).address;
    assert_eq!(
        keyed.call(line, json!({ "su": 0.000_001 })).is(200).body,
        first.body
    );
    keyed.call(line, json!({ "su": 2 })).is(409);
    keyed
        .get("/api/v1/projects/p1")
        .has("\"remaining_su\":1000000.000001");
}

#[test]
fn options_that_a_script_would_not_survive_are_refused() {
    let centre = Centre::start();
    let mut script = script(&centre, "jobs");
    for option in [
        "--wrap=true",
        "--job-name=a\0b",
        "--wait",
        "other.sh",
        "--no-such",
    ] {
        script.call("POST /jobs", json!({ "script": "#!/bin/sh\ntrue", "options": [option], "folder": centre.work() })).is(422);
    }
}

#[test]
fn pages_of_a_list_cover_it_once() {
    let centre = Centre::start();
    centre.ok(&["sbatch", "--wait", "--array=1-7", "--wrap", "true"]);
    let (mut script, mut seen, mut after) = (script(&centre, "read"), Vec::new(), String::new());
    loop {
        let page = script.read(&format!("/runs?project=p1&limit=3{after}"));
        seen.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|run| run["job"].as_str().unwrap().to_owned()),
        );
        let Some(next) = page["next"].as_u64() else {
            break;
        };
        after = format!("&after={next}");
    }
    seen.sort();
    assert_eq!(
        seen,
        (1..=7).map(|task| format!("1_{task}")).collect::<Vec<_>>()
    );
    for query in ["limit=0", "limit=1001", "colour=red"] {
        script.get(&format!("/api/v1/runs?{query}")).is(400);
    }
}

#[test]
fn output_comes_in_pieces_that_never_split_a_character() {
    let centre = Centre::start();
    let text = "ก".repeat(12_000);
    centre.write("text", &text);
    centre.ok(&["run", "--wrap", "cat text"]);
    let (mut script, mut whole) = (script(&centre, "read"), String::new());
    while whole.len() < text.len() {
        whole += script.read(&format!("/jobs/1/output?offset={}", whole.len()))["text"]
            .as_str()
            .unwrap();
    }
    assert_eq!(whole, text);
    assert!(text.ends_with(script.read("/jobs/1/output")["text"].as_str().unwrap()));
}

#[test]
fn a_token_cannot_outgrow_itself_and_ends_when_revoked() {
    let centre = Centre::start();
    let mut script = script(&centre, "admin,read");
    let mut make = |scope, lifetime_s| {
        script
            .call(
                "POST /tokens",
                json!({ "name": "x", "scopes": [scope], "lifetime_s": lifetime_s }),
            )
            .status
    };
    assert_eq!(
        [
            make("money", 60),
            make("read", 100 * 86_400),
            make("read", 60)
        ],
        [403, 403, 200]
    );
    let id = centre.json(&["token", "list"])[0]["id"].to_string();
    centre.ok(&["token", "revoke", &id]);
    script.get("/api/v1/me").is(401);
}

#[test]
fn metrics_name_wallets_only_to_a_token() {
    let centre = Centre::start();
    centre.submit(&["--hold", "--array=1-3"], "true");
    let public = Browser::at(&centre)
        .get("/metrics")
        .is(200)
        .has("hpcsite_jobs{state=\"pending\"} 3\n")
        .has("hpcsite_nodes{state=\"idle\"} 2\n");
    assert!(!public.body.contains("p1"));
    script(&centre, "metrics")
        .get("/metrics")
        .has("hpcsite_wallet_remaining_su{project=\"p1\"} 1000000\n");
}

#[test]
fn the_document_describes_every_endpoint() {
    let centre = Centre::start();
    let document = Browser::at(&centre).read("/openapi.json");
    for route in portal::routes()
        .iter()
        .filter(|route| matches!(route.rule, portal::Rule::Token(_)))
    {
        let operation = &document["paths"][route.path.trim_start_matches("/api/v1")]
            [route.method.as_str().to_lowercase()];
        assert!(operation["summary"].is_string(), "{}", route.path);
    }
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(
            document
                .pointer(reference.split('"').next().unwrap())
                .is_some(),
            "{reference:.60}"
        );
    }
}
