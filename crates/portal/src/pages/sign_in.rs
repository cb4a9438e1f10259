//! Signing in by a link, a password or a provider, and signing out.

use std::io::Write;
use std::time::Instant;

use askama::Template;
use hyper::{Method, StatusCode};
use protocol::{Digest, KeyView, Refusal, Secret};
use signin::Attempt;
use site::{Seconds, Time};

use crate::attempts::Counted;
use crate::reply::{self, Outcome, Problem};
use crate::visit::{Cookie, Visit, form_token};

#[derive(Template)]
#[template(path = "sign-in.html")]
struct SignIn<'a> {
    v: &'a Visit<'a>,
    token: String,
    provider: Option<&'a str>,
}

impl From<signin::Error> for Problem {
    fn from(error: signin::Error) -> Problem {
        match error {
            signin::Error::Refused(cause) => Problem::new(
                StatusCode::FORBIDDEN,
                cause,
                "try again, or ask an administrator",
            ),
            signin::Error::Broken(cause) => {
                let _ = writeln!(
                    std::io::stderr(),
                    "{:.0} a sign-in failed: {}",
                    jiff::Timestamp::now(),
                    site::text::printable(&cause)
                );
                Problem::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the identity provider could not confirm who you are",
                    "try again; the centre's log tells an administrator why",
                )
            }
        }
    }
}

fn not_offered() -> Problem {
    Problem::missing(
        "this centre does not offer that way of signing in",
        "run `hpcsite login`",
    )
}

pub fn page(v: &Visit) -> Outcome {
    if v.bearer.is_some() {
        return Ok(v.go_to("/"));
    }
    let secret = match v.cookie(Cookie::Attempt) {
        Some(secret) => secret,
        None => Secret::new()?.reveal().to_owned(),
    };
    let provider = v
        .portal
        .provider
        .as_ref()
        .and(v.site.portal.oidc.as_ref())
        .map(|oidc| oidc.label.as_str());
    let page = v.page(
        "Sign in",
        &SignIn {
            v,
            token: form_token(&secret),
            provider,
        },
    )?;
    Ok(v.set_cookie(page, Cookie::Attempt, &secret, Seconds::DAY))
}

/// Gives the browser a new secret, if `open` makes a sign-in of it.
fn enter(v: &Visit, open: impl FnOnce(Digest) -> Result<KeyView, Refusal>) -> Outcome {
    let secret = Secret::new()?;
    let key = open(secret.digest())?;
    // Any other start would let a browser read it as another site's address.
    let is_own = |path: &String| {
        path.strip_prefix('/')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase()))
    };
    let response = v.go_to(
        &v.cookie(Cookie::Next)
            .filter(is_own)
            .unwrap_or("/".to_owned()),
    );
    let response = v.set_cookie(
        response,
        Cookie::Session,
        secret.reveal(),
        key.expires.since(Time::now()),
    );
    Ok([Cookie::Next, Cookie::Attempt]
        .into_iter()
        .fold(response, |response, spent| {
            v.set_cookie(response, spent, "", Seconds::ZERO)
        }))
}

pub fn with_link(v: &Visit) -> Outcome {
    // A program that only checks links must not use this one up.
    if v.head.method == Method::HEAD {
        return Ok(v.go_to("/login"));
    }
    let link = Digest::of(&[v.part("secret").as_bytes()]);
    enter(v, |session| v.portal.door.redeem(link, session)).or_else(|problem| {
        v.portal
            .attempts
            .count(Counted::Keys(v.address), Instant::now())?;
        Err(problem)
    })
}

pub fn with_password(v: &Visit) -> Outcome {
    let directory = v.portal.directory.as_ref().ok_or_else(not_offered)?;
    let name = v.form.text("name");
    let counted = [
        Counted::Passwords(v.address),
        Counted::Name(name.to_lowercase().chars().take(256).collect()),
    ];
    counted
        .iter()
        .try_for_each(|what| v.portal.attempts.count(what.clone(), Instant::now()))?;
    let verified = directory.verify(name, v.form.typed("password").unwrap_or_default());
    if !matches!(verified, Err(signin::Error::Refused(_))) {
        counted
            .iter()
            .for_each(|what| v.portal.attempts.forgive(what));
    }
    let user = verified?;
    enter(v, |session| v.portal.door.admit(user, session))
}

pub fn to_provider(v: &Visit) -> Outcome {
    let (provider, secret) = (
        v.portal.provider.as_ref().ok_or_else(not_offered)?,
        Secret::new()?,
    );
    let there = reply::see_other(&provider.begin(&Attempt(secret.reveal()))?);
    Ok(v.set_cookie(there, Cookie::Attempt, secret.reveal(), Seconds(900)))
}

pub fn from_provider(v: &Visit) -> Outcome {
    let provider = v.portal.provider.as_ref().ok_or_else(not_offered)?;
    let refused = |cause: &str| Problem::from(signin::Error::Refused(cause.to_owned()));
    let secret = v
        .cookie(Cookie::Attempt)
        .ok_or_else(|| refused("this sign-in was begun in another browser, or too long ago"))?;
    let code = v
        .query
        .given("code")
        .ok_or_else(|| refused("the provider did not sign you in"))?;
    let counted = Counted::Passwords(v.address);
    v.portal.attempts.count(counted.clone(), Instant::now())?;
    let user = provider.finish(&Attempt(&secret), v.query.text("state"), code)?;
    v.portal.attempts.forgive(&counted);
    enter(v, |session| v.portal.door.admit(user, session))
}

pub fn out(v: &Visit) -> Outcome {
    let secret = v.cookie(Cookie::Session).unwrap_or_default();
    v.portal.door.sign_out(Digest::of(&[secret.as_bytes()]))?;
    Ok(v.set_cookie(
        v.done("/login", "You have signed out.")?,
        Cookie::Session,
        "",
        Seconds::ZERO,
    ))
}
