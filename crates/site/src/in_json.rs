//! What the types that write themselves look like in JSON, for the API's description.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::*;

macro_rules! described {
    ($($name:ident => $schema:tt)*) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

const PLAIN: &str = "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$";
const MOST_SU: i64 = i64::MAX / Su::whole(1).0;
const LOGIN: &str = r"^[\p{L}\p{N}_@$\\+][\p{L}\p{N}_@$\\+.-]*$";

described! {
    Su => { "type": "number", "minimum": -MOST_SU, "maximum": MOST_SU, "description": "Service units, exact to six decimals" }
    Rate => { "type": "string", "examples": ["1 SU/core-min"] }
    Raw => { "type": ["string", "array"], "items": { "type": "integer", "minimum": 0, "maximum": 255 }, "description": "Text, or its bytes if they are not UTF-8" }
    UserName => { "type": "string", "pattern": LOGIN, "maxLength": 256, "examples": ["ann"] }
    ClusterName => { "type": "string", "pattern": PLAIN }
    NodeName => { "type": "string", "pattern": PLAIN }
    PartitionName => { "type": "string", "pattern": PLAIN }
    ProjectName => { "type": "string", "pattern": PLAIN }
    ReservationName => { "type": "string", "pattern": PLAIN }
}
