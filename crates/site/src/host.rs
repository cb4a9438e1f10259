//! A first site file, for one host.

use crate::{Bytes, Gpu, limits};

/// What was detected on a host.
#[derive(Clone, Debug, PartialEq)]
pub struct HostFacts {
    pub name: String,
    pub cpu_model: Option<String>,
    pub sockets: u32,
    pub cores_per_socket: u32,
    pub threads_per_core: u32,
    /// What jobs may use.
    pub memory: Bytes,
    pub gpu: Option<Gpu>,
}

/// The text of a site file in which `host` is the only node.
pub fn describe_host(host: &HostFacts) -> String {
    let short_name = host.name.split('.').next().unwrap_or_default();
    let model = host
        .cpu_model
        .as_deref()
        .map(|model| format!("model = {}, ", string(model)));
    format!(
        include_str!("host.toml.in"),
        name = plain_name(short_name, "localhost"),
        model = model.unwrap_or_default(),
        sockets = host.sockets.max(1),
        cores = host.cores_per_socket.max(1),
        threads = host.threads_per_core.max(1),
        memory = size(host.memory),
        gpu = host.gpu.as_ref().map(gpu_line).unwrap_or_default(),
        gpu_rate = if host.gpu.is_some() {
            " + 10 SU/gpu-min"
        } else {
            ""
        },
    )
}

fn gpu_line(gpu: &Gpu) -> String {
    let model = plain_name(&gpu.model.to_lowercase(), "gpu");
    let memory = gpu
        .memory
        .map(|memory| format!(", memory = \"{}\"", size(memory)));
    let (count, memory) = (gpu.count, memory.unwrap_or_default());
    format!("gpu = {{ model = \"{model}\", count = {count}{memory} }}\n")
}

fn size(bytes: Bytes) -> String {
    match bytes.mib().max(1) {
        mib if mib.is_multiple_of(1024) => format!("{} GiB", mib / 1024),
        mib => format!("{mib} MiB"),
    }
}

/// A TOML string. Without control characters, JSON quotes alike.
fn string(text: &str) -> String {
    serde_json::Value::from(text.trim().replace(char::is_control, " ")).to_string()
}

/// The nearest thing to `text` that is a valid name.
fn plain_name(text: &str, fallback: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
    let name = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_");
    match name.trim_start_matches(['-', '_']) {
        "" => fallback.into(),
        name => name.chars().take(limits::NAME_LENGTH).collect(),
    }
}
