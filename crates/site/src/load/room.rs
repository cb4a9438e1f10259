//! `[room]`, and the keys of `[nodes.NAME]` that go with it.

use super::nodes::plain;
use super::value::{Table, Value};
use crate::{Physical, Room, Su};

fn number(value: &Value) -> Option<f64> {
    value
        .amount()
        .map(|amount| amount.0 as f64 / Su::whole(1).0 as f64)
}

pub fn physical(table: &Table) -> Physical {
    let (power, idle_power) = (table.parse("power"), table.parse("idle_power"));
    if let Some(value) = table
        .get("idle_power")
        .filter(|_| idle_power > power && (power.is_some() || table.lacks("power")))
    {
        value.error(
            "an idle node would draw more than a busy one",
            "give power, as what it draws at full load",
        );
    }
    Physical {
        power,
        idle_power,
        height: table.count("height"),
        nodes_per_enclosure: table.count("nodes_per_enclosure").unwrap_or(1),
        price: table.get("price").and_then(number),
        efficiency: table
            .count("efficiency")
            .map_or(1.0, |percent| f64::from(percent) / 100.0),
    }
}

pub fn read(table: &Table) -> Room {
    let pue = table.get("pue").and_then(|value| {
        let pue = number(value)?;
        if pue < 1.0 {
            value.error(
                "a building cannot use less than the machine in it",
                "give 1 or more, such as 1.5",
            );
        }
        Some(pue)
    });
    Room {
        power: table.parse("power"),
        cooling: table.parse("cooling"),
        racks: table.count("racks"),
        rack_power: table.parse("rack_power"),
        rack_height: table.count("rack_height").unwrap_or(42),
        other_power: table.parse("other_power").unwrap_or_default(),
        pue: pue.unwrap_or(1.0),
        currency: table
            .get("currency")
            .and_then(|value| value.read(|code| plain(code, "currency")))
            .unwrap_or_default(),
        price_per_kwh: table.get("price_per_kwh").and_then(number),
    }
}
