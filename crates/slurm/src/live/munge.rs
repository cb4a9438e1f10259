//! Proving who sent a request between hosts, with the MUNGE that Slurm already trusts.
//!
//! A credential carries the digest of one request, so it is good for nothing else, and MUNGE
//! accepts each only once. Nothing is encrypted.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use sha2::{Digest, Sha256};

#[derive(Debug, thiserror::Error)]
#[error("MUNGE: {0}")]
pub struct MungeError(String);

fn digest(request: &[u8]) -> String {
    format!("hpcsite {:x}", Sha256::digest(request))
}

fn run(
    program: &str,
    args: &[&str],
    socket: Option<&Path>,
    input: &str,
) -> Result<String, MungeError> {
    let mut command = Command::new(program);
    command.args(args).args(
        socket
            .iter()
            .flat_map(|socket| ["--socket".as_ref(), socket.as_os_str()]),
    );
    let output = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .and_then(|mut child| {
            // If it has given up already, its own message says why.
            let _ = child
                .stdin
                .take()
                .map(|mut stdin| stdin.write_all(input.as_bytes()));
            child.wait_with_output()
        });
    let output = output.map_err(|error| MungeError(format!("cannot run {program}: {error}")))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(MungeError(format!(
            "{program} refused ({}) {}",
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        ))),
    }
}

/// A credential for this process's user, and for this request alone.
pub fn sign(request: &[u8], socket: Option<&Path>) -> Result<String, MungeError> {
    run("munge", &[], socket, &digest(request))
}

/// The user and group that signed `request`.
pub fn verify(
    credential: &str,
    request: &[u8],
    socket: Option<&Path>,
) -> Result<(u32, u32), MungeError> {
    if credential.len() > 4096 {
        return Err(MungeError("that is no credential".to_owned()));
    }
    let said = run(
        "unmunge",
        &["--numeric", "--keys=UID,GID"],
        socket,
        credential,
    )?;
    signer(&said, request)
}

/// From what `unmunge` has `said` of a credential.
pub fn signer(said: &str, request: &[u8]) -> Result<(u32, u32), MungeError> {
    match said.split_whitespace().collect::<Vec<_>>()[..] {
        ["UID:", uid, "GID:", gid, ref payload @ ..] if payload.join(" ") == digest(request) => uid
            .parse()
            .ok()
            .zip(gid.parse().ok())
            .ok_or_else(|| MungeError("unmunge named no user".to_owned())),
        _ => Err(MungeError(
            "the credential was made for something else".to_owned(),
        )),
    }
}
