//! What keeps one site, one user or one bad request from doing harm.

use std::os::unix::fs::symlink;

use super::browser::*;
use crate::harness::*;

#[test]
fn a_link_works_once_and_a_sign_in_ends() {
    let centre = Centre::start();
    let (path, mut browser) = (link(&centre, &[]), Browser::at(&centre));
    assert_eq!(browser.get("/free").header("location"), "/login");
    browser.send("HEAD", &path, "text/plain", b"").is(303);
    let entered = browser.get(&path).is(303);
    assert_eq!(entered.header("location"), "/free");
    assert_has(entered.header("set-cookie"), "HttpOnly; SameSite=Lax");
    Browser::at(&centre).get(&path).is(403).has("has been used");

    let secret = browser
        .cookies
        .iter()
        .find(|(name, _)| name.ends_with("session"))
        .unwrap()
        .1
        .clone();
    let stored = ["store.db", "store.db-wal", "centre.log"]
        .map(|file| std::fs::read(centre.home().join(file)).unwrap())
        .concat();
    assert!(
        !stored
            .windows(64)
            .any(|window| window == secret.as_bytes() || window == &path.as_bytes()[7..])
    );

    centre.ok(&["down"]);
    centre.ok(&["up"]);
    browser.address = Browser::at(&centre).address;
    let mut copy = Browser::of(&centre, &me());
    copy.get("/").is(200);
    copy.clone().post("/logout", &[]).is(303);
    copy.get("/").is(303);
}

#[test]
fn sign_ins_and_links_expire() {
    let centre = Centre::with_site(&format!("{SMALL_SITE}[portal]\nsession = \"1s\""));
    let (short, mut browser) = (
        link(&centre, &["--lasts", "1s"]),
        Browser::of(&centre, &me()),
    );
    eventually("the sign-in has expired", || browser.get("/").status == 303);
    browser.get(&short).is(403);
}

#[test]
fn wrong_links_and_tokens_are_limited_and_a_right_one_still_works() {
    let centre = Centre::start();
    let mut browser = Browser::at(&centre);
    let statuses: Vec<_> = (0..21)
        .map(|_| browser.get("/login/wrong").status)
        .collect();
    assert_eq!(statuses[19..], [403, 429]);
    browser
        .with("Authorization", "Bearer wrong")
        .get("/api/v1/me")
        .is(429);
    browser.get(&link(&centre, &[])).is(303);
}

#[test]
fn a_form_from_elsewhere_changes_nothing() {
    let centre = Centre::start();
    let mut browser = Browser::of(&centre, &me());
    let others = Browser::of(&centre, "an.outsider")
        .get("/account")
        .value("csrf");
    let (path, grant) = ("/projects/p1/grant", [("su", "5"), ("once", "1")]);
    browser.post_bare(path, &grant).is(403);
    browser
        .post_bare(path, &[grant[0], grant[1], ("csrf", &others)])
        .is(403);
    browser
        .with("Sec-Fetch-Site", "same-site")
        .post(path, &grant)
        .is(403);
    browser.get(&format!("{path}?su=5")).is(405);
    assert_eq!(
        centre.json(&["project", "show", "p1"])["balance"]["remaining_su"],
        1_000_000
    );

    // Sent twice, it grants once.
    browser.post(path, &grant).is(303);
    browser.post_bare(
        path,
        &[
            grant[0],
            grant[1],
            ("csrf", &browser.clone().get("/account").value("csrf")),
        ],
    );
    assert_eq!(
        centre.json(&["project", "show", "p1"])["balance"]["remaining_su"],
        1_000_005
    );
}

#[test]
fn only_its_own_names_are_served_and_always_under_a_strict_policy() {
    let centre = Centre::start();
    let mut browser = Browser::of(&centre, &me());
    for (host, status) in [
        ("localhost:9", 200),
        ("[::1]", 200),
        ("example.org", 421),
        ("127.0.0.1.example.org", 421),
        ("", 421),
    ] {
        let answer = browser.with("Host", host).get("/").is(status);
        assert!(
            answer
                .header("content-security-policy")
                .starts_with("default-src 'none'; style-src 'self'; script-src 'self';")
        );
    }
    let page = browser.get("/").body;
    assert!(!page.contains("style=") && !page.contains("<style") && !page.contains("http"));
}

#[test]
fn a_large_body_is_refused_unless_it_is_a_members_script() {
    let centre = Centre::start();
    let (mut browser, folder) = (
        Browser::of(&centre, &me()),
        centre.work().display().to_string(),
    );
    let script = format!("#!/bin/sh\n# {}", "x".repeat(1 << 20));
    browser
        .post("/submit", &[("script", &script), ("folder", &folder)])
        .is(200)
        .has("Before it is queued");
    browser.post("/propose", &[("case", &script)]).is(413);
    browser
        .post("/submit", &[("script", &script.repeat(14))])
        .is(413);
    Browser::at(&centre)
        .post_bare("/login", &[("name", &script)])
        .is(413);
}

