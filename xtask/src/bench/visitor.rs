//! Someone who has signed in to the portal, and asks for pages over one connection.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ureq::Agent;

use crate::centre::Centre;

pub struct Visitor {
    agent: Agent,
    portal: String,
    cookie: String,
}

/// How long a page took to arrive whole, and its bytes.
pub struct Visit {
    pub time: Duration,
    pub size: u64,
}

fn agent() -> Agent {
    let config = Agent::config_builder().max_redirects(0).proxy(None);
    config.build().into()
}

impl Visitor {
    pub fn sign_in(centre: &Centre, user: &str) -> Result<Visitor> {
        let link = centre.shell.ok(&format!("hpcsite login --user {user}"))?;
        let agent = agent();
        let response = agent.get(link).call()?;
        let cookie = response.headers().get("set-cookie");
        let cookie = cookie.context("the link gave no cookie")?.to_str()?;
        Ok(Visitor {
            agent,
            portal: centre.portal()?,
            cookie: cookie.split(';').take(1).collect(),
        })
    }

    /// The same person, on a connection of their own.
    pub fn another(&self) -> Visitor {
        Visitor {
            agent: agent(),
            portal: self.portal.clone(),
            cookie: self.cookie.clone(),
        }
    }

    pub fn visit(&self, path: &str) -> Result<Visit> {
        let began = Instant::now();
        let size = self.read(path)?.len() as u64;
        let time = began.elapsed();
        Ok(Visit { time, size })
    }

    /// The id at the top of their own history.
    pub fn first_job(&self) -> Result<String> {
        let page = self.read("/jobs")?;
        let (_, rest) = page
            .split_once("href=\"/jobs/")
            .context("no job is listed")?;
        Ok(rest.split('"').take(1).collect())
    }

    fn read(&self, path: &str) -> Result<String> {
        let request = self.agent.get(format!("{}{path}", self.portal));
        let response = request.header("cookie", &self.cookie).call();
        let mut response = response.with_context(|| path.to_owned())?;
        ensure!(response.status() == 200, "{path}: {}", response.status());
        Ok(response.body_mut().read_to_string()?)
    }
}
