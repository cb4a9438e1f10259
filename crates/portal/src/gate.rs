//! What stands before every route: the host, the caller, the rule, and a form's origin.

use std::net::IpAddr;
use std::time::Instant;

use hyper::body::Bytes;
use hyper::header::{self, HeaderName};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use protocol::{Digest, KeyKind, RefusalKind};

use crate::attempts::Counted;
use crate::form::Form;
use crate::reply::{self, Headers, Outcome, Problem, Response};
use crate::route::{Route, Rule};
use crate::visit::{Cookie, Visit};
use crate::{Portal, pages};

pub const SMALL_BODY: usize = 128 << 10;
/// The largest script or spreadsheet, with every byte escaped.
const LARGE_BODY: usize = 13 << 20;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// A request that has arrived, or whose body could not.
pub struct Arrival {
    pub head: Parts,
    pub peer: IpAddr,
    pub body: Outcome<Bytes>,
    pub form: Form,
}

pub fn header_of<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}

impl Portal {
    /// Without the portal's own path, which a proxy may or may not have taken off.
    fn path_of<'a>(&self, head: &'a Parts) -> &'a str {
        let path = head.uri.path();
        match path.strip_prefix(&self.url.path) {
            Some("") => "/",
            Some(rest) if rest.starts_with('/') => rest,
            _ => path,
        }
    }

    /// Another name that leads here belongs to a page that wants a browser to trust it.
    fn is_own_host(&self, head: &Parts) -> bool {
        let host = header_of(head, "host")
            .unwrap_or_default()
            .to_ascii_lowercase();
        let asked = site::PublicUrl {
            host,
            ..self.url.clone()
        };
        let own_port = if self.url.secure { ":443" } else { ":80" };
        // A tunnel may come in on any port.
        asked.is_loopback()
            || asked.host == self.address.to_string()
            || asked.host.strip_suffix(own_port).unwrap_or(&asked.host) == self.url.host
    }

    /// Scripts show tokens and browsers cookies, and neither counts in the other's place.
    fn key_of(&self, head: &Parts) -> Option<(KeyKind, Digest)> {
        let (kind, secret) = match is_for_scripts(self.path_of(head)) {
            true => {
                let (scheme, token) = header_of(head, "authorization")?.split_once(' ')?;
                (
                    KeyKind::Token,
                    scheme
                        .eq_ignore_ascii_case("bearer")
                        .then_some(token.trim())?,
                )
            }
            false => (KeyKind::Session, Cookie::Session.read(self, head)?),
        };
        Some((kind, Digest::of(&[secret.as_bytes()])))
    }

    fn route_of(&self, head: &Parts) -> Outcome<(&Route, Vec<(&str, String)>)> {
        let path = self.path_of(head);
        let method = if head.method == Method::HEAD {
            &Method::GET
        } else {
            &head.method
        };
        let mut routes = self.routes.iter().filter(|route| route.method == method);
        routes
            .find_map(|route| Some((route, route.matches(path)?)))
            .ok_or_else(|| match self.methods_of(path) {
                none if none.is_empty() => {
                    Problem::missing("there is no such page", "check its address")
                }
                methods => Problem::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    format!("this address does not take {method}"),
                    format!("use {methods}"),
                ),
            })
    }

    fn methods_of(&self, path: &str) -> String {
        let routes = self
            .routes
            .iter()
            .filter(|route| route.matches(path).is_some());
        routes
            .map(|route| route.method.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    }
}

fn is_for_scripts(path: &str) -> bool {
    path.starts_with("/api/") || path.starts_with("/metrics")
}

pub fn body_limit(portal: &Portal, head: &Parts) -> usize {
    let is_known = || {
        portal
            .door
            .identify(portal.key_of(head))
            .is_ok_and(|(_, bearer)| bearer.is_some())
    };
    match portal.route_of(head) {
        Ok((route, _)) if route.large && is_known() => LARGE_BODY,
        _ => SMALL_BODY,
    }
}

