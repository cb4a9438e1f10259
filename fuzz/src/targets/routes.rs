//! The portal's pages and the API, from a request's headers to the centre and back, with no socket.
//!
//! An input is requests, parted by lines of `%`. Each is `WHO METHOD ADDRESS`, headers, an empty line
//! and a body. It gets the cookie and the token of `WHO` unless it has its own. In a body, `CSRF`
//! stands for the token of their forms, and `YEAR` for next year.

use std::cell::Cell;

use centre::daemon::unattended;
use centre::{Centre, Host};
use hyper::{Request, Response, StatusCode};
use jiff::tz::TimeZone;
use protocol::{AddToken, Digest, Person, Scope};
use site::{Seconds, Site, Time};
use store::Store;
use tempfile::TempDir;

use super::messages::{import, job, person};
use crate::{SITE_FILE, text};

/// What fills the centre before any input. Users' text in it is [`MARKUP`].
const FILLING: &str = include_str!("../../seeds/portal.txt");
const MARKUP: &str = "<zz";

type Ask<'a> = &'a dyn Fn(&str) -> Option<Response<Vec<u8>>>;

thread_local! {
    /// Kept between inputs, since making one takes longer than most of them.
    static HOME: Cell<Option<(Store, TempDir)>> = const { Cell::new(None) };
}

fn request(written: &str) -> Option<Request<Vec<u8>>> {
    let (head, body) = written.split_once("\n\n").unwrap_or((written, ""));
    let mut lines = head.lines();
    let [who, method, address] = *Vec::from_iter(lines.next()?.split(' ')).first_chunk()?;
    let given = Vec::from_iter(lines.filter_map(|line| line.split_once(": ")));
    let (cookie, token) = (
        format!("hpcsite-80-session={who}"),
        format!("Bearer {who}-token"),
    );
    let usual = [
        ("host", "localhost"),
        ("content-type", "application/x-www-form-urlencoded"),
        ("idempotency-key", "k"),
        ("cookie", &cookie),
        ("authorization", &token),
    ];
    let lacking = (usual.iter()).filter(|(name, _)| given.iter().all(|(other, _)| other != name));
    let mut request = Request::builder().method(method).uri(address);
    for (name, value) in given.iter().chain(lacking) {
        request = request.header(*name, *value);
    }
    let guard = Digest::of(&[b"form", who.as_bytes()]).to_string();
    let next_year = (jiff::Timestamp::now().to_zoned(TimeZone::UTC).year() + 1).to_string();
    let body = body.replace("CSRF", &guard).replace("YEAR", &next_year);
    let body = body.replace('\n', "\r\n");
    request.body(body.into_bytes()).ok()
}

fn judge(response: &Response<Vec<u8>>) {
    let header = |name| {
        text(
            response
                .headers()
                .get(name)
                .map_or(b"", |value| value.as_bytes()),
        )
    };
    let (body, kind) = (text(response.body()), header("content-type"));
    assert_ne!(
        response.status(),
        StatusCode::INTERNAL_SERVER_ERROR,
        "{body}"
    );
    assert!(
        !(kind.starts_with("text/html") && body.contains(MARKUP)),
        "{body}"
    );
    if kind == "application/json" {
        serde_json::from_str::<serde::de::IgnoredAny>(&body).unwrap();
    }
    if response.status().is_redirection() {
        let onward = header("location");
        let within = onward.strip_prefix('/');
        assert!(
            within.is_some_and(|rest| !rest.starts_with(['/', '\\'])),
            "{onward}"
        );
    }
}

fn enter<T>(centre: &mut Centre, home: &TempDir, visit: impl FnOnce(Ask) -> T) -> T {
    let site = centre.site().clone();
    unattended(centre, home.path().join("store.db"), |door| {
        let portal = portal::without_socket(door, &site).unwrap();
        visit(&|written| Some(portal(request(written)?)).inspect(judge))
    })
}

/// A project, a job that has ended, one that runs, one that waits, and [`FILLING`].
fn fill(centre: &mut Centre, home: &TempDir) {
    let (now, root, lead) = (
        Time::now(),
        person("root", 0),
        Person::guest("a".parse().unwrap()),
    );
    let roster = import(b"project,lead,members,su\np,a,root,1000000000\n");
    centre.change(&root, roster, now).unwrap();
    for _ in 0..4 {
        centre.change(&person("a", 1000), job(MARKUP), now).unwrap();
    }
    centre.schedule(now).unwrap();
    let (first, _) = centre.unfinished_runs().remove(0);
    let end = engine::Event::Ended(first, engine::Outcome::lost(MARKUP));
    centre.hear(&end, now).unwrap();
    for who in [root, lead] {
        let digest = |end: &str| Digest::of(&[format!("{}{end}", who.name).as_bytes()]);
        let token = AddToken {
            digest: digest("-token"),
            name: MARKUP.to_owned(),
            scopes: Scope::ALL.into(),
            lifetime: Seconds::DAY,
        };
        centre.change(&who, token.into(), now).unwrap();
        centre.add_session(digest(""), who.clone(), now).unwrap();
    }
    enter(centre, home, |ask| {
        for written in FILLING.split("\n%\n") {
            let response = ask(written).unwrap();
            assert!(
                response.status().as_u16() < 400,
                "{written}\n{}",
                text(response.body())
            );
        }
    });
    centre.commit().unwrap();
}