#[test]
fn output_is_never_read_through_a_link_or_from_someone_elses_file() {
    let centre = Centre::start();
    let job = centre.submit(&["--output=out"], "echo mine");
    centre.await_state(&job, "COMPLETED");
    let (mut script, out) = (
        Browser::of(&centre, &me()).script(&["read"]),
        centre.work().join("out"),
    );
    let mut read = || script.get(&format!("/api/v1/jobs/{job}/output"));
    assert_eq!(read().json()["text"], "mine\n");

    std::fs::remove_file(&out).unwrap();
    symlink("/etc/passwd", &out).unwrap();
    read().is(403).has("it is a link");
    std::fs::remove_file(&out).unwrap();
    nix::unistd::mkfifo(&out, nix::sys::stat::Mode::S_IRWXU).unwrap();
    read().is(403).has("not a plain file");
    std::fs::remove_file(&out).unwrap();
    read().is(404);

    // Someone else's file, by a link among the folders above it.
    std::fs::create_dir(centre.work().join("folder")).unwrap();
    let job = centre.submit(&["--output=folder/passwd"], "true");
    centre.await_state(&job, "COMPLETED");
    if nix::unistd::geteuid().is_root() {
        std::os::unix::fs::chown(centre.work().join("folder/passwd"), Some(1), None).unwrap();
    } else {
        std::fs::remove_dir_all(centre.work().join("folder")).unwrap();
        symlink("/etc", centre.work().join("folder")).unwrap();
    }
    script
        .get(&format!("/api/v1/jobs/{job}/output"))
        .is(403)
        .has("someone else");
}

#[test]
fn a_job_from_the_portal_runs_and_is_read_as_its_submitter() {
    if !nix::unistd::geteuid().is_root() {
        return eprintln!("not run: it needs root");
    }
    let centre = Centre::start();
    centre.ok(&["project", "member", "add", "p1", "nobody"]);
    let mut script = Browser::of(&centre, "nobody").script(&["read", "jobs"]);
    let mut submit = |folder: &std::path::Path| {
        script.call(
            "POST /jobs",
            serde_json::json!({ "script": "#!/bin/sh\nid -un", "folder": folder }),
        )
    };
    submit(&centre.home().join("../../../root"))
        .is(422)
        .has("cannot work in");
    assert_eq!(submit(&centre.work()).is(200).json()["job"], 1);
    centre.await_state("1", "COMPLETED");
    assert_eq!(script.read("/jobs/1/output")["text"], "nobody\n");
    // Root could read it, and its owner cannot.
    std::fs::set_permissions(
        centre.work().join("slurm-1.out"),
        std::os::unix::fs::PermissionsExt::from_mode(0o000),
    )
    .unwrap();
    Browser::of(&centre, "root")
        .get("/jobs/1")
        .is(200)
        .has("Permission denied");
}

#[test]
fn markup_and_formulas_stay_text() {
    let (centre, markup) = (Centre::start(), "\"><img src=x onerror=alert(1)>");
    centre.ok(&[
        "project",
        "set",
        "p1",
        "--description",
        markup,
        "--field",
        "=1+1",
        "--institution",
        markup,
    ]);
    centre.ok(&["project", "publication", "add", "p1", markup]);
    centre.ok(&[
        "proposal", "new", "p2", "--su", "1", "--case", markup, "--title", markup,
    ]);
    centre.ok(&[
        "scontrol",
        "update",
        "NodeName=n2",
        "State=DRAIN",
        &format!("Reason={}", &markup[1..]),
    ]);
    centre.ok(&[
        "run",
        "--job-name",
        markup,
        "--wrap",
        &format!("echo '{markup}'; sleep 1"),
    ]);
    centre.submit(&["--hold", "--job-name", markup], "true");
    let mut browser = Browser::of(&centre, &me());
    let search = format!(
        "/projects?search={}",
        form_urlencoded::byte_serialize(markup.as_bytes()).collect::<String>()
    );
    for path in [
        "/",
        "/jobs",
        "/queue",
        "/jobs/1",
        "/jobs/2",
        "/free",
        &search,
        "/projects/p1",
        "/projects/p1/statement",
        "/proposals/1",
        "/admin",
        "/admin/log",
    ] {
        let page = browser.get(path).is(200).has("img src=x");
        assert!(!page.body.contains("<img src=x"), "{path}");
    }
    let csv = browser
        .get("/reports/review?from=2019-01-01&to=2200-01-01&format=csv")
        .is(200)
        .has("'=1+1");
    assert!(!csv.body.contains(",=1+1"));
}

#[test]
fn behind_a_proxy_every_address_is_under_its_path() {
    let address = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    let centre = Centre::with_site(&format!(
        "{SMALL_SITE}[portal]\nlisten = \"{address}\"\nurl = \"https://hpc.example.org/portal\""
    ));
    assert!(
        centre
            .ok(&["login"])
            .starts_with("https://hpc.example.org/portal/login/")
    );
    let mut browser = Browser::to(&address).with("Host", "hpc.example.org");
    let entered = browser
        .get(&format!("/portal{}", link(&centre, &[])))
        .is(303);
    assert_eq!(entered.header("location"), "/portal/");
    assert!(
        entered.header("set-cookie").contains("Path=/portal;")
            && entered.header("set-cookie").ends_with("Secure")
    );
    for path in ["/portal/projects/p1", "/projects/p1"] {
        let page = browser
            .get(path)
            .is(200)
            .has("action=\"/portal/projects/p1/grant\"")
            .body;
        assert_eq!(
            page.matches("=\"/").count(),
            page.matches("=\"/portal/").count()
        );
    }
    assert_eq!(
        browser.get("/portal/api/v1/openapi.json").json()["servers"][0]["url"],
        "/portal/api/v1"
    );
}
