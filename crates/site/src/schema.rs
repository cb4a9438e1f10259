//! The site file's JSON Schema, for editors.

use serde_json::{Map, Value, json};

use crate::keys::{self, Shape};

/// The schema, as the text of `schema/site.schema.json`.
pub fn schema() -> String {
    let mut schema = of(&keys::FILE);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "hpcsite site file".into();
    format!("{schema:#}\n")
}

fn of(shape: &Shape) -> Value {
    match shape {
        Shape::Flag => json!({ "type": "boolean" }),
        Shape::Count { min, max } => json!({ "type": "integer", "minimum": min, "maximum": max }),
        Shape::Text(example) => json!({ "type": "string", "examples": [example] }),
        Shape::Texts(example) => json!({
            "type": ["string", "array"],
            "items": { "type": "string" },
            "examples": [example],
        }),
        Shape::Choice(words) => json!({ "enum": words }),
        Shape::Amount => json!({ "type": ["number", "string"], "minimum": 0 }),
        Shape::Named(shape) => json!({ "type": "object", "additionalProperties": of(shape) }),
        Shape::Table(keys) => {
            let mut properties = Map::new();
            for key in *keys {
                let mut property = of(&key.shape);
                property["description"] = key.about.into();
                properties.insert(key.name.into(), property);
            }
            let required: Vec<_> = keys.iter().filter(|k| k.required).map(|k| k.name).collect();
            json!({
                "type": "object",
                "properties": properties,
                "required": required,
                "additionalProperties": false,
            })
        }
    }
}
