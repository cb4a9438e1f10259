//! The helpdesk of a real daemon: evidence, known fixes, mail from a pipe and from a Maildir.

use std::fs;

use serde_json::Value;

use crate::harness::*;
use crate::portal::browser::Browser;

/// The caller is `ann@example.org`.
fn with_mail(more: &str) -> Centre {
    Centre::with_site(&format!(
        "{SMALL_SITE}[mail]\naddress = 'help@example.org'\nusers.'{}' = 'ann@example.org'\n{more}",
        me()
    ))
}

fn pipe(centre: &Centre, mail: &str) -> Ran {
    centre.write("mail.eml", mail);
    let mail = fs::File::open(centre.work().join("mail.eml")).unwrap();
    centre
        .command(&["desk", "ingest"])
        .stdin(mail)
        .output()
        .unwrap()
        .into()
}

/// Ticket 1, which is `a.member`'s.
pub fn add_members_ticket(centre: &Centre) {
    pipe(centre, "From: ann@example.org\nSubject: Help\n\nPlease.");
    centre.ok(&["desk", "set", "1", "--user", "a.member"]);
}

fn tickets(centre: &Centre) -> Vec<Value> {
    centre.json(&["desk", "list"]).as_array().unwrap().clone()
}

#[test]
fn a_failure_is_recognised_and_its_evidence_attached_and_refunded() {
    let centre = Centre::with_site(&format!(
        "{SMALL_SITE}[desk.fixes.licence]\noutput = 'licence * down'\nfix = 'Wait for it.'"
    ));
    let job = centre.submit(
        &["-w", "n1", "-e", "errors"],
        "sleep 1; echo Licence server down; gromax",
    );
    centre.await_state(&job, "FAILED");
    centre.ok(&[
        "scontrol",
        "update",
        "NodeName=n1",
        "State=DRAIN",
        "Reason=bad DIMM",
    ]);
    let why = centre.json(&["job", "why", &job]);
    let failures: Vec<_> = why["fixes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|fix| &fix["failure"])
        .collect();
    assert_eq!(failures, ["missing command", "licence"]);
    assert_has(&centre.ok(&["job", "why", &job]), "Wait for it.");

    assert_has(
        &centre.run(&["desk", "ask", "--job", &job]).stderr,
        "Wait for it.",
    );
    let shown = centre.ok(&["desk", "show", "1"]);
    for part in [
        "exit status 127",
        "echo Licence",
        "    Licence server down",
        "gromax: ",
        "60 SU/core-min × 1 core",
        "n1 drained: bad DIMM",
    ] {
        assert_has(&shown, part);
    }
    assert_has(&centre.ok(&["desk", "refund", "1"]), "Refunded");
    assert_eq!(centre.json(&["job", "receipt", &job])["su"], 0);
    assert_has(&centre.refused(&["desk", "refund", "1"]), "no charge left");
    centre.ok(&["wallet", "audit"]);
}

#[test]
fn a_job_named_in_a_mail_is_attached_only_if_it_is_the_senders() {
    let centre = with_mail("");
    centre.ok(&["run", "--wrap", "echo private results"]);
    for from in ["ann@example.org", "bob@example.org", "ann@example.com"] {
        pipe(
            &centre,
            &format!("From: {from}\nSubject: Job 1 and job 77\n\nWhy?"),
        );
    }
    let has_evidence = |id| centre.ok(&["desk", "show", id]).contains("private results");
    assert_eq!(["1", "2", "3"].map(has_evidence), [true, false, false]);
    assert_has(
        &centre.refused(&["desk", "attach", "2", "1"]),
        "only a user's own jobs",
    );

    // Whoever the ticket is given to, its evidence stays with staff.
    centre.ok(&["desk", "set", "1", "--user", "bob"]);
    let page = Browser::of(&centre, "bob")
        .get("/tickets/1")
        .is(200)
        .has("Why?");
    assert!(!page.body.contains("private results"));
}

#[test]
fn markup_stays_text_and_attachments_are_only_saved() {
    let centre = Centre::start();
    pipe(
        &centre,
        "From: ann@example.org\nSubject: =?utf-8?Q?<img>=0D=0ABcc:_x=1B[2J?=\nContent-Type: multipart/mixed; boundary=b\n\n\
         --b\n\n<script>\x1b[2J\n--b\nContent-Type: text/html\nContent-Disposition: attachment; filename=\"<b>.html\"\n\n<script>\n--b--\n",
    );
    pipe(&centre, "<script> is not a mail");
    let mut staff = Browser::of(&centre, &me());
    for path in [
        "/desk",
        "/desk/tickets?q=%3Cscript%3E",
        "/tickets/1",
        "/tickets/2",
    ] {
        let page = staff.get(path).is(200).has("&#60;");
        assert!(
            ["<script>", "<img>", "<b>"]
                .iter()
                .all(|tag| !page.body.contains(tag)),
            "{path}"
        );
    }
    let file = staff.get("/attachments/2").is(200).has("<script>");
    assert_eq!(file.header("content-type"), "application/octet-stream");
    assert!(
        file.header("content-disposition")
            .starts_with("attachment;")
    );
    assert!(!centre.ok(&["desk", "show", "1"]).contains('\x1b'));
    assert_has(&centre.ok(&["desk", "show", "2"]), "<script> is not a mail");
}

#[test]
fn the_portal_shows_what_is_known_before_it_takes_a_ticket() {
    let centre = Centre::start();
    centre.ok(&["desk", "ask", "Installing Python packages"]);
    centre.ok(&["desk", "resolve", "1", "Use a virtual environment."]);
    centre.ok(&["desk", "publish", "1"]);
    let mut ann = Browser::of(&centre, "ann");
    let question = [
        ("subject", "A package will not install"),
        ("text", "Disk quota exceeded"),
    ];
    ann.post("/help", &question)
        .is(200)
        .has("full quota")
        .has("Use a virtual environment.");
    assert_eq!(tickets(&centre).len(), 1);
    ann.submit("/help/send", &question).has("Ticket 2");

    let mut staff = Browser::of(&centre, &me());
    staff.get("/admin").has("1 ticket in Issue");
    assert!(
        staff
            .post("/desk/move", &[("move", "2:resolved")])
            .header("location")
            .starts_with("/tickets/2")
    );
    staff.submit(
        "/tickets/2/answer",
        &[("text", "Delete some."), ("do", "resolve")],
    );
    ann.get("/tickets/2").has("Still broken");
    ann.submit("/tickets/2/write", &[("do", "broken")]);
    assert_eq!(tickets(&centre)[0]["column"], "pending_acknowledgement");
}

#[test]
fn a_pipe_is_told_whether_to_try_again() {
    let centre = Centre::start();
    assert_eq!(pipe(&centre, "\n").status, 1);
    let large = |mib: usize| format!("From: ann@example.org\n\n{}", "x".repeat((mib << 20) - 99));
    assert_has(&pipe(&centre, &large(26)).stderr, "over 25 MiB");
    assert_has(&pipe(&centre, &large(25)).stdout, "Opened ticket 1");
    centre.ok(&["down"]);
    assert_eq!(pipe(&centre, "From: ann@example.org\n\nx").status, 75);
}

#[test]
fn kills_while_a_maildir_is_read_lose_no_mail_and_double_none() {
    let maildir = tempfile::tempdir().unwrap();
    let [new, cur] = ["new", "cur"].map(|name| maildir.path().join(name));
    fs::create_dir(&new).unwrap();
    let centre = with_mail(&format!(
        "maildir = '{}'\npoll = '1s'",
        maildir.path().display()
    ));
    centre.kill_daemon();
    for number in 0..600 {
        let mail = format!("From: ann@example.org\nMessage-ID: <{number}@example.org>\n\nx");
        fs::write(new.join(number.to_string()), mail).unwrap();
    }
    for _ in 0..3 {
        centre.ok(&["up"]);
        eventually("some have been moved", || {
            fs::read_dir(&cur).is_ok_and(|mut moved| moved.next().is_some())
        });
        centre.kill_daemon();
        // As if the kill had come after the commit, and before they were moved.
        for mail in fs::read_dir(&cur).unwrap().map(Result::unwrap) {
            fs::rename(mail.path(), new.join(mail.file_name())).unwrap();
        }
    }
    centre.ok(&["up"]);
    eventually("all are read", || {
        fs::read_dir(&new).unwrap().next().is_none()
    });
    assert_eq!(tickets(&centre).len(), 600);
}
