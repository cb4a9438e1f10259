//! Redfish: a system's power, its resets and its boot override.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use serde_json::{Value, json};
use site::provision::PowerControl;

use super::{Bmc, Device, Order, Power};

const PATIENCE: Duration = Duration::from_secs(30);
const SYSTEMS: &str = "/redfish/v1/Systems";

pub fn client(settings: &PowerControl) -> Result<ureq::Agent, signin::Error> {
    let tls = signin::client(settings.ca_file.as_deref(), settings.verify)?;
    // The password goes to the BMC itself: by no proxy, and to nowhere that it points at.
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .proxy(None)
        .max_redirects(0);
    Ok(config
        .http_status_as_error(false)
        .timeout_global(Some(PATIENCE))
        .build()
        .into())
}

struct Session<'a> {
    bmc: &'a Bmc,
    client: &'a ureq::Agent,
    origin: String,
}

impl Session<'_> {
    /// Returns the answer and its ETag, which some controllers want back with a change.
    fn call(
        &self,
        method: &str,
        path: &str,
        body: Option<(Value, Option<String>)>,
    ) -> Result<(Value, Option<String>), String> {
        if !path.starts_with('/') {
            return Err(format!(
                "names {}, which is no path of its own",
                site::text::quoted(path)
            ));
        }
        let credentials = BASE64.encode(format!("{}:{}", self.bmc.user, self.bmc.password));
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.origin));
        request = request
            .header("Authorization", format!("Basic {credentials}"))
            .header("Content-Type", "application/json");
        let (body, tag) = body
            .map(|(body, tag)| (body.to_string(), tag))
            .unwrap_or_default();
        let request = tag
            .into_iter()
            .fold(request, |request, tag| request.header("If-Match", tag));
        let request = request
            .body(body)
            .map_err(|error| format!("has an address that is no URL: {error}"))?;
        let mut response = self.client.run(request).map_err(|error| match error.to_string() {
            said if said.contains("certificate") => format!("has a certificate that is not believed ({said}); give ca_file, or verify = false"),
            said => format!("cannot be reached: {said}"),
        })?;
        let tag = response
            .headers()
            .get("ETag")
            .and_then(|tag| tag.to_str().ok())
            .map(str::to_owned);
        let answer: Value =
            serde_json::from_str(&response.body_mut().read_to_string().unwrap_or_default())
                .unwrap_or_default();
        match response.status() {
            status if status.is_success() => Ok((answer, tag)),
            status => Err(format!(
                "answered {status} {}",
                answer["error"]["message"].as_str().unwrap_or_default()
            )
            .trim_end()
            .to_owned()),
        }
    }

    fn only_system(&self) -> Result<String, String> {
        let (systems, _) = self.call("GET", SYSTEMS, None)?;
        match systems["Members"].as_array().map_or(&[][..], Vec::as_slice) {
            [only] => Ok(only["@odata.id"].as_str().unwrap_or_default().to_owned()),
            all => Err(format!(
                "has {} systems; give the node's bmc as the URL of its own",
                all.len()
            )),
        }
    }
}

pub fn tell(bmc: &Bmc, client: &ureq::Agent, order: Order) -> Result<Option<Power>, String> {
    let (scheme, rest) = bmc
        .address
        .split_once("://")
        .unwrap_or(("https", &bmc.address));
    let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let session = Session {
        bmc,
        client,
        origin: format!("{scheme}://{host}"),
    };
    let path = match path.trim_end_matches('/') {
        path if path.len() > SYSTEMS.len() => path.to_owned(),
        _ => session.only_system()?,
    };
    let (system, tag) = session.call("GET", &path, None)?;
    let reset = |kinds: &[&str]| {
        let action = &system["Actions"]["#ComputerSystem.Reset"];
        let allowed = action["ResetType@Redfish.AllowableValues"].as_array();
        let kind = kinds
            .iter()
            .find(|&&kind| allowed.is_some_and(|allowed| allowed.contains(&kind.into())));
        let target = action["target"].as_str().ok_or("offers no reset")?;
        session
            .call(
                "POST",
                target,
                Some((
                    json!({ "ResetType": kind.unwrap_or(&kinds[kinds.len() - 1]) }),
                    None,
                )),
            )
            .map(|_| None)
    };
    match order {
        Order::Status => match system["PowerState"].as_str() {
            Some("On" | "PoweringOff" | "Paused") => Ok(Some(Power::On)),
            Some("Off" | "PoweringOn") => Ok(Some(Power::Off)),
            _ => Err("does not tell its power".to_owned()),
        },
        Order::On => reset(&["On"]),
        Order::Off => reset(&["ForceOff"]),
        Order::Cycle => reset(&["PowerCycle", "ForceRestart"]),
        Order::BootFrom {
            device,
            always,
            uefi,
        } => {
            let target = match device {
                Device::Network => "Pxe",
                Device::Disk => "Hdd",
                Device::Setup => "BiosSetup",
            };
            let mut boot = json!({ "BootSourceOverrideTarget": target, "BootSourceOverrideEnabled": if always { "Continuous" } else { "Once" } });
            if uefi {
                boot["BootSourceOverrideMode"] = "UEFI".into();
            }
            session
                .call("PATCH", &path, Some((json!({ "Boot": boot }), tag)))
                .map(|_| None)
        }
    }
}
