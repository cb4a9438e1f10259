//! Redfish: a system's power, its resets and its boot override.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use serde_json::{Map, Value, json};
use site::provision::PowerControl;
use ureq::Body;
use ureq::http::{Request, Response};

use super::{Bmc, Device, Order, Power};

const PATIENCE: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 3;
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

/// A document and its ETag, which some controllers want back with a change.
type Tagged = (Value, Option<String>);

struct Session<'a> {
    bmc: &'a Bmc,
    client: &'a ureq::Agent,
    origin: String,
}

/// What a controller says of a fault. Its `message` often only points at the details.
fn complaint(answer: &Value) -> &str {
    let (error, details) = (
        &answer["error"],
        &answer["error"]["@Message.ExtendedInfo"][0],
    );
    let texts = [
        &details["Message"],
        &details["MessageId"],
        &error["message"],
    ];
    texts
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or_default()
}

impl Session<'_> {
    fn send(
        &self,
        method: &str,
        path: &str,
        body: Option<&Tagged>,
    ) -> Result<Response<Body>, String> {
        if !path.starts_with('/') {
            return Err(format!(
                "names {}, which is no path of its own",
                site::text::quoted(path)
            ));
        }
        let credentials = BASE64.encode(format!("{}:{}", self.bmc.user, self.bmc.password));
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.origin))
            .header("Authorization", format!("Basic {credentials}"))
            .header("Content-Type", "application/json");
        if let Some((_, Some(tag))) = body {
            request = request.header("If-Match", tag);
        }
        let request = request
            .body(body.map(|(body, _)| body.to_string()).unwrap_or_default())
            .map_err(|error| format!("has an address that is no URL: {error}"))?;
        self.client.run(request).map_err(|error| match error.to_string() {
            said if said.contains("certificate") => format!("has a certificate that is not believed ({said}); give ca_file, or verify = false"),
            said => format!("cannot be reached: {said}"),
        })
    }

    /// Some controllers redirect to the same path with a slash. One is followed only within itself.
    fn call(&self, method: &str, path: &str, body: Option<Tagged>) -> Result<Tagged, String> {
        let header = |response: &Response<Body>, name| {
            Some(response.headers().get(name)?.to_str().ok()?.to_owned())
        };
        let mut response = self.send(method, path, body.as_ref())?;
        for _ in 0..MOST_REDIRECTS {
            let has_moved = matches!(response.status().as_u16(), 301 | 302 | 307 | 308);
            let Some(place) = header(&response, "Location").filter(|_| has_moved) else {
                break;
            };
            let path = place
                .strip_prefix(&self.origin)
                .filter(|path| path.starts_with('/'));
            response = self.send(method, path.unwrap_or(&place), body.as_ref())?;
        }
        let answer: Value =
            serde_json::from_str(&response.body_mut().read_to_string().unwrap_or_default())
                .unwrap_or_default();
        match response.status() {
            status if status.is_success() => Ok((answer, header(&response, "ETag"))),
            status => Err(format!("answered {status} {}", complaint(&answer))
                .trim_end()
                .to_owned()),
        }
    }

    /// Changes each key of `Boot` in the system's settings if they have it, and otherwise in the system.
    fn set_boot(
        &self,
        path: &str,
        (system, tag): &Tagged,
        boot: Map<String, Value>,
    ) -> Result<(), String> {
        let patch = |path, boot: Map<_, _>, tag| match boot.is_empty() {
            true => Ok(()),
            false => self
                .call("PATCH", path, Some((json!({ "Boot": boot }), tag)))
                .map(drop),
        };
        let Some(settings) = system["@Redfish.Settings"]["SettingsObject"]["@odata.id"].as_str()
        else {
            return patch(path, boot, tag.clone());
        };
        let (pending, tag) = self.call("GET", settings, None)?;
        let (theirs, own) = boot
            .into_iter()
            .partition(|(key, _)| pending["Boot"].get(key).is_some());
        patch(settings, theirs, tag)?;
        patch(path, own, self.call("GET", path, None)?.1)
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
    let found = session.call("GET", &path, None)?;
    let system = &found.0;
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
            let boot = [
                ("Target", Some(target)),
                ("Enabled", Some(if always { "Continuous" } else { "Once" })),
                ("Mode", uefi.then_some("UEFI")),
            ];
            let boot = boot.into_iter().filter_map(|(key, value)| {
                Some((format!("BootSourceOverride{key}"), value?.into()))
            });
            session
                .set_boot(&path, &found, boot.collect())
                .map(|()| None)
        }
    }
}
