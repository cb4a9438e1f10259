//! The inventory as a table: a row for each machine, and a column for each attribute.

use std::collections::BTreeSet;

use site::sheet::{Headings, Sheet};
use site::text::{csv_cell, quoted};

use super::Machine;
use crate::Result;

/// The first is the name. The others go by xCAT's attributes, and by what vendors' lists call them.
const COLUMNS: [Headings; 10] = [
    &["node", "name", "host", "hostname", "node name"],
    &["mac", "mac address", "hwaddr"],
    &["ip", "ip address", "address"],
    &["bmc", "bmc address", "bmc ip", "ipmi"],
    &["serial", "serial number", "service tag", "s/n"],
    &["nicips.ib0"],
    &["mgt"],
    &["bmcusername", "bmc user"],
    &["bmcpassword", "bmc password"],
    &["objtype"],
];

pub fn read(bytes: &[u8]) -> Result<Vec<Machine>> {
    let (sheet, mut machines, mut faults) = (Sheet::read(bytes, &COLUMNS)?, Vec::new(), Vec::new());
    for row in &sheet.rows {
        let Some(name) = sheet.cell(row, 0) else {
            faults.push(format!(
                "line {}: it names no node; name one, or remove the row",
                row.line
            ));
            continue;
        };
        let mut machine = Machine::named(name);
        let known = (1..COLUMNS.len())
            .filter_map(|column| Some((COLUMNS[column][0], sheet.cell(row, column)?)));
        for (heading, cell) in known.chain(sheet.other_cells(row)) {
            let is_new = machine
                .attributes
                .insert(heading.to_owned(), cell.to_owned())
                .is_none();
            let is_one_line = ![name, heading, cell]
                .iter()
                .any(|text| text.contains(['\n', '\r']));
            if !is_new || !is_one_line || heading.contains('=') || heading.starts_with('#') {
                faults.push(format!("line {}: column {} cannot be an attribute; keep cells to one line, and give it a name of its own with no = or #", row.line, quoted(heading)));
            }
        }
        machines.push((row.line, machine));
    }
    super::accept(machines, faults)
}

pub fn write(machines: &[Machine]) -> String {
    let all = BTreeSet::from_iter(
        machines
            .iter()
            .flat_map(|machine| machine.attributes.keys().map(String::as_str)),
    );
    let mut names = Vec::from_iter(all);
    names.sort_by_key(|&name| {
        COLUMNS
            .iter()
            .position(|known| known[0] == name)
            .unwrap_or(usize::MAX)
    });
    let line = |first: &str, cell: &dyn Fn(&str) -> String| {
        let cells = std::iter::once(first.to_owned()).chain(names.iter().map(|name| cell(name)));
        Vec::from_iter(cells.map(|cell| csv_cell(&cell).into_owned())).join(",") + "\n"
    };
    let row = |machine: &Machine| {
        line(&machine.name, &|name| {
            machine.get(name).unwrap_or_default().to_owned()
        })
    };
    line("node", &str::to_owned) + &String::from_iter(machines.iter().map(row))
}
