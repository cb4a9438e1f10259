//! The OpenAPI 3.1 document.

use hyper::Method;
use protocol::Refusal;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::{Endpoint, ROOT, endpoints};
use crate::route::Rule;

const ABOUT: &str = "Times are Unix seconds, and amounts are exact decimals. A token never allows more than its owner's role does. \
    A list gives `next` until its last page: send it back as `after`.";

const REFUSALS: [(&str, &str); 10] = [
    ("400", "The request is malformed"),
    ("401", "There is no valid token"),
    (
        "403",
        "The token's scopes or its owner's role do not allow it",
    ),
    ("404", "There is no such thing that the caller can see"),
    ("408", "The request did not arrive whole"),
    ("409", "It is at odds with the present state"),
    ("413", "The body is too large"),
    ("422", "The centre refuses it, and says why"),
    ("429", "There have been too many wrong tokens"),
    ("503", "The store or Slurm cannot be used just now"),
];

/// `base` is the portal's own path.
pub fn document(base: &str) -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let mut paths = json!({});
    for (tag, endpoint) in endpoints() {
        let (path, method) = (
            endpoint.route.path.trim_start_matches(ROOT),
            endpoint.route.method.as_str().to_lowercase(),
        );
        paths[path][&method] = operation(tag, &format!("{method}{path}"), &endpoint, &mut schemas);
    }
    let refusal = schemas.subschema_for::<Refusal>();
    let responses: Map<_, _> = REFUSALS
        .iter()
        .map(|(status, about)| (format!("E{status}"), response(about, json!(refusal))))
        .collect();
    let mut document = json!({
        "openapi": "3.1.0",
        "info": { "title": "hpcsite", "version": "1", "description": ABOUT },
        "servers": [{ "url": format!("{base}{ROOT}") }],
        "paths": paths,
        "components": {
            "schemas": schemas.take_definitions(true),
            "responses": responses,
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer", "description": "From `hpcsite token add`" } },
        },
    });
    bound_integers(&mut document);
    document
}

/// A `format` is only a remark, so each integer's range is spelt out.
fn bound_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(bound_integers),
        Value::Object(schema) => {
            schema.values_mut().for_each(bound_integers);
            let (least, most): (i64, u64) = match schema.get("format").and_then(Value::as_str) {
                Some("int32") => (i32::MIN.into(), i32::MAX as u64),
                Some("int64") => (i64::MIN, i64::MAX as u64),
                Some("uint32") => (0, u32::MAX.into()),
                Some("uint64" | "uint") => (0, u64::MAX),
                _ => return,
            };
            schema.entry("minimum").or_insert(least.into());
            schema.entry("maximum").or_insert(most.into());
        }
        _ => {}
    }
}

fn response(about: &str, schema: Value) -> Value {
    json!({ "description": about, "content": { "application/json": { "schema": schema } } })
}

fn operation(tag: &str, line: &str, endpoint: &Endpoint, schemas: &mut SchemaGenerator) -> Value {
    let input = (endpoint.input)(schemas).to_value();
    let fields = input["properties"].as_object().cloned().unwrap_or_default();
    let required = input["required"].as_array().cloned().unwrap_or_default();
    let in_path = line
        .split('/')
        .filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = in_path
        .map(
            |name| json!({ "name": name, "in": "path", "required": true, "schema": of_path(name) }),
        )
        .collect();
    if endpoint.moves_money() {
        let about = "A request that comes again with the same key, within 90 days, gets the first answer and changes nothing";
        parameters.push(json!({ "name": "Idempotency-Key", "in": "header", "required": true, "description": about, "schema": { "type": "string", "pattern": "^[!-~]{1,255}$" } }));
    }
    let mut responses = json!({ "200": response("Done", json!((endpoint.output)(schemas))) });
    for (status, _) in REFUSALS {
        responses[status] = json!({ "$ref": format!("#/components/responses/E{status}") });
    }
    let scopes = match endpoint.route.rule {
        Rule::Token(scope) => vec![scope.name()],
        _ => Vec::new(),
    };
    let mut operation = json!({
        "operationId": line.replace(['{', '}'], "").replace(['/', '-'], "_"),
        "tags": [tag],
        "summary": endpoint.summary,
        "security": [{ "token": scopes }],
        "responses": responses,
    });
    if endpoint.route.method == Method::GET {
        parameters.extend(fields.into_iter().map(|(name, schema)| {
            json!({ "name": name, "in": "query", "required": required.contains(&json!(name)), "schema": never_null(schema) })
        }));
    } else if !fields.is_empty() {
        operation["requestBody"] = json!({ "required": !required.is_empty(), "content": { "application/json": { "schema": input } } });
    }
    operation["parameters"] = parameters.into();
    operation
}

fn of_path(name: &str) -> Value {
    match name {
        "job" => json!({ "type": "string", "pattern": "^[0-9]+(_[0-9]+)?$", "examples": ["1"] }),
        "id" | "number" => json!({ "type": "integer", "minimum": 0, "examples": [1] }),
        _ => json!({ "type": "string", "minLength": 1 }),
    }
}

/// A query has no null: what is not given is left out.
fn never_null(mut schema: Value) -> Value {
    if let Some(types) = schema.get_mut("type").and_then(Value::as_array_mut) {
        types.retain(|kind| kind != "null");
    }
    if let Some(choices) = schema.get_mut("anyOf").and_then(Value::as_array_mut) {
        choices.retain(|choice| choice["type"] != "null");
    }
    schema
}
