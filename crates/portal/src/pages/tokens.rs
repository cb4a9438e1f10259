//! Someone's own page: their roles, their tokens, and signing out.

use askama::Template;
use protocol::{AddToken, GetTokens, KeyView, Me, RevokeToken, Scope, Secret};

use super::shown::Clipped;
use crate::reply::Outcome;
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "account.html")]
struct Account<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    tokens: Vec<KeyView>,
    /// Shown this once.
    fresh: Option<Secret>,
}

impl Account<'_> {
    fn is_ticked(&self, scope: &Scope) -> bool {
        match self.v.refused {
            Some(_) => self.v.form.all("scope").any(|name| name == scope.name()),
            None => *scope == Scope::Read,
        }
    }
}

fn show(v: &Visit, fresh: Option<Secret>) -> Outcome {
    let (me, mut tokens) = (v.me()?, v.call(GetTokens)?);
    tokens.retain(|token| token.user == me.user);
    v.page(
        "Your account",
        &Account {
            v,
            me,
            tokens,
            fresh,
        },
    )
}

pub fn page(v: &Visit) -> Outcome {
    show(v, None)
}

pub fn add(v: &Visit) -> Outcome {
    let secret = Secret::new()?;
    v.call(AddToken {
        digest: secret.digest(),
        name: v.form.text("name").to_owned(),
        scopes: v
            .form
            .all("scope")
            .map(str::parse)
            .collect::<Result<_, _>>()?,
        lifetime: v.form.required("lasts", "how long it lasts")?,
    })?;
    show(v, Some(secret))
}

pub fn revoke(v: &Visit) -> Outcome {
    v.call(RevokeToken {
        id: v.parsed("id")?,
    })?;
    v.done("/account", "The token is revoked.")
}
