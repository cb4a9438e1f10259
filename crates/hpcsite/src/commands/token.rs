//! `token`: keys to the API, for scripts.

use protocol::{AddToken, GetTokens, RevokeToken, Scope, Secret};
use site::Seconds;

use super::Global;
use crate::client::Client;
use crate::failure::Outcome;
use crate::output;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Make a token and print it, this once
    #[command(aliases = ["create", "new"])]
    Add {
        /// What it is for
        name: String,
        /// What it may do: read, jobs, projects, money, admin or metrics; repeat it, or use commas
        #[arg(long, value_delimiter = ',', default_value = "read")]
        scope: Vec<Scope>,
        /// How long it lasts
        #[arg(long, value_name = "TIME", default_value = "90d")]
        lasts: Seconds,
    },
    /// List your tokens or, for an administrator, everyone's
    List,
    /// End a token at once
    Revoke {
        /// Its number, from `token list`
        id: u64,
    },
}

pub fn main(global: &Global, command: Command) -> Outcome {
    let mut client = Client::connect()?;
    let zone = client.zone()?;
    match command {
        Command::Add { name, scope, lasts } => {
            let secret = Secret::new()?;
            let key = client.call(AddToken {
                digest: secret.digest(),
                name,
                scopes: scope,
                lifetime: lasts,
            })?;
            output::report(
                global.json,
                &portal::NewToken::new(&secret, key),
                |out, new| {
                    output::note(format_args!(
                        "Token {} lasts until {}. It is not shown again.",
                        new.key.id,
                        new.key.expires.show(&zone)
                    ));
                    writeln!(out, "{}", new.token)
                },
            )
        }
        Command::List => output::report(global.json, &client.call(GetTokens)?, |out, tokens| {
            let rows = tokens.iter().map(|token| {
                let scopes: Vec<_> = token.scopes.iter().map(|scope| scope.name()).collect();
                [
                    token.id.to_string(),
                    token.user.to_string(),
                    scopes.join(","),
                    token.expires.show(&zone),
                    token.name.clone(),
                ]
            });
            output::table(out, [">Token", "User", "Scopes", "Expires", "Name"], rows)
        }),
        Command::Revoke { id } => {
            client.call(RevokeToken { id })?;
            output::report(
                global.json,
                &serde_json::json!({ "revoked": id }),
                |out, _| writeln!(out, "Token {id} is revoked."),
            )
        }
    }
}
