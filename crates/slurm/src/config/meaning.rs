//! What a configuration file means, however it is laid out and spelt.

/// A key in lower case, under the name that Slurm prefers.
pub fn key_of(key: &str) -> String {
    let key = key.to_ascii_lowercase();
    match key.as_str() {
        "features" => "feature".into(),
        "procs" => "cpus".into(),
        "shared" => "oversubscribe".into(),
        _ => key,
    }
}
