//! The API. Each endpoint is declared once, and gives both its route and its part of the OpenAPI
//! document, so the two cannot differ.

mod desk;
mod jobs;
mod machine;
mod money;
mod numbers;
mod openapi;
mod outreach;
mod people;
mod projects;
mod software;

use hyper::{Method, StatusCode};
use protocol::{Operation, Paging, Scope};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::people::NewToken;
use crate::gate::header_of;
use crate::reply::{self, Outcome, Problem};
use crate::route::{Route, Rule};
use crate::visit::Visit;

const ROOT: &str = "/api/v1";

type Describe = fn(&mut SchemaGenerator) -> Schema;

struct Endpoint {
    route: Route,
    summary: &'static str,
    /// The query of a GET, and otherwise the body.
    input: Describe,
    output: Describe,
}

/// For an endpoint that takes or gives nothing.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

impl From<()> for Nothing {
    fn from((): ()) -> Nothing {
        Nothing {}
    }
}

/// The query of a list that has no filters.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Paged {
    /// The `next` of the page before.
    after: Option<u64>,
    limit: Option<Limit>,
}

/// The most items on a page; by default 50.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
#[schemars(inline, extend("minimum" = 1, "maximum" = Paging::LARGEST))]
struct Limit(u32);

impl TryFrom<u32> for Limit {
    type Error = String;

    fn try_from(limit: u32) -> Result<Limit, String> {
        let fits = (1..=Paging::LARGEST).contains(&limit);
        fits.then_some(Limit(limit))
            .ok_or_else(|| format!("limit is from 1 to {}", Paging::LARGEST))
    }
}

fn paging(after: Option<u64>, limit: Option<Limit>) -> Paging {
    Paging {
        after,
        limit: limit.map_or(Paging::default().limit, |Limit(limit)| limit),
    }
}

/// `line` is a method and a path, such as `GET /jobs`.
fn endpoint<In, Out>(
    line: &str,
    scope: Scope,
    summary: &'static str,
    run: fn(&Visit, In) -> Outcome<Out>,
) -> Endpoint
where
    In: DeserializeOwned + JsonSchema + 'static,
    Out: Serialize + JsonSchema + 'static,
{
    let (method, path) = line.split_once(' ').unwrap_or_default();
    let route = Route {
        method: method.parse().unwrap_or_default(),
        path: format!("{ROOT}{path}"),
        rule: Rule::Token(scope),
        handler: Box::new(move |visit| reply::json(&run(visit, input(visit)?)?)),
        form_page: None,
        large: false,
    };
    Endpoint {
        route,
        summary,
        input: In::json_schema,
        output: SchemaGenerator::subschema_for::<Out>,
    }
}

impl Endpoint {
    fn large(self) -> Endpoint {
        Endpoint {
            route: self.route.large(),
            ..self
        }
    }

    fn moves_money(&self) -> bool {
        self.route.rule == Rule::Token(Scope::Money)
    }
}

fn input<In: DeserializeOwned>(visit: &Visit) -> Outcome<In> {
    let malformed = |what: &str, error: &dyn std::fmt::Display| {
        Problem::new(
            StatusCode::BAD_REQUEST,
            format!("cannot read the {what}: {error}"),
            format!("{ROOT}/openapi.json describes it"),
        )
    };
    let query = visit.head.uri.query().unwrap_or_default();
    if matches!(visit.head.method, Method::GET | Method::HEAD) {
        return serde_urlencoded::from_str(query).map_err(|error| malformed("query", &error));
    }
    let body = if visit.body.is_empty() {
        b"{}"
    } else {
        visit.body.trim_ascii_start()
    };
    match (query, body) {
        // Serde would also take a list, for the fields in their order.
        ("", [b'{', ..]) => {
            let text = str::from_utf8(body).map_err(|error| malformed("body", &error))?;
            let plain = numbers::plainly(text);
            serde_json::from_str(
                &plain.map_err(|error| Problem::invalid(error.cause, error.remedy))?,
            )
            .map_err(|error| malformed("body", &error))
        }
        ("", _) => Err(malformed("body", &"it is not a JSON object")),
        _ => Err(malformed("query", &"this takes none")),
    }
}

impl Visit<'_> {
    /// For whatever moves money, so that a request that is sent again does not move it again.
    fn pay<O: Operation>(&self, operation: O) -> Outcome<O::Reply> {
        match header_of(self.head, "idempotency-key") {
            Some(key) => self.call_once(key, &self.body, operation),
            None => Err(Problem::new(
                StatusCode::BAD_REQUEST,
                "this moves money, and has no Idempotency-Key header",
                "send a new random one, and the same one if you must try again",
            )),
        }
    }
}

fn endpoints() -> impl Iterator<Item = (&'static str, Endpoint)> {
    let groups = [
        ("jobs", jobs::endpoints()),
        ("projects", projects::endpoints()),
        ("money", money::endpoints()),
        ("people", people::endpoints()),
        ("surveys and courses", outreach::endpoints()),
        ("desk", desk::endpoints()),
        ("software", software::endpoints()),
        ("machine", machine::endpoints()),
    ];
    groups
        .into_iter()
        .flat_map(|(tag, group)| group.into_iter().map(move |endpoint| (tag, endpoint)))
}

pub fn routes() -> Vec<Route> {
    let document = Route::get(&format!("{ROOT}/openapi.json"), Rule::Public, |visit| {
        reply::json(&openapi::document(&visit.portal.url.path))
    });
    endpoints()
        .map(|(_, endpoint)| endpoint.route)
        .chain([document])
        .collect()
}
