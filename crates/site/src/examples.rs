//! Site files that `hpcsite init --example` can write.

/// The names that [`example`] knows.
pub const EXAMPLES: &[&str] = &["tara"];

pub fn example(name: &str) -> Option<&'static str> {
    match name {
        "tara" => Some(include_str!("../../../examples/tara.toml")),
        _ => None,
    }
}
