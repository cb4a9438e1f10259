//! The portal as people use it.

use super::browser::*;
use crate::harness::*;

#[test]
fn from_a_proposal_to_a_final_statement() {
    let centre = Centre::empty();
    std::fs::write(centre.home().join("site.toml"), staffed_site()).unwrap();
    assert_has(&centre.ok(&["up"]), "Its portal is at http://127.0.0.1:");
    let (mut lead, mut reviewer) = (
        Browser::of(&centre, &me()),
        Browser::of(&centre, "the.reviewer"),
    );
    lead.get("/").has("Propose a project");

    let mut proposal = vec![
        ("project", "rice"),
        ("description", "จีโนมข้าว"),
        ("su", "lots"),
        ("storage", "2 TiB"),
        ("members", "ann, bob"),
        ("case", "Two <b>lines\nof it"),
    ];
    lead.post("/propose", &proposal)
        .is(422)
        .has("is not an amount")
        .has("value=\"จีโนมข้าว\"")
        .has("b&#62;lines\nof it");
    proposal[2].1 = "5000";
    lead.submit("/propose", &proposal).has("pending");
    reviewer
        .post(
            "/proposals/1/decide",
            &[("verdict", "approve"), ("su", "1000")],
        )
        .is(422)
        .has("only with a reason")
        .has("value=\"1000\"");
    reviewer
        .submit(
            "/proposals/1/decide",
            &[
                ("verdict", "approve"),
                ("su", "1000"),
                ("note", "Start small"),
            ],
        )
        .has("trimmed");
    lead.get("/").has("1,000 <small>SU left").has("<svg");
    lead.get("/projects/rice").has("2 TiB").has("<td>bob");

    let folder = centre.work().display().to_string();
    let mut job = vec![
        ("script", "#!/bin/sh\r\necho สวัสดี; sleep 1"),
        ("folder", &folder),
        ("time", "30"),
    ];
    lead.post("/submit", &job)
        .is(422)
        .has("800 SU short")
        .has("echo สวัสดี");
    job[2].1 = "2";
    let confirm = lead
        .post("/submit", &job)
        .is(200)
        .has("120 SU")
        .has("Expected wait")
        .value("confirm");
    job.push(("confirm", &confirm));
    job[2].1 = "3";
    lead.post("/submit", &job).is(200).has("180 SU");
    assert_eq!(centre.ok(&["squeue", "-h", "-t", "all"]), "");
    job[2].1 = "2";
    lead.submit("/submit", &job).has("Submitted job 1.");
    centre.await_state("1", "COMPLETED");
    lead.get("/jobs/1")
        .has("สวัสดี\n</pre>")
        .has("60 SU/core-min × 1 core")
        .has("It ended as COMPLETED");
    lead.get("/jobs/1/resubmit").has("120 SU");
    lead.submit("/jobs/1/resubmit", &[]).has("Submitted job 2.");
    centre.await_state("2", "COMPLETED");
    assert_eq!(centre.read("slurm-2.out"), "สวัสดี\n");

    centre.submit(&["--hold"], "true");
    lead.get("/jobs/3").has("Why it waits").has("on hold");
    lead.submit("/jobs/3/cancel", &[]).has("It never started");
    lead.submit(
        "/projects/rice/publications",
        &[("citation", "doi:10.0000/rice")],
    );
    lead.submit("/projects/rice/close", &[("report", "It worked.")])
        .has("final statement")
        .has("doi:10.0000/rice")
        .has("It worked.");
    lead.get("/admin/log")
        .has("trimmed proposal 1")
        .has("closed the project");
    centre.ok(&["wallet", "audit"]);
}

#[test]
fn the_guide_and_the_form_follow_the_site_file() {
    let centre = Centre::start();
    let mut browser = Browser::of(&centre, &me());
    let more = "[limits.user]\ncores = 6\n[templates.blast]\nabout = \"A search\"\nscript = \"#!/bin/sh\\nblastn\"";
    std::fs::write(
        centre.home().join("site.toml"),
        SMALL_SITE.replace("60 SU", "7 SU") + more,
    )
    .unwrap();
    centre.ok(&["reload"]);
    browser
        .get("/guide")
        .has("7 SU/core-min")
        .has("1,680")
        .has("One user may have 6 cores")
        .has("A search");
    browser.get("/submit?template=blast").has("blastn");
    browser.get("/admin/log").has("changed the site file");
}

#[test]
fn staff_see_what_is_free_and_what_needs_attention() {
    let centre = Centre::start();
    let mut browser = Browser::of(&centre, &me());
    browser.get("/admin").has("Nothing does.");
    centre.await_state(&centre.submit(&["-c3"], "sleep 600"), "RUNNING");
    browser
        .submit("/admin/nodes", &[("nodes", "n2"), ("reason", "fan")])
        .has("n2 drained: fan")
        .has("n1: 3 of 4 cores in use");
    browser.get("/free").has("<progress value=\"1\" max=\"8\"");
    centre.ok(&["wallet", "revoke", "p1", "950000"]);
    browser.get("/admin").has("project p1 is low");
}

#[test]
fn an_upload_is_previewed_and_then_imported() {
    let centre = Centre::start();
    let mut browser = Browser::of(&centre, &me());
    let part = |head: &str| {
        format!("--edge\r\nContent-Disposition: form-data; {head}\r\n\r\n").into_bytes()
    };
    let file: Vec<u8> = "\u{feff}Project;SU;Title\r\np2;10;ข้าว\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let csrf = browser.get("/account").value("csrf");
    let body = [
        part("name=\"csrf\""),
        format!("{csrf}\r\n").into(),
        part("name=\"file\"; filename=\"a.csv\""),
        file,
        b"\r\n--edge--\r\n".into(),
    ];
    let preview = browser
        .send(
            "POST",
            "/admin/import",
            "multipart/form-data; boundary=edge",
            &body.concat(),
        )
        .is(200)
        .has("add the project, with 10 SU");
    centre.refused(&["project", "show", "p2"]);
    browser
        .submit(
            "/admin/import",
            &[("rows", &preview.value("rows")), ("apply", "1")],
        )
        .has("ข้าว");
}
