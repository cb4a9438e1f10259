//! People, their tokens, and the log of what they changed.

use hyper::StatusCode;
use protocol::Scope::{Admin, Read};
use protocol::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Seconds, Time, UserName};

use super::{Endpoint, Limit, Nothing, Paged, endpoint, paging};
use crate::reply::{Outcome, Problem};
use crate::visit::Visit;

#[derive(Serialize, JsonSchema)]
pub struct NewToken {
    /// The secret, which is not shown again.
    pub token: String,
    #[serde(flatten)]
    pub key: KeyView,
}

impl NewToken {
    pub fn new(secret: &Secret, key: KeyView) -> NewToken {
        NewToken {
            token: secret.reveal().to_owned(),
            key,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wanted {
    name: String,
    scopes: Vec<Scope>,
    lifetime_s: Seconds,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Changes {
    /// Without it, only staff may ask.
    project: Option<String>,
    user: Option<UserName>,
    /// The `next` of the page before.
    after: Option<u64>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Leave {
    /// Only say what would change.
    #[serde(default)]
    dry_run: bool,
}

fn add_token(
    visit: &Visit,
    Wanted {
        name,
        scopes,
        lifetime_s,
    }: Wanted,
) -> Outcome<NewToken> {
    let within = |own: &KeyView| {
        scopes.iter().all(|scope| own.scopes.contains(scope))
            && Time::now() + lifetime_s <= own.expires
    };
    if !visit
        .bearer
        .as_ref()
        .is_some_and(|bearer| within(&bearer.key))
    {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "a token cannot make one that does more or lasts longer",
            "ask for less, or use `hpcsite token add`",
        ));
    }
    let secret = Secret::new()?;
    let key = visit.call(AddToken {
        digest: secret.digest(),
        name,
        scopes,
        lifetime: lifetime_s,
    })?;
    Ok(NewToken::new(&secret, key))
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        endpoint(
            "GET /me",
            Read,
            "Whose token this is, and their roles",
            |visit, Nothing {}| visit.call(WhoAmI),
        ),
        endpoint(
            "GET /changes",
            Read,
            "Who changed what, newest first",
            |visit,
             Changes {
                 project,
                 user,
                 after,
                 limit,
             }| {
                visit.call(GetChanges {
                    project,
                    user,
                    paging: paging(after, limit),
                })
            },
        ),
        endpoint(
            "POST /people/{user}/leave",
            Admin,
            "Take someone who leaves out of everything",
            |visit, Leave { dry_run }| {
                visit.call(RemovePerson {
                    user: visit.parsed("user")?,
                    dry_run,
                })
            },
        ),
        endpoint(
            "GET /tokens",
            Read,
            "Your tokens or, for an administrator, everyone's",
            |visit, Paged { after, limit }| Ok(paging(after, limit).of(visit.call(GetTokens)?)),
        ),
        endpoint(
            "POST /tokens",
            Admin,
            "Make a token that does no more than this one",
            add_token,
        ),
        endpoint(
            "DELETE /tokens/{id}",
            Admin,
            "Revoke a token",
            |visit, Nothing {}| {
                visit
                    .call(RevokeToken {
                        id: visit.parsed("id")?,
                    })
                    .map(Nothing::from)
            },
        ),
    ]
}
