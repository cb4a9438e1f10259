//! The catalogue of modules, and their use.

use protocol::Scope::{Read, Tickets};
use protocol::{GetSoftwareUse, RequestSoftware, SearchSoftware};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Endpoint, Limit, endpoint, paging};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// Names, commands or words of a description.
    #[serde(default)]
    search: String,
    after: Option<u64>,
    limit: Option<Limit>,
}

#[rustfmt::skip]
pub fn endpoints() -> Vec<Endpoint> {
    vec![
        endpoint("GET /software", Read, "Search the modules",
            |v, Search { search, after, limit }| v.call(SearchSoftware { query: search, paging: paging(after, limit) })),
        endpoint("GET /software/use", Read, "Who loads which modules, and which nobody does",
            |v, get: GetSoftwareUse| v.call(get)),
        endpoint("POST /software/requests", Tickets, "Ask for software, which opens a ticket",
            |v, ask: RequestSoftware| v.call(ask)),
    ]
}
