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

pub fn tell(bmc: &Bmc, order: Order) -> Result<Option<Power>, String> {
    let mut command = command(bmc);
    match order {
        Order::Status => command.args(["chassis", "power", "status"]),
        Order::On => command.args(["chassis", "power", "on"]),
        Order::Off => command.args(["chassis", "power", "off"]),
        Order::Cycle => command.args(["chassis", "power", "cycle"]),
        Order::BootFrom {
            device,
            always,
            uefi,
        } => {
            // Set System Boot Options, parameter 5: valid, persistent and EFI, and then the device.
            let flags = 0x80 | u8::from(always) << 6 | u8::from(uefi) << 5;
            let device = match device {
                Device::Network => "0x04",
                Device::Disk => "0x08",
                Device::Setup => "0x18",
            };
            command.args([
                "raw",
                "0x00",
                "0x08",
                "0x05",
                &format!("{flags:#x}"),
                device,
                "0",
                "0",
                "0",
            ])
        }
    };
    let ran = command
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("needs ipmitool, which cannot be run: {error}"))?;
    let [said, complained] =
        [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes).trim().to_owned());
    match (order, said.rsplit(' ').next()) {
        _ if !ran.status.success() => Err(format!(
            "failed: {}",
            complained
                .lines()
                .last()
                .unwrap_or("ipmitool gives no reason")
        )),
        (Order::Status, Some("on")) => Ok(Some(Power::On)),
        (Order::Status, Some("off")) => Ok(Some(Power::Off)),
        (Order::Status, _) => Err(format!("answered {}", site::text::quoted(&said))),
        _ => Ok(None),
    }
}