/// Undoes all that `visit` has changed.
fn visit<T>(visit: impl FnOnce(Ask) -> T) -> T {
    let kept = HOME.take();
    let is_new = kept.is_none();
    let (store, home) = kept.unwrap_or_else(|| {
        let home = tempfile::tempdir().unwrap();
        (Store::open(&home.path().join("store.db")).unwrap(), home)
    });
    let host = Host {
        owner: person("root", 0),
        boot: engine::BootId("boot".to_owned()),
        started: Time::now(),
    };
    let site = Site::parse(SITE_FILE).unwrap();
    let (mut centre, _) = Centre::open(store, site, SITE_FILE, host, Time::now()).unwrap();
    if is_new {
        fill(&mut centre, &home);
    }
    let seen = enter(&mut centre, &home, visit);
    let store = centre.into_store();
    store.roll_back().unwrap();
    HOME.set(Some((store, home)));
    seen
}

pub fn answer(input: &[u8]) {
    let input = text(input);
    visit(|ask| input.split("\n%\n").take(4).filter_map(ask).count());
}

/// With something that the centre has in each part that varies.
fn address(path: &str) -> String {
    let part = |part| match part {
        "{project}" => "p",
        "{course}" => "c",
        "{survey}" => "s",
        "{user}" => "a",
        "{node}" => "n1",
        varying if str::starts_with(varying, '{') => "1",
        fixed => fixed,
    };
    Vec::from_iter(path.split('/').map(part)).join("/")
}

fn attribute<'a>(markup: &'a str, name: &str) -> Option<&'a str> {
    markup
        .split_once(&format!(" {name}=\""))?
        .1
        .split('"')
        .next()
}

/// Each form of a page, as a browser would send it with a 1 in each empty field.
fn forms(who: &str, page: &str) -> Vec<String> {
    let form = |markup: &str| {
        let (opening, fields) = markup.split("</form>").next()?.split_once('>')?;
        let field = |tag: &str| {
            let value = attribute(tag, "value").filter(|value| !value.is_empty());
            Some(match attribute(tag, "name")? {
                "csrf" => "csrf=CSRF".to_owned(),
                "once" => "once=1".to_owned(),
                name => format!("{name}={}", value.unwrap_or("1").replace(' ', "+")),
            })
        };
        let fields = fields.replace("><option", "");
        let fields = Vec::from_iter(fields.split('<').filter_map(field)).join("&");
        let action = attribute(opening, "action")?;
        Some(match attribute(opening, "method") {
            Some("post") => format!("{who} POST {action}\n\n{fields}"),
            _ => format!("{who} GET {action}?{fields}"),
        })
    };
    page.split("<form").skip(1).filter_map(form).collect()
}

/// The fields that the API's document requires of an operation, and each parameter of its query.
fn operations(document: &serde_json::Value) -> Vec<String> {
    let mut requests = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let line = format!("root {} /api/v1{}", method.to_uppercase(), address(path));
            let parameters = operation["parameters"].as_array().into_iter().flatten();
            for parameter in parameters.filter(|parameter| parameter["in"] == "query") {
                requests.push(format!("{line}?{}=1", parameter["name"].as_str().unwrap()));
            }
            let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
            let field = |name: &serde_json::Value| {
                let value = match schema["properties"][name.as_str()?]["type"].as_str() {
                    Some("integer") => "1",
                    Some("boolean") => "true",
                    Some("array") => r#"["a"]"#,
                    _ => r#""1""#,
                };
                Some(format!("{name}:{value}"))
            };
            let required = schema["required"].as_array().into_iter().flatten();
            let body = Vec::from_iter(required.filter_map(field)).join(",");
            requests.push(format!("{line}\n\n{{{body}}}"));
        }
    }
    requests
}

/// Every route, and every form and query that the pages offer to a lead or to an administrator.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::from_iter(FILLING.split("\n%\n").map(str::to_owned));
    seeds.push("b GET /api/v1/me\nauthorization: bearer  x\nx-forwarded-for: ::1".to_owned());
    seeds.push("b GET /login/1\ncookie: hpcsite-80-next=/jobs; hpcsite-80-done=%41".to_owned());
    visit(|ask| {
        let page = |written: &str| text(ask(written).unwrap().body()).into_owned();
        let document = page("root GET /api/v1/openapi.json");
        seeds.extend(operations(&serde_json::from_str(&document).unwrap()));
        for route in portal::routes()
            .iter()
            .filter(|route| !route.path.starts_with("/api/"))
        {
            for who in ["a", "root"] {
                let line = format!("{who} {} {}", route.method, address(&route.path));
                if route.method != "GET" {
                    seeds.push(line + "\n\ncsrf=CSRF&once=1");
                    continue;
                }
                let page = page(&line).replace("&#38;", "&").replace("&amp;", "&");
                let links = page.split("<a").filter_map(|tag| attribute(tag, "href"));
                let queries = links.filter(|link| link.contains('?'));
                seeds.extend(queries.map(|link| format!("{who} GET {link}")));
                seeds.extend(forms(who, &page).into_iter().chain([line]));
            }
        }
    });
    seeds.sort();
    seeds.dedup();
    seeds.into_iter().map(String::into_bytes).collect()
}
