//! Site files that `hpcsite init --example` can write.

/// The names that [`example`] knows.
pub const EXAMPLES: &[&str] = &["tara", "cs-storm", "xc40"];

pub fn example(name: &str) -> Option<&'static str> {
    match name {
        "tara" => Some(include_str!("../../../examples/tara.toml")),
        "cs-storm" => Some(include_str!("../../../examples/cs-storm.toml")),
        "xc40" => Some(include_str!("../../../examples/xc40.toml")),
        _ => None,
    }
}
