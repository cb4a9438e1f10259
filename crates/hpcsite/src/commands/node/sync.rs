//! `node sync`, which the agent of a booted node also does by itself.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use provision::boot::agent::{Agent, Hands, shell};
use serde_json::Value;

use super::agent::log;
use crate::failure::{Failure, Outcome};

const AFTER_A_FAULT: Duration = Duration::from_secs(5);

struct ThisNode {
    /// Nothing runs yet, so nothing is reloaded, checked or rebooted.
    is_booting: bool,
}

impl Hands for ThisNode {
    fn reload(&mut self, command: &str) -> Result<(), String> {
        if self.is_booting {
            Ok(())
        } else {
            shell(command)
        }
    }

    fn check(&mut self) -> Vec<String> {
        let ran = (!self.is_booting).then(|| {
            Command::new("/proc/self/exe")
                .args(["node", "check", "--json"])
                .output()
        });
        let Some(Ok(ran)) = ran else {
            return vec!["it is still booting".to_owned()];
        };
        let report: Value = serde_json::from_slice(&ran.stdout).unwrap_or_default();
        let Some(checks) = report["checks"].as_array() else {
            return vec![String::from_utf8_lossy(&ran.stderr).trim().to_owned()];
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let failed = checks
            .iter()
            .filter(|check| check["state"] == "failed" || check["hung"] == true);
        failed
            .map(|check| format!("{}: {}", text(&check["name"]), text(&check["detail"])))
            .collect()
    }

    fn reboot(&mut self) {
        if !self.is_booting {
            log("rebooting, for a rollout");
            shell("reboot").unwrap_or_else(|why| log(&why));
        }
    }
}

pub fn main(is_booting: bool) -> Outcome {
    let missing = || {
        Failure::new(
            "no centre booted this host",
            "run it on a node that hpcsite has booted",
        )
    };
    let mut agent = Agent::of(Path::new("/")).ok_or_else(missing)?;
    if is_booting {
        let faults = provision::image::restore_capabilities(Path::new("/"));
        faults.iter().for_each(|fault| log(fault));
    }
    agent.sync(&mut ThisNode { is_booting })?;
    Ok(ExitCode::SUCCESS)
}

/// Keeps a booted node in step, on a thread that never ends. `None` on any other host.
pub fn start() -> std::io::Result<Option<std::thread::JoinHandle<()>>> {
    let follow = |mut agent: Agent| {
        let mut said = None;
        loop {
            let outcome = agent.sync(&mut ThisNode { is_booting: false });
            let fault = outcome.as_ref().err().cloned();
            fault
                .iter()
                .filter(|_| fault != said)
                .for_each(|fault| log(&fault.to_string()));
            said = fault;
            std::thread::sleep(outcome.unwrap_or(AFTER_A_FAULT));
        }
    };
    Agent::of(Path::new("/"))
        .map(|agent| std::thread::Builder::new().spawn(move || follow(agent)))
        .transpose()
}
