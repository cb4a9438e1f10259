//! One request, as a route sees it.

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

use centre::daemon::Bearer;
use hyper::body::Bytes;
use hyper::http::request::Parts;
use hyper::{StatusCode, header};
use jiff::tz::TimeZone;
use protocol::{Digest, GetProjects, Me, Once, Operation, ProjectView, Refusal};
use site::text::quoted;
use site::{Seconds, Site};

use crate::Portal;
use crate::form::Form;
use crate::reply::{Headers, Outcome, Problem, Response};

pub struct Visit<'a> {
    pub portal: &'a Portal,
    pub head: &'a Parts,
    /// Below the portal's own.
    pub path: &'a str,
    /// The parts of the path that vary, by name.
    pub parts: Vec<(&'a str, String)>,
    pub query: Form,
    pub form: Form,
    pub body: Bytes,
    pub address: IpAddr,
    pub site: Arc<Site>,
    pub bearer: Option<Bearer>,
    /// Why the form that was sent is being shown again.
    pub refused: Option<Refusal>,
}

#[derive(Clone, Copy)]
pub enum Cookie {
    Session,
    /// The secret of a sign-in that is under way.
    Attempt,
    /// The page to go on to after signing in.
    Next,
    /// What the last form did, for the next page to say.
    Done,
}

impl Cookie {
    /// Browsers share cookies between a host's ports, and a host may have several centres.
    fn name(self, portal: &Portal) -> String {
        let purpose = ["session", "attempt", "next", "done"][self as usize];
        let prefix = if portal.url.secure { "__Secure-" } else { "" };
        format!("{prefix}hpcsite-{}-{purpose}", portal.address.port())
    }

    pub fn read<'a>(self, portal: &Portal, head: &'a Parts) -> Option<&'a str> {
        let (name, lines) = (self.name(portal), head.headers.get_all(header::COOKIE));
        crate::cookies::find(
            lines.into_iter().filter_map(|line| line.to_str().ok()),
            &name,
        )
    }
}

impl Visit<'_> {
    fn bearer(&self) -> Outcome<&Bearer> {
        self.bearer.as_ref().ok_or_else(|| {
            Problem::new(StatusCode::UNAUTHORIZED, "you are not signed in", "sign in")
        })
    }

    pub fn me(&self) -> Outcome<&Me> {
        Ok(&self.bearer()?.me)
    }

    pub fn zone(&self) -> &TimeZone {
        &self.site.timezone
    }

    pub fn call<O: Operation>(&self, operation: O) -> Outcome<O::Reply> {
        Ok(self.portal.door.call(&self.bearer()?.person, operation)?)
    }

    /// Makes a change at most once for `key`. What was asked is told by `asked` and the path.
    pub fn call_once<O: Operation>(
        &self,
        key: &str,
        asked: &[u8],
        operation: O,
    ) -> Outcome<O::Reply> {
        let fingerprint = Digest::of(&[
            self.head.method.as_str().as_bytes(),
            self.path.as_bytes(),
            asked,
        ]);
        let reply = self.call(Once {
            key: key.to_owned(),
            fingerprint,
            request: operation.into(),
        })?;
        O::reply(reply)
            .ok_or_else(|| Problem::internal("the stored answer is of another operation"))
    }

    /// A part of the path.
    pub fn part(&self, name: &str) -> &str {
        self.parts
            .iter()
            .find(|(known, _)| *known == name)
            .map_or("", |(_, value)| value)
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Outcome<T> {
        let text = self.part(name);
        text.parse().map_err(|_| {
            Problem::missing(
                format!("{} is not a valid {name}", quoted(text)),
                "check the address",
            )
        })
    }

    /// The project that the path names.
    pub fn project(&self) -> Outcome<ProjectView> {
        let found = self.call(GetProjects::named(self.part("project")))?.pop();
        found.ok_or_else(|| Problem::missing("there is no such project", "check the address"))
    }

    pub fn cookie(&self, cookie: Cookie) -> Option<String> {
        let value = cookie.read(self.portal, self.head)?;
        Some(
            percent_encoding::percent_decode_str(value)
                .decode_utf8_lossy()
                .into_owned(),
        )
    }

    /// A lifetime of zero removes it.
    pub fn set_cookie(
        &self,
        response: Response,
        cookie: Cookie,
        value: &str,
        Seconds(lifetime): Seconds,
    ) -> Response {
        let (name, url) = (cookie.name(self.portal), &self.portal.url);
        let value =
            percent_encoding::utf8_percent_encode(value, percent_encoding::NON_ALPHANUMERIC);
        let (path, secure) = (
            if url.path.is_empty() { "/" } else { &url.path },
            if url.secure { "; Secure" } else { "" },
        );
        response.with(
            header::SET_COOKIE,
            &format!(
                "{name}={value}; Path={path}; Max-Age={lifetime}; HttpOnly; SameSite=Lax{secure}"
            ),
        )
    }

    /// What this browser's forms must carry. No other site can know it.
    pub fn form_token(&self) -> Option<String> {
        let cookie = if self.bearer.is_some() {
            Cookie::Session
        } else {
            Cookie::Attempt
        };
        self.cookie(cookie).map(|secret| form_token(&secret))
    }
}

pub fn form_token(secret: &str) -> String {
    Digest::of(&[b"form", secret.as_bytes()]).to_string()
}
