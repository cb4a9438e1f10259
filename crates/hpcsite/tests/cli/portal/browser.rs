//! As much of a browser, and of a script, as the tests need.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::harness::{Centre, SMALL_SITE};

/// [`SMALL_SITE`] with staff, none of whom has an account.
pub fn staffed_site() -> String {
    SMALL_SITE.replace(
        "[site]",
        "[site]\nadmins = \"the.admin\"\nsupport = \"the.support\"\nreviewers = \"the.reviewer\"",
    )
}

#[derive(Clone)]
pub struct Browser {
    pub address: String,
    pub cookies: BTreeMap<String, String>,
    /// Sent with every request.
    pub headers: BTreeMap<&'static str, String>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Answer {
    fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        let pairs = self.head.lines().filter_map(|line| line.split_once(": "));
        pairs
            .filter(move |(key, _)| *key == name)
            .map(|(_, value)| value)
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers(name).next().unwrap_or_default()
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Answer {
        assert_eq!(self.status, status, "{}\n{}", self.head, self.body);
        self
    }

    #[track_caller]
    pub fn has(self, text: &str) -> Answer {
        assert!(
            self.body.contains(text),
            "{text:?} is not in:\n{}",
            self.body
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect(&self.body)
    }

    /// The value of the first field or button with this name.
    #[track_caller]
    pub fn value(&self, name: &str) -> String {
        let (_, rest) = self
            .body
            .split_once(&format!("name=\"{name}\" value=\""))
            .expect(&self.body);
        rest.split('"').next().unwrap().to_owned()
    }
}

impl Browser {
    /// One that has not signed in.
    pub fn at(centre: &Centre) -> Browser {
        let url = centre.json(&["status"])["portal"]
            .as_str()
            .unwrap()
            .to_owned();
        Browser::to(url.trim_start_matches("http://"))
    }

    pub fn to(address: &str) -> Browser {
        Browser {
            address: address.to_owned(),
            cookies: BTreeMap::new(),
            headers: [("Host", address.to_owned())].into(),
        }
    }

    pub fn of(centre: &Centre, user: &str) -> Browser {
        let mut browser = Browser::at(centre);
        browser.get(&link(centre, &["--user", user])).is(303);
        browser
    }

    /// A script with a token that this browser's user makes.
    pub fn script(&mut self, scopes: &[&str]) -> Browser {
        let mut fields = vec![("name", "test"), ("lasts", "7d")];
        fields.extend(scopes.iter().map(|&scope| ("scope", scope)));
        let page = self.post("/account/tokens", &fields).is(200).body;
        let token = &page.split_once("id=\"token\">").unwrap().1[..64];
        Browser::to(&self.address).with("Authorization", &format!("Bearer {token}"))
    }

    pub fn with(&self, header: &'static str, value: &str) -> Browser {
        let mut other = self.clone();
        other.headers.insert(header, value.to_owned());
        other
    }

    pub fn send(&mut self, method: &str, path: &str, kind: &str, body: &[u8]) -> Answer {
        let cookies: Vec<_> = self
            .cookies
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let headers: String = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let head = format!(
            "{method} {path} HTTP/1.1\r\n{headers}Cookie: {}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
            cookies.join("; "),
            body.len()
        );
        let (mut stream, mut text) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let answer = Answer {
            status: head[9..12].parse().unwrap(),
            head: head.to_owned(),
            body: body.to_owned(),
        };
        for cookie in answer.headers("set-cookie") {
            let (name, value) = cookie.split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.to_owned(), value.to_owned());
        }
        answer
    }

    pub fn get(&mut self, path: &str) -> Answer {
        self.send("GET", path, "text/plain", b"")
    }

    /// Sends just these fields.
    pub fn post_bare(&mut self, path: &str, fields: &[(&str, &str)]) -> Answer {
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish();
        self.send(
            "POST",
            path,
            "application/x-www-form-urlencoded",
            body.as_bytes(),
        )
    }

    /// Sends a form as one of the portal's own pages would.
    pub fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Answer {
        let (csrf, once) = (
            self.get("/account").value("csrf"),
            fastrand::u64(..).to_string(),
        );
        self.post_bare(
            path,
            &[fields, &[("csrf", &csrf), ("once", &once)]].concat(),
        )
    }

    /// Sends a form that must be taken, and goes where it leads.
    #[track_caller]
    pub fn submit(&mut self, path: &str, fields: &[(&str, &str)]) -> Answer {
        let taken = self.post(path, fields).is(303);
        self.get(taken.header("location")).is(200)
    }

    /// `line` is a method and a path of the API.
    pub fn call(&mut self, line: &str, body: Value) -> Answer {
        let (method, path) = line.split_once(' ').unwrap();
        self.send(
            method,
            &format!("/api/v1{path}"),
            "application/json",
            body.to_string().as_bytes(),
        )
    }

    #[track_caller]
    pub fn read(&mut self, path: &str) -> Value {
        self.get(&format!("/api/v1{path}")).is(200).json()
    }
}

/// The path of a new one-time link.
pub fn link(centre: &Centre, options: &[&str]) -> String {
    let url = centre.ok(&[&["login"], options].concat());
    url[url.find("/login/").unwrap()..].trim().to_owned()
}
