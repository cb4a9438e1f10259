//! IPMI 2.0, through `ipmitool`.

use std::process::{Command, Stdio};

use super::{Bmc, Device, Order, Power};

/// The password goes by the environment, which only its owner can read.
pub fn command(bmc: &Bmc) -> Command {
    let (host, port) = match bmc.address.split_once("://") {
        Some((_, url)) => (url.split([':', '/']).next().unwrap_or(url), "623"),
        None => bmc.address.split_once(':').unwrap_or((&bmc.address, "623")),
    };
    let mut command = Command::new("ipmitool");
    command.args([
        "-I", "lanplus", "-H", host, "-p", port, "-U", &bmc.user, "-E", "-N", "2", "-R", "3",
    ]);
    command.args(bmc.cipher_suite.map(|suite| format!("-C{suite}")));
    command.env("IPMITOOL_PASSWORD", &bmc.password);
    command
}

/// Set System Boot Options, parameter 3: keep the choice of a device. A controller otherwise
/// forgets it unless the node is restarted within a minute.
const NO_TIMEOUT: &str = "raw 0x00 0x08 0x03 0x08";

/// What `ipmitool` is told. Only the last must succeed, since not every controller knows the others.
fn requests(order: Order) -> Vec<String> {
    let power = |verb| vec![format!("chassis power {verb}")];
    match order {
        Order::Status => power("status"),
        Order::On => power("on"),
        Order::Off => power("off"),
        Order::Cycle => power("cycle"),
        Order::BootFrom {
            device,
            always,
            uefi,
        } => {
            // Parameter 5: valid, persistent and EFI, and then the device.
            let flags = 0x80 | u8::from(always) << 6 | u8::from(uefi) << 5;
            let device = match device {
                Device::Network => "0x04",
                Device::Disk => "0x08",
                Device::Setup => "0x18",
            };
            vec![
                NO_TIMEOUT.to_owned(),
                format!("raw 0x00 0x08 0x05 {flags:#x} {device} 0 0 0"),
            ]
        }
    }
}

fn ask(bmc: &Bmc, request: &str) -> Result<String, String> {
    let ran = command(bmc)
        .args(request.split(' '))
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("needs ipmitool, which cannot be run: {error}"))?;
    let [said, complained] =
        [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes).trim().to_owned());
    let reason = complained
        .lines()
        .last()
        .unwrap_or("ipmitool gives no reason");
    match ran.status.success() {
        true => Ok(said),
        false => Err(format!("failed: {reason}")),
    }
}

pub fn tell(bmc: &Bmc, order: Order) -> Result<Option<Power>, String> {
    let mut answer = Ok(String::new());
    for request in requests(order) {
        answer = ask(bmc, &request);
    }
    let said = answer?;
    match (order, said.rsplit(' ').next()) {
        (Order::Status, Some("on")) => Ok(Some(Power::On)),
        (Order::Status, Some("off")) => Ok(Some(Power::Off)),
        (Order::Status, _) => Err(format!("answered {}", site::text::quoted(&said))),
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_boot_device_is_set_to_outlast_the_minute() {
        let order = Order::BootFrom {
            device: Device::Network,
            always: false,
            uefi: true,
        };
        assert_eq!(
            requests(order),
            [
                "raw 0x00 0x08 0x03 0x08",
                "raw 0x00 0x08 0x05 0xa0 0x04 0 0 0"
            ]
        );
    }
}
