//! What is around every page, and how a form ends.

use askama::Template;
use hyper::{Method, StatusCode};
use protocol::{Me, Operation, Paging, Refusal};
use site::Seconds;

use super::shown::Sentence;
use crate::reply::{self, Headers, Outcome, Problem, Response};
use crate::visit::{Cookie, Visit};

#[derive(Template)]
#[template(path = "layout.html")]
struct Layout<'a> {
    v: &'a Visit<'a>,
    me: Option<&'a Me>,
    title: &'a str,
    tabs: Vec<Tab>,
    done: Option<String>,
    content: String,
    version: &'a str,
}

struct Tab {
    path: &'static str,
    name: &'static str,
    current: bool,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct Sorry<'a> {
    title: &'a str,
    refusal: &'a Refusal,
}

fn tabs(me: &Me, path: &str) -> Vec<Tab> {
    let oversees = me.staff || me.reviewer;
    let all: [(&[&str], _, _); 11] = [
        (&["/"], "Home", true),
        (&["/jobs", "/queue"], "Jobs", true),
        (&["/submit"], "Submit", me.runs_jobs),
        (&["/free"], "Free now", true),
        (&["/software"], "Software", true),
        (
            &["/projects", "/proposals", "/propose", "/storage"],
            "Projects",
            true,
        ),
        (&["/guide", "/courses", "/surveys"], "Learn", true),
        (
            if me.staff {
                &["/help"]
            } else {
                &["/help", "/tickets"]
            },
            "Help",
            true,
        ),
        (&["/desk", "/tickets"], "Desk", me.staff),
        (&["/reports"], "Reports", oversees),
        (&["/admin"], "Admin", me.staff),
    ];
    let is_under = |section: &&str| {
        path.strip_prefix(section)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let shown = all.into_iter().filter(|(.., shown)| *shown);
    shown
        .map(|(paths, name, _)| Tab {
            path: paths[0],
            name,
            current: paths.iter().any(is_under),
        })
        .collect()
}

impl Visit<'_> {
    pub(super) fn page(&self, title: &str, content: &impl Template) -> Outcome {
        let me = self.bearer.as_ref().map(|bearer| &bearer.me);
        let layout = Layout {
            v: self,
            me,
            title,
            tabs: me.map(|me| tabs(me, self.path)).unwrap_or_default(),
            done: self.cookie(Cookie::Done),
            content: content.render().map_err(Problem::internal)?,
            version: &super::assets::VERSION,
        };
        let mut html = layout.render().map_err(Problem::internal)?;
        // Templates link from the root. A quote in anyone's text is escaped, so it cannot match.
        let base = &self.portal.url.path;
        for attribute in ["href", "src", "action"]
            .into_iter()
            .filter(|_| !base.is_empty())
        {
            html = html.replace(
                &format!("{attribute}=\"/"),
                &format!("{attribute}=\"{base}/"),
            );
        }
        let response = reply::content(reply::HTML, html);
        Ok(match layout.done {
            Some(_) => self.set_cookie(response, Cookie::Done, "", Seconds::ZERO),
            None => response,
        })
    }

    pub(super) fn go_to(&self, path: &str) -> Response {
        reply::see_other(&format!("{}{path}", self.portal.url.path))
    }

    /// Goes on to a page that says what a form has done.
    pub(super) fn done(&self, path: &str, what: &str) -> Outcome {
        Ok(self.set_cookie(self.go_to(path), Cookie::Done, what, Seconds::MINUTE))
    }

    /// For a form that moves money: sent twice, it moves it once.
    pub(super) fn call_for_form<O: Operation>(&self, operation: O) -> Outcome<O::Reply> {
        self.call_once(
            self.form.text("once"),
            self.form.encode(&[]).as_bytes(),
            operation,
        )
    }

    /// Whether the form that was just refused is the one sent to a path with this ending.
    pub(super) fn sent(&self, ending: &str) -> bool {
        self.head.method == Method::POST && self.path.rsplit('/').next() == Some(ending)
    }

    pub(super) fn paging(&self) -> Outcome<Paging> {
        Ok(Paging {
            after: self.query.number("after")?,
            ..Paging::default()
        })
    }

    /// The query of this list's next page.
    pub(super) fn onward(&self, next: Option<u64>) -> Option<String> {
        Some(format!("?{}&after={}", self.query.encode(&["after"]), next?).replace("?&", "?"))
    }
}

pub fn problem(visit: &Visit, problem: &Problem) -> Outcome {
    if problem.status == StatusCode::UNAUTHORIZED {
        let query = visit
            .head
            .uri
            .query()
            .map(|query| format!("?{query}"))
            .unwrap_or_default();
        let wanted = if visit.head.method == Method::GET {
            format!("{}{query}", visit.path)
        } else {
            "/".to_owned()
        };
        return Ok(visit.set_cookie(visit.go_to("/login"), Cookie::Next, &wanted, Seconds::HOUR));
    }
    let title = match problem.status.as_u16() {
        403 => "Not allowed",
        404 => "Not found",
        500.. => "Not available",
        _ => "That did not work",
    };
    Ok(visit
        .page(
            title,
            &Sorry {
                title,
                refusal: &problem.refusal,
            },
        )?
        .with_status(problem.status))
}