pub fn respond(portal: &Portal, arrival: Arrival) -> Response {
    let mut response = answer(portal, arrival)
        .with(header::CONTENT_SECURITY_POLICY, POLICY)
        .with(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .with(header::REFERRER_POLICY, "same-origin")
        .with(
            HeaderName::from_static("cross-origin-resource-policy"),
            "same-origin",
        );
    if !response.headers().contains_key(header::CACHE_CONTROL) {
        response = response.with(header::CACHE_CONTROL, "no-store");
    }
    response
}

fn answer(
    portal: &Portal,
    Arrival {
        head,
        peer,
        body,
        form,
    }: Arrival,
) -> Response {
    if !portal.is_own_host(&head) {
        return reply::bare(
            StatusCode::MISDIRECTED_REQUEST,
            "this is not the portal's name; an administrator can set url under [portal]",
        );
    }
    let (path, key) = (portal.path_of(&head), portal.key_of(&head));
    let (site, bearer) = match portal.door.identify(key) {
        Ok(found) => found,
        Err(refusal) => return reply::bare(StatusCode::SERVICE_UNAVAILABLE, &refusal.cause),
    };
    let forwarded = || {
        head.headers
            .get_all("x-forwarded-for")
            .iter()
            .next_back()?
            .to_str()
            .ok()?
            .rsplit(',')
            .next()?
            .trim()
            .parse()
            .ok()
    };
    let route = portal.route_of(&head);
    let mut visit = Visit {
        portal,
        head: &head,
        path,
        parts: route
            .as_ref()
            .map(|(_, parts)| parts.clone())
            .unwrap_or_default(),
        query: Form::decode(head.uri.query().unwrap_or_default().as_bytes()),
        form,
        body: body.clone().unwrap_or_default(),
        address: portal.proxied.then(forwarded).flatten().unwrap_or(peer),
        site,
        bearer,
        refused: None,
    };
    let admitted =
        route.and_then(|(route, _)| admit(&visit, route, key.is_some()).and(body).map(|_| route));
    let mut problem = match admitted.map(|route| {
        (
            route,
            check_origin(&visit).and_then(|()| (route.handler)(&visit)),
        )
    }) {
        Ok((_, Ok(response))) => return response,
        Ok((
            Route {
                form_page: Some(page),
                ..
            },
            Err(problem),
        )) => {
            visit.refused = Some(problem.refusal.clone());
            match page(&visit) {
                Ok(page) => return page.with_status(problem.status),
                Err(_) => problem,
            }
        }
        Ok((_, Err(problem))) | Err(problem) => problem,
    };
    if problem.refusal.kind == RefusalKind::Project && head.method.is_safe() {
        problem.status = StatusCode::NOT_FOUND;
    }
    explain(&visit, &problem)
}

fn admit(visit: &Visit, route: &Route, has_key: bool) -> Outcome<()> {
    let denied =
        |cause: String, remedy: &str| Err(Problem::new(StatusCode::FORBIDDEN, cause, remedy));
    match (&visit.bearer, route.rule) {
        (None, _) if is_for_scripts(visit.path) && has_key => {
            visit
                .portal
                .attempts
                .count(Counted::Keys(visit.address), Instant::now())?;
            Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "that token is unknown, revoked or too old",
                "make another with `hpcsite token add`",
            ))
        }
        (_, Rule::Public) => Ok(()),
        (None, Rule::Token(_)) => Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "this needs a token",
            "make one with `hpcsite token add`, and send it as Authorization: Bearer TOKEN",
        )),
        (None, _) => Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "you are not signed in",
            "sign in",
        )),
        (Some(bearer), Rule::Token(scope)) if !bearer.key.scopes.contains(&scope) => denied(
            format!("this token lacks the scope {}", scope.name()),
            "make one that has it",
        ),
        (Some(bearer), rule) if !rule.admits(&bearer.me) => denied(
            "this page is for the centre's staff".to_owned(),
            "ask an administrator",
        ),
        (Some(_), _) => Ok(()),
    }
}

/// A form counts only if one of the portal's own pages made it, for this very browser.
fn check_origin(visit: &Visit) -> Outcome<()> {
    if visit.head.method.is_safe() || is_for_scripts(visit.path) {
        return Ok(());
    }
    let is_foreign = header_of(visit.head, "sec-fetch-site")
        .is_some_and(|site| !matches!(site, "same-origin" | "none"));
    // Digests are compared, so the time that it takes gives nothing away.
    let digest = |token: &str| Digest::of(&[token.as_bytes()]);
    match visit
        .form_token()
        .filter(|token| digest(token) == digest(visit.form.text("csrf")))
    {
        Some(_) if !is_foreign => Ok(()),
        _ => Err(Problem::new(
            StatusCode::FORBIDDEN,
            "this form is from another site, or from an earlier sign-in",
            "if it is yours, check it and send it again",
        )),
    }
}

fn explain(visit: &Visit, problem: &Problem) -> Response {
    let response = match is_for_scripts(visit.path) {
        true => reply::json(&problem.refusal).map(|response| response.with_status(problem.status)),
        false => pages::problem(visit, problem),
    };
    let response = response.unwrap_or_else(|_| reply::bare(problem.status, &problem.refusal.cause));
    match problem.status {
        StatusCode::UNAUTHORIZED if is_for_scripts(visit.path) => {
            response.with(header::WWW_AUTHENTICATE, "Bearer")
        }
        StatusCode::METHOD_NOT_ALLOWED => {
            response.with(header::ALLOW, &visit.portal.methods_of(visit.path))
        }
        StatusCode::TOO_MANY_REQUESTS => response.with(header::RETRY_AFTER, "600"),
        _ => response,
    }
}
